"""Annotating, tracking and correcting a video."""
