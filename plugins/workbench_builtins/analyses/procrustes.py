"""Aligned shapes and centroid sizes."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from workbench.api import NEUTRAL, Alignment, Chart, Findings, Marks, ShapeAnalysis, Study, Table, draw_shape
from workbench_builtins.analyses.figures import WIDTH, height_of
from workbench_builtins.analyses.methods import methods_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_VECTOR_POINTS = 20_000  # more make an SVG or PDF file that is slow to open


class Procrustes(ShapeAnalysis):
    """Generalised Procrustes alignment, and each specimen's centroid size."""

    name = "procrustes"
    display_name = "Procrustes alignment"

    def run(self, study: Study) -> Findings:
        """The aligned shapes, as annotations, with their sizes and distances from the mean."""
        alignment = self.align(self.specimens(study.images))
        specimens = alignment.specimens
        distances = np.linalg.norm(alignment.shapes - alignment.mean, axis=(1, 2))
        columns = {
            "centroid_size": alignment.sizes,
            "unit": ["" if np.isnan(size) else alignment.unit for size in alignment.sizes],
            "distance_from_mean": distances,
            "reflected": alignment.reflected.astype(int),
            "estimated_points": alignment.estimated.sum(axis=1),
        }
        inches = (WIDTH, min(height_of(alignment.mean, WIDTH), 6.0))
        # Aligned points have slid already, and have no size to measure.
        paths = [path.model_copy(update={"semilandmarks": ()}) for path in alignment.scheme.paths]
        scheme = alignment.scheme.changed(paths=paths, measurements=())
        return Findings(
            specimens.census,
            f"Centroid sizes run from {np.nanmin(alignment.sizes):.4g} to {np.nanmax(alignment.sizes):.4g}"
            f" {alignment.unit}. The farthest from the mean shape is {specimens.keys[distances.argmax()]},"
            f" at {distances.max():.3f}; the median is {np.median(distances):.3f}.",
            values={
                "names": specimens.keys,
                "sizes": alignment.sizes,
                "unit": alignment.unit,
                "distances": distances,
            },
            tables={"sizes": Table.of_specimens("Sizes", specimens, columns)},
            figures={
                "shapes": Chart("The aligned specimens and their mean", partial(_draw, alignment), inches)
            },
            notes=[*alignment.notes, *alignment.size_notes()],
            annotations=replace(study.images, scheme=scheme, examples=tuple(alignment.as_examples())),
            **methods_of(specimens.census, alignment),
        )


def _draw(alignment: Alignment, figure: "Figure") -> Marks:
    axes = figure.add_subplot()
    rows, columns = alignment.shapes.reshape(-1, 2).T
    cloud = axes.scatter(
        columns, rows, s=5, color=NEUTRAL, alpha=0.5, linewidths=0, rasterized=len(rows) > MOST_VECTOR_POINTS
    )
    draw_shape(axes, alignment.mean, alignment.edges, names=alignment.scheme.names)
    return Marks({cloud: [key for key in alignment.specimens.keys for _ in alignment.scheme.names]})
