"""Edits to what an example carries besides its points."""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum
from itertools import count

import numpy as np

from workbench.annotating.session import Session
from workbench.data.example import Example, Key, State
from workbench.data.history import Change
from workbench.errors import WorkbenchError


def set_labels(session: Session, labels: Mapping[Key, Mapping[str, str]]) -> None:
    """Set labels by name; an empty value removes one."""
    edited = []
    for key, new in labels.items():
        example = session.project.examples[key]
        merged = {**example.labels, **new}
        edited.append(
            replace(example, labels={name: value.strip() for name, value in merged.items() if value.strip()})
        )
    session.edit("Edit labels", *edited)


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


def _reached(session: Session, reach: Reach) -> list[Example]:
    """A scale belongs to an image, so all of its frames and objects are taken."""
    current = session.saved
    selected = {key.image for key in session.selected_keys}
    wanted = {
        Reach.THIS: lambda each: False,
        Reach.SELECTED: lambda each: each.key.image in selected,
        Reach.UNSCALED: lambda each: not each.scale,
        Reach.ALIKE: lambda each: (each.scale, each.unit) == (current.scale, current.unit),
        Reach.ALL: lambda each: True,
    }[reach]
    own = None if reach is Reach.SELECTED else current.key.image
    return [each for each in session.project.examples.values() if each.key.image == own or wanted(each)]


def set_pixel_width(session: Session, width: float, unit: str, reach: Reach) -> int:
    """Set a pixel's width in `unit`, and return on how many images. Each keeps its pixels' proportions."""
    if not 0 < width < np.inf:
        raise WorkbenchError("A scale needs a length above zero.")
    chosen = _reached(session, reach)
    session.edit("Set the scale", *(replace(each, scale=width, unit=unit.strip()) for each in chosen))
    return len({each.key.image for each in chosen})


def set_scale(session: Session, ends: np.ndarray, length: float, unit: str, reach: Reach) -> int:
    """As `set_pixel_width`, from two clicked (row, column) points and the length between them."""
    distance = float(np.linalg.norm((ends[1] - ends[0]) * (session.saved.aspect, 1)))  # in pixel widths
    if not distance >= 1:
        raise WorkbenchError("A scale needs two points a pixel or more apart.")
    return set_pixel_width(session, length / distance, unit, reach)


def toggle_mirrored(session: Session) -> None:
    """A proposal made for the other side is of no use, so it goes."""
    example = session.saved
    cleared = example.with_points(example.states == State.PROPOSED, (np.nan, np.nan), State.UNPLACED)
    session.edit("Mark as mirrored", replace(cleared, mirrored=not example.mirrored, doubt=None))
    session.go_to(session.key)


def add_object(session: Session) -> None:
    """Start another example on the current image."""
    keys = (session.key._replace(object=str(number)) for number in count(2))
    key = next(key for key in keys if key not in session.project.examples)
    current = session.saved
    blank = Example.blank(key, len(session.scheme))
    session.edit(
        "Add an object", replace(blank, scale=current.scale, unit=current.unit, aspect=current.aspect)
    )
    session.go_to(key)


def remove_object(session: Session) -> None:
    """Remove the current example, unless it is the only one on an image that can be read."""
    others = [key for key in session.project.examples if key != session.key]
    if not others or (session.pixels is not None and not any(key[:2] == session.key[:2] for key in others)):
        raise WorkbenchError("This is the only object on its image; delete its points instead.")
    session.apply(Change("Remove an object", {session.key: (session.saved, None)}))


def status(session: Session, example: Example) -> str:
    """The word that the image list shows for an example."""
    if example.key.image in session.faults:
        return "unreadable" if (session.project.root / example.key.image).exists() else "absent"
    if example.finished:
        return "done"
    if example.confirmed.any():
        return "begun"
    return "proposed" if example.count(State.PROPOSED) else ""
