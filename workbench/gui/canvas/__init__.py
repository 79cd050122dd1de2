"""The image and what is drawn over it, on napari's canvas."""
