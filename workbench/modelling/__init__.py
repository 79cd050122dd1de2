"""Recipes, training, search and the model file."""
