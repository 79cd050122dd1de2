"""The napari window: a thin view of `annotating`. Only this package imports Qt or napari."""
