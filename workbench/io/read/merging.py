"""Joining examples that come from different files, or from a file and a project."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from workbench.contracts.formats import Format, Holds
from workbench.data.blocks import Block, BlockKey
from workbench.data.example import Example, Key, State
from workbench.data.files import relative_path
from workbench.data.history import Change
from workbench.data.image_set import ImageSet
from workbench.data.observers import credited, observer_of
from workbench.data.project import Project
from workbench.data.scheme import Scheme
from workbench.data.store import ExampleStore, StoredExamples, singles_of
from workbench.errors import WorkbenchError
from workbench.io.parsing import in_counting_order
from workbench.io.read.overlay import SAME_PLACE, is_blank, overlay, overlay_blocks, unmoved, with_details
from workbench.io.read.reading import Reading
from workbench.io.read.traced import for_project, under_curves_of


@dataclass(frozen=True)
class ImportPlan:
    """Two ways to lay a set over a project. They differ only if `replaced` is above 0."""

    replacing: Change  # the set's points win
    adding: Change  # all that a person decided in the project stays, and the set fills the gaps
    replaced: int  # how many of a person's points, marks of a missing point and curves `replacing` changes
    replaced_in: tuple[Key, ...]  # the examples that have them
    repeated: tuple[tuple[Example, Example], ...]  # the project's and the set's, where both placed the points


def plan_import(project: Project, images: ImageSet) -> ImportPlan:
    """What importing a set would do. Landmarks are matched by name, or by order if one side has no names."""
    images = for_project(project, images)
    scheme, order = _joint_scheme(project.scheme, images)
    own = _rearranged(project.examples, scheme.positions_in(project.scheme), len(project.scheme))
    incoming = _rearranged(ExampleStore.of(rebased(images, project.root).examples), order, len(images.scheme))
    # A video's proposals are laid over the project's as arrays, except where either side has more than proposals.
    singles, tracks = _apart(incoming, own.singles)
    blocks = [block for key, block in own.blocks.items() if key not in tracks]
    blocks += (
        overlay_blocks(own.blocks[key], over) if key in own.blocks else over for key, over in tracks.items()
    )
    is_rearranged = scheme.names != project.scheme.names
    block_edits = (
        project.examples.replaced_blocks(project.examples.blocks, blocks) if tracks or is_rearranged else {}
    )
    base: dict[Key, Example | None] = {**own.singles} if is_rearranged else {}
    replacing: dict[Key, Example] = {}
    adding: dict[Key, Example] = {}
    replaced: dict[Key, int] = {}
    repeated = []
    for key, example in singles.items():
        present = own.get(key)
        # The blank that stood for the image gives way to its named objects, and passes its scale on.
        blank = own.get(key._replace(object=""))
        if blank and blank.key not in incoming and is_blank(blank):
            base[blank.key] = None
            present = present or replace(blank, key=key)
        replacing[key] = _with_credit(present, overlay(present, example), example) if present else example
        adding[key] = replacing[key]
        if present:
            contested = _contested(present, example)
            curves = len(present.curves) if example.curves and not _same_curves(present, example) else 0
            if count := int(contested.sum()) + curves:
                replaced[key] = count
            filled = overlay(present, example.with_points(contested, np.nan, State.UNPLACED))
            adding[key] = _with_credit(present, with_details(filled, present), example)
            if contested.any():
                repeated.append((present, example))

    def change(examples: dict[Key, Example]) -> Change:
        edits = {key: (project.examples.get(key), new) for key, new in {**base, **examples}.items()}
        return Change(
            f"Import {images.name}".strip(),
            {key: (old, new) for key, (old, new) in edits.items() if old != new},
            None if scheme == project.scheme else (project.scheme, scheme),
            block_edits,
        )

    whole = change(replacing)
    sparing = change(adding) if replaced else whole
    return ImportPlan(whole, sparing, sum(replaced.values()), tuple(replaced), tuple(repeated))


def _with_credit(present: Example, merged: Example, incoming: Example) -> Example:
    """A merged example, credited to those whose points it has, with the further passes and deletions of both."""
    if observer_of(present) or _contested(present, incoming).any():
        merged = credited(present, merged, observer_of(incoming))
    passes = {**incoming.passes, **present.passes}
    return replace(
        merged, passes=passes, dismissed=tuple(dict.fromkeys(present.dismissed + incoming.dismissed))
    )


def newer_work(project: Project, images: ImageSet, everywhere: bool) -> list[Key]:
    """The examples in which the project has a person's work that a set lacks.

    Unless `everywhere`, only the set's own examples are compared.
    """
    images = for_project(project, images)
    scheme, order = _joint_scheme(project.scheme, images)
    theirs = ExampleStore.of(rebased(images, project.root).examples)
    kept = scheme.positions_in(project.scheme)
    keys = []
    for key in project.examples.singles | theirs.singles:
        example = project.examples.get(key)
        if example and key in theirs:
            own = example.rearranged(kept)
            other = theirs[key].rearranged(order)
            decided = own.confirmed | (own.states == State.MISSING)
            same = np.isclose(own.points, other.truth, rtol=0, atol=SAME_PLACE, equal_nan=True)
            removed = everywhere and (other.confirmed & ~own.confirmed).any()
            if removed or (decided & ~same.all(axis=1)).any():
                keys.append(key)
        elif example and everywhere and example.confirmed.any():
            keys.append(key)
    return keys


def _rearranged(store: ExampleStore, sources: np.ndarray, count: int) -> ExampleStore:
    """A store of `count` landmarks, in which landmark i is now `sources[i]`, or unplaced where that is -1."""
    if np.array_equal(sources, np.arange(count)):
        return store
    singles = {key: example.rearranged(sources) for key, example in store.singles.items()}
    return ExampleStore(singles, {key: block.rearranged(sources) for key, block in store.blocks.items()})


def _apart(store: ExampleStore, keys: Iterable[Key]) -> tuple[dict[Key, Example], dict[BlockKey, Block]]:
    """A store's singles and its blocks, with any of `keys` that are in a block moved to the singles."""
    singles = dict(store.singles)
    blocks = dict(store.blocks)
    for key in keys:
        block = blocks.get(BlockKey.of(key))
        if block and (place := block.find(key)) is not None:
            singles[key] = block.example(place)
            blocks[BlockKey.of(key)] = block.take(np.arange(len(block)) != place)
    return singles, {key: block for key, block in blocks.items() if len(block)}


def merge(root: Path, files: Sequence[tuple[Format, Reading]]) -> Reading:
    """One set from the annotation files of a folder. Where two disagree, both are named."""
    files = sorted(
        files, key=lambda file: (not _has_work(file[1].images), not file[0].native, file[0].precision)
    )
    if curved := next((each.images.scheme for _, each in files if each.images.scheme.curves), None):
        files = [
            (format, replace(each, images=under_curves_of(curved, each.images))) for format, each in files
        ]
    usual = _usual(files)
    files = _spelt_alike(usual.images.scheme, files)
    scheme, notes = _united_scheme(usual, files)
    problems: list[WorkbenchError] = []
    sources: list[Path] = []
    examples: dict[Key, Example] = {}
    origins: dict[Key, str] = {}
    objects: dict[tuple[str, int], list[Key]] = {}
    tracks: dict[BlockKey, Block] = {}  # of videos' proposals; an earlier file's outrank a later one's
    for format, reading in files:
        images = reading.images
        order = _order_in(scheme, usual, reading)
        if order is None:
            misfit = _misfit(images, usual.images)
            if _has_work(images):
                problems.append(WorkbenchError(misfit))
            else:
                notes.append(f"Passed over: {misfit}")
            continue
        sources += images.sources
        singles = list(singles_of(images.examples))
        if isinstance(images.examples, StoredExamples):
            for place, block in _rearranged(images.examples.store, order, len(images.scheme)).blocks.items():
                tracks[place] = overlay_blocks(block, tracks[place]) if place in tracks else block
        earlier = {example.key[:2]: [*objects.get(example.key[:2], ())] for example in singles}
        for example in singles:
            example = example.rearranged(order)
            key = example.key
            if Holds.OBJECT_NAMES not in format.holds or key not in examples:
                # An object that has no name of its own is matched to an earlier one with the same points.
                twins = (each for each in earlier[key[:2]] if _same(examples[each], example, format))
                key = next(twins, key)
            if key not in examples:
                examples[key] = example
                origins[key] = images.name
                objects.setdefault(key[:2], []).append(key)
            elif (clash := _clashes(examples[key], example, format)).any():
                name = scheme.names[clash.argmax()]
                cause = f"disagree on landmark '{name}' of {key} (open one of them by name)"
                problems.append(WorkbenchError(f"{origins[key]} and {images.name} {cause}."))
            else:
                examples[key] = _filled(examples[key], example, Holds.STATES in format.holds)
    proposals, tracks = _apart(ExampleStore.of((), tracks.values()), examples)
    for key, proposal in proposals.items():
        examples[key] = _filled(examples[key], proposal, has_states=True)
    merged = (
        ExampleStore.of(examples.values(), tracks.values()).as_sequence()
        if tracks
        else tuple(examples.values())
    )
    return Reading(ImageSet(root, scheme, merged, root.name, tuple(sources)), problems, notes)


def rebased(images: ImageSet, root: Path) -> ImageSet:
    """The same examples, with their images named from another folder."""
    if images.root.resolve() == root.resolve():
        return images
    renamed = cache(lambda image: relative_path(images.root / image, root))

    def moved(example: Example) -> Example:
        return replace(example, key=example.key._replace(image=renamed(example.key.image)))

    singles = tuple(map(moved, singles_of(images.examples)))
    if not isinstance(images.examples, StoredExamples):
        return replace(images, root=root, examples=singles)
    blocks = [block.with_details(moved) for block in images.examples.store.blocks.values()]
    return replace(images, root=root, examples=ExampleStore.of(singles, blocks).as_sequence())


def only_numbered(scheme: Scheme) -> bool:
    """Whether the names say nothing but the order."""
    numbers = [name.lstrip("0") or "0" for name in scheme.names]
    return any(numbers == [str(n + first) for n in range(len(scheme))] for first in (0, 1))


def _correspondence(target: Scheme, other: Scheme) -> np.ndarray | None:
    """Where each of `target`'s landmarks stands in `other`, if the two have the same landmarks."""
    if not other.names or {*target.names} == {*other.names}:
        return target.positions_in(other)
    if len(target) == len(other) and (only_numbered(target) or only_numbered(other)):
        return np.arange(len(target))
    return None


def _enriched(own: Scheme, other: Scheme, order: np.ndarray) -> Scheme:
    """`own` with what only `other` has, given where each of its landmarks stands in `other`."""
    renamed = {other.names[there]: name for name, there in zip(own.names, order, strict=True) if there >= 0}
    other = other.with_landmarks(own.names, renamed)
    return own.changed(
        paths=own.paths or other.paths,
        mirror_pairs=own.mirror_pairs or other.mirror_pairs,
        reference=own.reference or other.reference,
    ).with_definitions_of(other)


def _joint_scheme(own: Scheme, images: ImageSet) -> tuple[Scheme, np.ndarray]:
    """A project's scheme after an import, and where each of its landmarks stands in the import."""
    other = images.scheme
    if not own.names:
        return other, np.arange(len(other))
    order = _correspondence(own, other)
    if order is None:
        if only_numbered(other) or not ({*own.names} & {*other.names} or len(other) == 1):
            raise WorkbenchError(
                f"The {len(other)} landmarks of {images.name} cannot be matched to the project's {len(own)},"
                " by name or by order."
            )
        own = own.with_landmarks([*dict.fromkeys(own.names + other.names)])
        order = own.positions_in(other)
    return _enriched(own, other, order), order


def _usual(files: Sequence[tuple[Format, Reading]]) -> Reading:
    """The best-named file among those with the number of landmarks that most examples have."""
    readings = [reading for _, reading in files if reading.images.scheme.names]
    readings = [reading for reading in readings if _has_work(reading.images)] or readings
    votes: Counter[int] = Counter()
    for reading in readings:
        votes[len(reading.images.scheme)] += len(reading.images)
    if not votes:
        return Reading(ImageSet(Path(), Scheme(), ()))
    usual = [reading for reading in readings if len(reading.images.scheme) == votes.most_common(1)[0][0]]
    return min(usual, key=lambda reading: (only_numbered(reading.images.scheme), not reading.by_name))


def _spelt_alike(usual: Scheme, files: Sequence[tuple[Format, Reading]]) -> list[tuple[Format, Reading]]:
    """The files, with names that differ from the usual ones only in case spelt as those are."""
    spellings = {name.casefold(): name for name in usual.names}
    alike = []
    for format, reading in files:
        scheme = reading.images.scheme
        strange = [name for name in scheme.names if name not in usual.index]
        renamed = {name: spellings[name.casefold()] for name in strange if name.casefold() in spellings}
        names = [renamed.get(name, name) for name in scheme.names]
        if renamed and len(set(names)) == len(names):
            reading = replace(
                reading, images=replace(reading.images, scheme=scheme.with_landmarks(names, renamed))
            )
        alike.append((format, reading))
    return alike


def _united_scheme(usual: Reading, files: Sequence[tuple[Format, Reading]]) -> tuple[Scheme, list[str]]:
    """The usual landmarks and those that related files add, with a note of what only some files have."""
    scheme = usual.images.scheme
    added: dict[str, str] = {}
    for format, reading in sorted(files, key=lambda file: -len(file[1].images.scheme)):
        other = reading.images.scheme
        counts = _has_work(reading.images) or not _has_work(usual.images)
        if counts and usual.by_name and reading.by_name and _order_in(scheme, usual, reading) is None:
            shared = len(scheme.index.keys() & other.index.keys())
            is_part = format.partial and len(other) == 1  # one file for each body part
            if is_part or shared >= min(len(scheme), len(other)) / 2:
                added |= {name: reading.images.name for name in other.names if name not in scheme.index}
                names = other.names if shared == len(scheme) else [*dict.fromkeys(scheme.names + other.names)]
                scheme = scheme.with_landmarks(in_counting_order(names, always=True))
        defines_more = other.paths or other.mirror_pairs or other.measurements
        if defines_more and (order := _order_in(scheme, usual, reading)) is not None:
            scheme = _enriched(scheme, other, order)
    listed = ", ".join(f"'{name}' from {file}" for name, file in added.items())
    return scheme, [f"Landmarks that {usual.images.name} lacks were added: {listed}."] if added else []


def _order_in(scheme: Scheme, usual: Reading, reading: Reading) -> np.ndarray | None:
    """Where each landmark of the united scheme stands in a file, if all of the file's have a place."""
    other = reading.images.scheme
    if usual.by_name and reading.by_name and other.index.keys() <= scheme.index.keys():
        return scheme.positions_in(other)
    by_order = not (usual.by_name and reading.by_name) or only_numbered(other) == only_numbered(scheme)
    if not by_order and scheme.index.keys() & other.index.keys():
        return None  # such as 1, 2, 4 against 1, 2, 3
    if (order := _correspondence(usual.images.scheme, other)) is not None:
        return np.append(order, -1)[scheme.positions_in(usual.images.scheme)]
    return _correspondence(scheme, other)


def _misfit(images: ImageSet, usual: ImageSet) -> str:
    if len(images.scheme) == len(usual.scheme):
        return f"{images.name} has other landmark names than {usual.name}."
    return f"{images.name} has {len(images.scheme)} points, not the {len(usual.scheme)} of {usual.name}."


def _same_curves(under: Example, over: Example) -> bool:
    if list(map(len, under.curves)) != list(map(len, over.curves)):
        return False
    return all(
        np.allclose(*pair, rtol=0, atol=SAME_PLACE) for pair in zip(under.curves, over.curves, strict=True)
    )


def _contested(under: Example, over: Example) -> np.ndarray:
    """Which of a person's decisions in `under` would give way to a different one in `over`."""
    decided = under.confirmed | (under.states == State.MISSING)
    return decided & over.confirmed & ~unmoved(under, over)


def _filled(first: Example, later: Example, has_states: bool) -> Example:
    """`first`, with its gaps filled from a later file that agrees with it."""
    if not has_states:  # such a file writes a gap for a point that was merely not placed yet
        later = later.with_points(later.states == State.MISSING, np.nan, State.UNPLACED)
    merged = overlay(later, first)
    # Where both have a person's point the first file is the more exact, and knows its state.
    points = np.where(first.confirmed[:, None], first.points, merged.points)
    states = np.where(first.confirmed, first.states, merged.states)
    return replace(merged, key=first.key, points=points, states=states)


def _has_work(images: ImageSet) -> bool:
    return any(example.confirmed.any() for example in singles_of(images.examples))


def _clashes(first: Example, later: Example, format: Format) -> np.ndarray:
    """Which landmarks two people, or two passes, have decided differently."""
    apart = (np.abs(first.points - later.points) > format.precision + 1e-6).any(axis=1)
    denied = (later.states == State.MISSING) & (Holds.STATES in format.holds)
    placed = later.confirmed
    return (first.confirmed & ((placed & apart) | denied)) | ((first.states == State.MISSING) & placed)


def _same(first: Example, later: Example, format: Format) -> bool:
    return bool((first.confirmed & later.confirmed).any() and not _clashes(first, later, format).any())
