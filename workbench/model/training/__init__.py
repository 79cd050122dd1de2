"""From annotated images and a recipe to a model."""
