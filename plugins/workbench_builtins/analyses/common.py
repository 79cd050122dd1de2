"""What several analyses share: the options of a permutation test, and figures of shape change."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from workbench.api import Alignment, Chart, Deformation, ShapeAnalysis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_GRIDS = 24  # in one figure; more would be too small to read
WIDTH = 7.0  # inches: a journal's page
LEGIBLE = 0.1  # a Procrustes distance that the eye sees in a grid
MAGNIFICATIONS = (1, 2, 3, 5, 10)


class PermutationTest(ShapeAnalysis):
    """An analysis whose p-values come from permutations."""

    permutations: int = Field(999, ge=1, le=1_000_000, description="How many random arrangements to try.")
    seed: int = Field(0, ge=0, description="Fixes the permutations.")


def deformation(alignment: Alignment, change: np.ndarray, title: str) -> Deformation:
    """The mean shape, moved by a row of shape variables."""
    mean = alignment.mean
    return Deformation(mean, mean + change.reshape(mean.shape), alignment.edges, title)


def magnification(changes: np.ndarray) -> int:
    """A round factor that makes the largest of some changes (changes, variables) easy to see."""
    largest = np.linalg.norm(changes, axis=1).max()
    return max(factor for factor in MAGNIFICATIONS if factor == 1 or factor * largest <= LEGIBLE)


def grids(title: str, deformations: Sequence[Deformation], colours: Sequence[str] = ()) -> Chart:
    """A figure of deformation grids, two or three across."""
    shown = deformations[:MOST_GRIDS]
    if len(shown) < len(deformations):
        title += f" (the first {len(shown)} of {len(deformations)})"
    columns = 3 if colours and len(shown) not in (2, 4) else 2
    rows = -(-len(shown) // columns)

    def draw(figure: "Figure") -> None:
        for index, each in enumerate(shown):
            each.draw_on(figure.add_subplot(rows, columns, index + 1), colours[index] if colours else "C0")
        figure.suptitle(title)

    return Chart(title, draw, (WIDTH, 0.3 + rows * height_of(shown[0].reference, WIDTH / columns)))


def height_of(shape: np.ndarray, width: float) -> float:
    """The inches that a drawing of a shape needs, with its title, at a width in inches."""
    tall, wide = np.ptp(shape, axis=0) + 0.2 * np.ptp(shape, axis=0).max()
    return 0.4 + width * min(float(tall / wide), 1.0)
