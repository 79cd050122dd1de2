"""The `.aam` file that holds a model."""
