"""Schemes, examples, images and the project store."""
