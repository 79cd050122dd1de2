"""Fitters: each moves landmarks from a start to the object."""
