"""DeepLabCut can analyse part of a video. Its table then counts from that part's corner, and does not say so."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from workbench.api import AnnotationFile, WorkbenchError
from workbench_builtins.formats.documents import read_yaml
from workbench_builtins.formats.pickles import Inert, plain_values

_RECORDS = ("_meta.pickle", "includingmetadata.pickle")  # the ends of the names, now and before version 2.2
# What tracking and filtering add to the name of a table.
_LATER_STEPS = re.compile(r"(_el|_bx|_sk|_ctd|_tr|_?filtered)+$")


def project_settings(file: AnnotationFile) -> dict[str, Any]:
    """The config.yaml of the project that a table is in; nothing if it is in none."""
    configs = (folder / "config.yaml" for folder in file.path.parents[:3])
    if config := next(filter(Path.is_file, configs), None):
        with suppress(WorkbenchError):  # it may be another program's
            return read_yaml(AnnotationFile(config, file.options))
    return {}


def crop_corner(file: AnnotationFile, analysis: str, is_of_a_video: bool) -> tuple[float, float]:
    """The (x, y) from which a network's table counts. `analysis` is its video's name followed by its scorer's."""
    stems = (file.path.stem, _LATER_STEPS.sub("", file.path.stem), Path(analysis).name)
    paths = (file.path.with_name(stem + end) for stem in stems for end in _RECORDS)
    if path := next((each for each in paths if os.path.isfile(each)), None):  # noqa: PTH113 (a name may be too long)
        try:
            return _recorded_corner(plain_values(AnnotationFile(path, file.options).data))
        except ValueError as error:
            raise file.refusal(
                f"may count from the corner of a crop, and {path.name} cannot tell: {error}"
            ) from error
    settings = project_settings(file) if is_of_a_video else {}  # frames that it extracted are cropped already
    if str(settings.get("cropping")).casefold() != "true":
        return 0, 0
    x, y = (file.count(str(settings.get(name, 0)), f"config.yaml's {name}") for name in ("x1", "y1"))
    file.notes.append(
        f"{file.path.name} has no _meta.pickle, so it is taken to count from config.yaml's crop at {x}, {y}."
    )
    return x, y


def _recorded_corner(record: object) -> tuple[float, float]:
    analysis = record.get("data") if isinstance(record, dict) else None
    if not isinstance(analysis, dict) or not analysis.get("cropping"):
        return 0, 0
    sides = analysis.get("cropping_parameters")
    sides = sides.items if isinstance(sides, Inert) else sides
    if not isinstance(sides, list | tuple) or len(sides) != 4:
        raise ValueError("its cropping_parameters are not four numbers")
    left, _, top, _ = map(_number, sides)
    return left, top


def _number(value: object) -> float:
    """A plain number, or one of numpy's, which is pickled as its type and its bytes."""
    match value:
        case int() | float() if abs(value) < 1e9:
            return value
        case Inert(arguments=(Inert(arguments=("i4" | "i8" | "f4" | "f8" as kind, *_)), bytes() as data)):
            return float(np.frombuffer(data, f"<{kind}", count=1)[0])
    raise ValueError("its cropping_parameters are not plain numbers")
