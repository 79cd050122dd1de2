"""Edits to what an example carries besides its points."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from enum import Enum

import numpy as np

from workbench.annotating.review import reviewing
from workbench.annotating.session import Session
from workbench.data.example import Example, Key, State
from workbench.errors import WorkbenchError


def _labelled(example: Example, labels: Mapping[str, str]) -> Example:
    merged = {**example.labels, **labels}
    return replace(example, labels={name: value.strip() for name, value in merged.items() if value.strip()})


def set_labels(session: Session, labels: Mapping[Key, Mapping[str, str]]) -> None:
    """Set examples' labels by name; an empty value removes one."""
    examples = session.project.examples
    session.edit("Edit labels", *(_labelled(examples[key], new) for key, new in labels.items()))


def label_rows(session: Session, rows: Collection[Key], labels: Mapping[str, str]) -> None:
    """As `set_labels`, for rows of the list. A video's row stands for all of its examples."""
    videos = {row.image for row in rows} & session.catalogue.videos.keys()
    objects = [row for row in rows if row.image not in videos]
    session.edit_details("Edit labels", lambda each: _labelled(each, labels), videos, objects)


def labels_replaced(session: Session, labels: Mapping[Key, Mapping[str, str]]) -> int:
    """How many of the project's labels `set_labels` would change or remove."""
    examples = session.project.examples
    return sum(
        examples[key].labels.get(name, value.strip()) != value.strip()
        for key, new in labels.items()
        for name, value in new.items()
    )


class Reach(Enum):
    """The images that a scale is set for."""

    THIS = "this image"
    SELECTED = "the images selected in the list"
    UNSCALED = "this and all that have no scale"
    ALIKE = "all that have this image's scale"
    ALL = "all images"


def _reached(session: Session, reach: Reach | Collection[Key]) -> set[str]:
    """The names of the images that a scale is set for. It holds for all of their frames and objects."""
    if not isinstance(reach, Reach):
        return {key.image for key in reach}
    if reach is Reach.SELECTED:
        return {key.image for key in session.selected_rows}
    current = session.saved
    is_wanted = {
        Reach.THIS: lambda each: False,
        Reach.UNSCALED: lambda each: not each.scale,
        Reach.ALIKE: lambda each: (each.scale, each.unit) == (current.scale, current.unit),
        Reach.ALL: lambda each: True,
    }[reach]
    return {
        current.key.image,
        *(each.key.image for each in session.project.examples.one_of_each() if is_wanted(each)),
    }


def set_pixel_width(session: Session, width: float, unit: str, reach: Reach | Collection[Key]) -> int:
    """Set a pixel's width in `unit`, and return on how many images. Each keeps its pixels' proportions.

    `reach` may be keys, for the images of those.
    """
    if not 0 < width < np.inf:
        raise WorkbenchError("A scale needs a length above zero.")
    images = _reached(session, reach)
    session.edit_details("Set the scale", lambda each: replace(each, scale=width, unit=unit.strip()), images)
    return len(images)


def set_scale(session: Session, ends: np.ndarray, length: float, unit: str, reach: Reach) -> int:
    """As `set_pixel_width`, from two clicked (row, column) points and the length between them."""
    distance = float(np.linalg.norm((ends[1] - ends[0]) * (session.saved.aspect, 1)))  # in pixel widths
    if not distance >= 1:
        raise WorkbenchError("A scale needs two points a pixel or more apart.")
    return set_pixel_width(session, length / distance, unit, reach)


def toggle_mirrored(session: Session) -> None:
    """Choose the other hand for the current example."""
    reviewing.mirror(session, [session.key])


def status(session: Session, example: Example) -> str:
    """The word that the image list shows for an example."""
    if example.key.image in session.faults:
        return "unreadable" if (session.project.root / example.key.image).exists() else "absent"
    if example.excluded:
        return "excluded"
    if example.finished:
        return "done" if example.confirmed.any() else "empty"
    if example.confirmed.any():
        return "begun"
    return "proposed" if example.count(State.PROPOSED) else ""
