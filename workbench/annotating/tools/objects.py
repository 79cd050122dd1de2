"""Adding, deleting and naming the objects of an image, and the individuals of a video."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from workbench.annotating.session import Session
from workbench.data.blocks import Block
from workbench.data.example import Example, Key, State
from workbench.data.history import Change
from workbench.data.store import Edits
from workbench.errors import WorkbenchError
from workbench.geometry.footprint import SAME_OBJECT, Footprints, radius
from workbench.geometry.pose import object_size
from workbench.tracking import Flag

# How far a body reaches beyond its outermost points, in radii of its shape. With more, a click beside an object
# would choose it; with less, a click on its edge would miss it.
_BODY_MARGIN = 0.2
# A deleted track is remembered in about this many frames, or in each 32nd of a longer one. More would slow the project.
_REMEMBERED_FRAMES = 500
WIDEST_STRIDE = 32
_DIRECTIONS = np.exp(2j * np.pi * np.arange(16) / 16).view(np.float64).reshape(-1, 2)


def known(points: np.ndarray) -> np.ndarray:
    """Those of the points (n, 2) that are not NaN."""
    return points[np.isfinite(points[:, 0])]


def has_shape(example: Example) -> bool:
    """Whether enough points have a place to say where the object lies."""
    return len(example.points) > 1 and object_size(example.points) >= 1


def is_unreviewed(example: Example) -> bool:
    """Whether it holds no work of a person's, so that a model may replace or remove it."""
    return not (
        example.count(State.PLACED, State.ACCEPTED, State.MISSING) or example.passes or example.curves
    )


def same_ground(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two shapes (n, 2), of any landmarks and with NaN for some, lie on one object."""
    return bool(Footprints.of([known(one)]).overlaps(Footprints.of([known(other)])).item() > SAME_OBJECT)


def dismissed_in(examples: Iterable[Example]) -> list[np.ndarray]:
    """The shapes in a frame that a person has deleted as false."""
    return [np.array(shape) for example in examples for shape in example.dismissed]


def object_at(examples: Iterable[Example], place: np.ndarray) -> Key | None:
    """The example whose points surround a (row, column), or nearly do. Among several, the one that it lies deepest in."""
    beyond = {}  # how far outside the convex hull, in radii
    for example in filter(has_shape, examples):
        points = known(example.points)
        beyond[example.key] = ((place - points) @ _DIRECTIONS.T).min(axis=0).max() / radius(points)
    return min((key for key in beyond if beyond[key] < _BODY_MARGIN), key=beyond.__getitem__, default=None)


def new_name(taken: Collection[str]) -> str:
    """The lowest number that is not taken. An object with no name counts as the first."""
    return next(name for name in map(str, count(2 if "" in taken else 1)) if name not in taken)


def blank_beside(example: Example, name: str) -> Example:
    """Another object in an example's frame. It takes the labels of one with no points, which describe the image."""
    blank = Example.blank(example.key._replace(object=name), len(example.states))
    labels = {} if example.states.any() else example.labels
    return replace(blank, scale=example.scale, unit=example.unit, aspect=example.aspect, labels=labels)


def rewritten(
    before: Sequence[Example], after: Sequence[Example], dismissed: Sequence[np.ndarray] | None = None
) -> Edits:
    """The edits that give one frame other examples. It always keeps one, and its first holds the deleted shapes."""
    shapes = dismissed_in(before) if dismissed is None else dismissed
    first, *rest = after or [replace(blank_beside(before[0], ""), labels=before[0].labels)]
    kept = [replace(each, dismissed=()) if each.dismissed else each for each in rest]
    if shapes or first.dismissed:
        first = replace(first, dismissed=tuple(tuple(map(tuple, shape.tolist())) for shape in shapes))
    old = {each.key: each for each in before}
    new = {each.key: each for each in (first, *kept)}
    return {key: (old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)}


def another_object(session: Session, title: str = "Add an object") -> tuple[Example, Change]:
    """A blank for one more object in the current frame, and the change that must come with it.

    It takes the place of one that has no points, or else the name of an individual that this frame lacks.
    """
    own = session.objects()
    individuals = session.catalogue.individuals(session.key.image)
    if vacant := [each for each in own if not len(known(each.points))]:
        example = session.saved if session.saved in vacant else vacant[0]
        return example.with_points(example.states == State.MISSING, np.nan, State.UNPLACED), Change(title)
    names = [each.key.object for each in own]
    if absent := [name for name in individuals if name not in names]:
        return blank_beside(session.saved, absent[0]), Change(title)
    # Among several, the individual that was alone needs a name, as tables of tracks have no nameless one.
    change = _renaming(session, title, {"": "1"}) if session.frames and not individuals else Change(title)
    return blank_beside(session.saved, new_name([*names, *individuals])), change


def add_object(session: Session) -> None:
    """Start another example on the current image. A model proposes it on an object that no other example has."""
    blank, change = another_object(session)
    before = session.project.examples.get(blank.key)
    if before != blank:
        session.apply(replace(change, examples=change.examples | {blank.key: (before, blank)}))
    session.go_to(blank.key, by_edit=True)


def delete_object(session: Session) -> None:
    """Delete the current object, and see that it is not proposed again.

    In a video, a track that no person has touched goes as a whole. Any other individual is only absent from this frame.
    """
    example = session.saved
    own = session.objects()
    absent = replace(example.with_points(np.arange(len(example.states)), np.nan, State.MISSING), doubt=None)
    if session.pixels is None and len(session.project.examples) > 1:  # its image has gone
        session.apply(Change("Delete an object", {example.key: (example, None)}))
    elif not session.frames:
        session.apply(Change("Delete an object", _dismissal(own, example, absent)))
    elif not example.key.object or not all(map(is_unreviewed, _singles_of_track(session))):
        session.edit("Delete an object", absent)
    else:
        session.apply(_without_track(session))
    if session.key == example.key:
        session.go_to(session.key, by_edit=True)  # so that nothing of its proposal stays on show


def _singles_of_track(session: Session) -> list[Example]:
    """The current individual's examples that are not in blocks, among which are all that a person has worked on."""
    image, _, name = session.key
    return [
        each
        for key, each in session.project.examples.singles.items()
        if (key.image, key.object) == (image, name)
    ]


def _without_track(session: Session) -> Change:
    """The change that deletes the current individual from every frame, and remembers its shape in some of them."""
    examples = session.project.examples
    image, _, name = session.key
    track = examples.track(image, name)
    frames = track.frames.tolist() if track else []
    stride = min(math.ceil(len(frames) / _REMEMBERED_FRAMES) or 1, WIDEST_STRIDE)
    remembered = {Key(image, frame, name) for frame in frames[::stride]}
    edits: Edits = {}
    for key in {session.key, *remembered, *(each.key for each in _singles_of_track(session))}:
        edits |= _dismissal(session.objects(key), examples[key])
    taken = [key.frame for key, each in examples.singles.items() if key.image == image and key.object != name]
    edited = np.array([key.frame for key in edits])
    blank = replace(blank_beside(session.saved, ""), labels=session.saved.labels)
    blocks = examples.blocks_of(image)
    left = []
    for block in blocks.values():
        is_gone = block.where(lambda each: each.key.object == name) & ~np.isin(block.frames, edited)
        rest = block.take(~is_gone)
        emptied = np.setdiff1d(block.frames, [*rest.frames.tolist(), *taken])
        left += [rest, Block.of_track(blank, emptied)]  # a frame always keeps one example
    return Change("Delete a track", edits, blocks=examples.replaced_blocks(blocks, left))


def _dismissal(own: Sequence[Example], false: Example, *otherwise: Example) -> Edits:
    """The edits that delete a false object, and remember its shape. `otherwise` is left if the frame has no other."""
    shapes = [*dismissed_in(own), *([known(false.points)] if has_shape(false) else [])]
    return rewritten(own, [each for each in own if each is not false] or otherwise, shapes)


def step_object(session: Session, step: int = 1) -> None:
    """Go to the next object in this frame, round the end."""
    keys = session.catalogue.objects(*session.key[:2])
    session.go_to(keys[(keys.index(session.key) + step) % len(keys)])


def others_by_distance(session: Session) -> list[str]:
    """The video's other individuals, with those nearest to the current one first."""
    here = {each.key.object: known(each.points).mean(axis=0) for each in session.objects() if has_shape(each)}
    centre = here.get(session.key.object)

    def distance(name: str) -> float:
        return float(np.linalg.norm(here[name] - centre)) if centre is not None and name in here else np.inf

    others = [name for name in session.catalogue.individuals(session.key.image) if name != session.key.object]
    if not others or not session.key.object:
        raise WorkbenchError("A swap needs a video with two individuals, and one of them chosen.")
    return sorted(others, key=distance)


def swap(session: Session, other: str) -> None:
    """Exchange the names of the current individual and another, in this frame and all later ones."""
    _, frame, name = session.key
    session.apply(
        _renaming(session, f"Swap {name} and {other} from frame {frame}", {name: other, other: name}, frame)
    )
    session.go_to(session.key, by_edit=True)


def rename(session: Session, name: str) -> None:
    """Give the current object another name, throughout its video."""
    name = name.strip()
    key = session.key
    taken = [*session.catalogue.individuals(key.image), *(each.key.object for each in session.objects())]
    if not name or name in taken:
        raise WorkbenchError(f"'{name}' is taken here." if name else "The name is empty.")
    if not (session.saved.states.any() or key.object):
        raise WorkbenchError("Place its points first.")
    session.apply(_renaming(session, "Rename an object", {key.object: name}))
    session.go_to(key._replace(object=name), by_edit=True)


def _renaming(session: Session, title: str, names: Mapping[str, str], first_frame: int = 0) -> Change:
    """The change that gives the current image's objects new names, from a frame on. A nameless blank stays so."""

    def renamed(example: Example) -> Example:
        return replace(
            example, key=example.key._replace(object=names.get(example.key.object, example.key.object))
        )

    examples = session.project.examples
    image = session.key.image
    later = {key.frame for key in examples.singles if key.image == image and key.frame > first_frame}
    # These frames are edited example by example, as a single may take its name from an example in a block.
    old = {each.key: each for frame in (first_frame, *later) for each in session.objects(Key(image, frame))}
    new = {}
    for key, example in old.items():
        if key.object in names and (key.object or example.states.any()):
            is_swapped_here = len(names) > 1 and key.frame == first_frame
            is_answered = is_swapped_here and example.flag == Flag.SWAP
            example = renamed(replace(example, flag="") if is_answered else example)
        new[example.key] = example
    edits = {key: (old.get(key), new.get(key)) for key in old | new if old.get(key) is not new.get(key)}
    blocks = examples.blocks_of(image)
    edited = (
        block.with_details(
            renamed,
            (block.frames >= first_frame)
            & (block.is_proposed | block.where(lambda each: bool(each.key.object))),
        )
        for block in blocks.values()
    )
    return Change(title, edits, blocks=examples.replaced_blocks(blocks, edited))
