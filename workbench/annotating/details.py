"""Edits to what an example carries besides its points."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from enum import Enum
from functools import partial

import numpy as np

from workbench.annotating.review import reviewing
from workbench.annotating.session import Session
from workbench.data.blocks import Block, BlockKey
from workbench.data.example import Example, Key, State
from workbench.data.history import Change
from workbench.data.store import Edits
from workbench.errors import WorkbenchError


def _labelled(example: Example, labels: Mapping[str, str]) -> Example:
    merged = {**example.labels, **labels}
    return replace(example, labels={name: value.strip() for name, value in merged.items() if value.strip()})


def set_labels(session: Session, labels: Mapping[Key, Mapping[str, str]]) -> None:
    """Set examples' labels by name; an empty value removes one."""
    examples = session.project.examples
    pairs = {
        key: (each, _labelled(each, labels[key])) for key, each in examples.singles.items() if key in labels
    }
    edits: Edits = {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
    touched = {BlockKey.of(key) for key in labels if key not in pairs}
    blocks = (part for key in touched for part in _labelled_parts(examples.blocks[key], labels))
    session.apply(Change("Edit labels", edits, blocks=examples.replaced_blocks(touched, blocks)))


def _labelled_parts(block: Block, labels: Mapping[Key, Mapping[str, str]]) -> Iterator[Block]:
    """A block's examples with their new labels, as one block for each set of those."""
    rows = defaultdict(list)
    for row, key in enumerate(block.keys()):
        rows[tuple(labels.get(key, {}).items())].append(row)
    for new, own in rows.items():
        yield block.take(np.array(own)).with_details(partial(_labelled, labels=dict(new)))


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
