"""Shapes and scores on matplotlib axes. Text takes its colour from the style in force, so that it suits any theme."""

from workbench.plotting.colours import NEUTRAL, group_colour
from workbench.plotting.picture import SpecimenPicture
from workbench.plotting.scores import add_legend, draw_scores
from workbench.plotting.shapes import Deformation, draw_shape

__all__ = [
    "NEUTRAL",
    "Deformation",
    "SpecimenPicture",
    "add_legend",
    "draw_scores",
    "draw_shape",
    "group_colour",
]
