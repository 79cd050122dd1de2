"""Recipes, the trained model, and its fits."""
