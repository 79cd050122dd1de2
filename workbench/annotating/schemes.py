"""Changing the scheme at any time. Work is kept, and a new landmark is unplaced on older images."""

import io
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np
from PIL import ImageOps

from workbench.annotating.session import Session
from workbench.data.example import State
from workbench.data.history import Change
from workbench.data.image_set import ImageSet
from workbench.data.measurement import Measurement
from workbench.data.scheme import Contour, Reference, Scheme
from workbench.errors import WorkbenchError
from workbench.evaluation.figures.pictures import object_picture
from workbench.geometry.pose import transform
from workbench.morphometrics.curves import path_as_curve, remove_curve, rename_path, set_count

_REFERENCE_SIDE = 320  # pixels: enough for the panel, and small in a saved scheme


def _change(session: Session, title: str, scheme: Scheme, renamed: dict[str, str] | None = None) -> Change:
    old = session.scheme
    sources = scheme.positions_in(Scheme(names=tuple((renamed or {}).get(name, name) for name in old.names)))
    return session.rearranging(title, scheme, sources)


def add_landmark(session: Session, position: np.ndarray | None = None) -> None:
    """Add a landmark with the next free number for a name, and place it here if `position` is given."""
    old = session.scheme
    name = next(str(number) for number in count(len(old) + 1) if str(number) not in old.index)
    change = _change(session, f"Add landmark {name}", old.with_landmarks([*old.names, name]))
    before, after = change.examples[session.key]
    if after and position is not None:
        change.examples[session.key] = before, after.with_points(len(old), position, State.PLACED)
    session.apply(change)
    session.select(len(old))


def remove_landmarks(session: Session, indices: Sequence[int]) -> None:
    """Remove landmarks from the scheme, and their points from every example."""
    names = [name for index, name in enumerate(session.scheme.names) if index not in indices]
    session.apply(_change(session, "Remove landmarks", session.scheme.with_landmarks(names)))


def rename_landmark(session: Session, index: int, name: str) -> None:
    """Rename a landmark, in its paths and mirror pair too."""
    names = list(session.scheme.names)
    renamed = {names[index]: name.strip()}
    if names[index] != name.strip():
        names[index] = name.strip()
        session.apply(
            _change(session, "Rename a landmark", session.scheme.with_landmarks(names, renamed), renamed)
        )


def move_landmark(session: Session, index: int, step: int) -> None:
    """Move a landmark `step` places along the scheme's order."""
    names = list(session.scheme.names)
    if 0 <= index + step < len(names):
        names.insert(index + step, names.pop(index))
        session.apply(_change(session, "Reorder landmarks", session.scheme.with_landmarks(names)))
        session.select(index + step)


def _update(session: Session, title: str, **parts: object) -> None:
    session.apply(Change(title, scheme=(session.scheme, session.scheme.changed(**parts))))


def add_path(session: Session, indices: Sequence[int], closed: bool) -> None:
    """Join landmarks, in this order, into an open or closed path."""
    if len(indices) < 2:
        raise WorkbenchError("A path needs two landmarks or more.")
    path = Contour(landmarks=tuple(session.scheme.names[index] for index in indices), closed=closed)
    _update(session, "Add a path", paths=(*session.scheme.paths, path))


def remove_path(session: Session, index: int) -> None:
    """Remove the scheme's path number `index`. Its landmarks stay, but a curve's semilandmarks go with it."""
    scheme = session.scheme
    path = scheme.paths[index]
    if path.semilandmarks:
        session.become(f"Remove {path.name}", remove_curve(session.project.image_set(), path.name))
    else:
        rest = scheme.with_paths(scheme.paths[:index] + scheme.paths[index + 1 :])
        session.apply(Change("Remove a path", scheme=(scheme, rest)))


def join_as_curve(session: Session, name: str, first: str, last: str, closed: bool) -> None:
    """Make a curve of the landmarks from one to another in the scheme's order. No point moves."""
    scheme = session.scheme
    start, stop = sorted(scheme.indices([first, last]))
    path = Contour(landmarks=scheme.names[start : stop + 1], closed=closed, name=name.strip())
    joined = path_as_curve(scheme.changed(paths=(*scheme.paths, path)), len(scheme.paths))
    session.apply(Change(f"Join {path.name}", scheme=(scheme, joined)))


def change_path(session: Session, index: int, name: str, count: int) -> None:
    """Name a path, and unless `count` is 0 make it a curve of so many semilandmarks on every example."""
    images = session.project.image_set()
    name = name.strip()
    if name != images.scheme.paths[index].name:
        images = rename_path(images, index, name)
    if count:
        if not images.scheme.paths[index].semilandmarks:
            images = replace(images, scheme=path_as_curve(images.scheme, index))
        images = set_count(images, name, count)
    session.become(f"Change {name}", images)


def add_measurement(session: Session, measurement: Measurement) -> None:
    """Define a measurement for every example."""
    scheme = session.scheme
    session.apply(
        Change(f"Measure {measurement.name}", scheme=(scheme, scheme.with_measurement(measurement)))
    )


def remove_measurement(session: Session, name: str) -> None:
    """Remove a measurement, and the ratios that need it."""
    session.apply(Change(f"Remove {name}", scheme=(session.scheme, session.scheme.without_measurement(name))))


def pair(session: Session, indices: Sequence[int]) -> None:
    """Make two landmarks each other's mirror image, in place of any pairs that they were in."""
    if len(indices) != 2:
        raise WorkbenchError("Select the two landmarks that mirror each other first.")
    names = tuple(session.scheme.names[index] for index in indices)
    others = (each for each in session.scheme.mirror_pairs if not set(each) & set(names))
    _update(session, "Pair landmarks", mirror_pairs=(*others, names))


def unpair(session: Session, index: int) -> None:
    """Remove the scheme's mirror pair number `index`, and keep its landmarks."""
    pairs = session.scheme.mirror_pairs
    _update(session, "Remove a mirror pair", mirror_pairs=pairs[:index] + pairs[index + 1 :])


def adopt(session: Session, scheme: Scheme) -> None:
    """Take over a scheme by landmark name; by position if ours are as many and only numbered.

    Landmarks that it lacks stay, at the end, if a person has placed them anywhere.
    """
    old = session.scheme
    by_position = old.names == Scheme.numbered(len(scheme)).names and not set(old.names) & set(scheme.names)
    renamed = dict(zip(old.names, scheme.names, strict=True)) if by_position else {}
    used = np.any([example.confirmed for example in session.project.examples.one_of_each()], axis=0)
    kept = [
        name
        for name, placed in zip(old.names, used, strict=True)
        if placed and renamed.get(name, name) not in scheme.index
    ]
    session.apply(_change(session, "Load a scheme", scheme.with_landmarks([*scheme.names, *kept]), renamed))


def reference_picture(images: ImageSet) -> Reference | None:
    """The scheme's own picture if it shows every landmark, or else one of the most complete example."""
    own = images.scheme.reference
    if own and len(own.points) == len(images.scheme):
        return own
    best = max(images, key=lambda each: (each.count(State.PLACED, State.ACCEPTED), not each.mirrored))
    if best.confirmed.sum() <= max(1, len(own.points) if own else 0):
        return own
    try:
        picture, pose = object_picture(images.pixels(best), best.truth, _REFERENCE_SIDE)
    except WorkbenchError:
        return own
    file = io.BytesIO()
    ImageOps.autocontrast(picture, preserve_tone=True).save(file, "PNG", compress_level=1)
    places = zip(images.scheme.names, transform(pose, best.points).tolist(), best.confirmed, strict=True)
    return Reference(png=file.getvalue(), points={name: place for name, place, known in places if known})
