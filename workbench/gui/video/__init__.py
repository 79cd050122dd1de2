"""The dock under a video."""
