"""Shapes and scores on matplotlib axes. Text takes its colour from the style in force, so that it suits any theme."""
