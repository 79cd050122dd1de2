"""Tables for R or pandas: results and model parameters, one row an example."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from workbench.appearance.model import Interpretation
from workbench.data.example import Example
from workbench.data.image_set import ImageSet
from workbench.data.tables import write_table
from workbench.errors import WorkbenchError
from workbench.evaluation.outcome import mean_of_known
from workbench.evaluation.results import Evaluation
from workbench.model.model import Model
from workbench.parallel import Progress, map_on_cores, silent


def interpret_all(
    model: Model, images: ImageSet, progress: Progress = silent
) -> list[tuple[Example, Interpretation]]:
    """The model's parameters for each annotated example, at the points that people placed."""
    order = model.scheme.positions_in(images.scheme)
    examples = [each for each in images.annotated() if each.rearranged(order).confirmed.sum() >= 3]

    def interpret(index: int) -> tuple[Example, Interpretation]:
        progress(index / len(examples), "Measuring images")
        example = examples[index]
        points = model.complete(example.rearranged(order).truth, example.mirrored)
        return example, model.appearance.interpret(images.pixels(example), points, example.mirrored)

    return map_on_cores(interpret, range(len(examples)))


def write_results(path: Path, images: ImageSet, evaluations: Sequence[Evaluation]) -> None:
    """A row for each recipe and scored image, with its error in pixels, in sizes and in real units."""
    current = {example.key: example for example in images}
    header = [
        "recipe",
        "fold",
        "status",
        "error_px",
        "error_share",
        "error_in_unit",
        "unit",
        "appearance_error",
        "doubt",
        "seconds",
        "placed_points",
        "curve_error_px",
        "dice",
    ]
    examples = []
    rows = []
    for evaluation in (each.with_scales(images) for each in evaluations):
        for each, to_curve, dice in zip(
            evaluation.outcomes, evaluation.curve_errors, evaluation.dice, strict=True
        ):
            example = current.get(each.key) or Example.blank(each.key, 0)
            examples.append(example)
            unit = evaluation.unit if np.isfinite(each.error_in_unit) else ""
            errors = [each.error, each.share, each.error_in_unit, unit]
            rows.append(
                [
                    evaluation.title,
                    each.fold,
                    str(each.status),
                    *errors,
                    each.appearance_error,
                    each.doubt,
                    each.seconds,
                    int(np.isfinite(each.distances).sum()),
                    float(to_curve),
                    mean_of_known(dice),
                ]
            )
    _write(path, examples, header, rows)


def write_parameters(path: Path, interpreted: Sequence[tuple[Example, Interpretation]]) -> None:
    """A row of shape, texture and combined parameters for each example."""
    if not interpreted:
        raise WorkbenchError("No annotated image has this model's landmarks.")
    kinds = ("shape", "texture", "combined")
    first = interpreted[0][1]
    header = ["component", *(f"{kind}_{i + 1}" for kind in kinds for i in range(len(getattr(first, kind))))]
    rows = [
        [each.component + 1, *np.concatenate([getattr(each, kind) for kind in kinds]).tolist()]
        for _, each in interpreted
    ]
    _write(path, [example for example, _ in interpreted], header, rows)


def _write(
    path: Path, examples: Sequence[Example], header: list[str], rows: Sequence[Sequence[object]]
) -> None:
    header = ["image", "frame", "object", *header]
    labels = list(dict.fromkeys(name for example in examples for name in example.labels))
    write_table(
        path,
        [*header, *(f"label_{name}" if name in header else name for name in labels)],
        (
            [*example.key, *row, *(example.labels.get(name, "") for name in labels)]
            for example, row in zip(examples, rows, strict=True)
        ),
    )
