"""Joining examples that come from different files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench.contracts.formats import Format, Holds
from workbench.data.example import Example, Key, State
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme
from workbench.exchange.reading import Reading

_RANKS = {State.UNPLACED: 0, State.PROPOSED: 1, State.MISSING: 2, State.PLACED: 3, State.ACCEPTED: 3}
_AUTHORITY = np.array([_RANKS[state] for state in State])


def only_numbered(scheme: Scheme) -> bool:
    """Whether the names say nothing but the order."""
    numbers = [name.lstrip("0") or "0" for name in scheme.names]
    return any(numbers == [str(n + first) for n in range(len(scheme))] for first in (0, 1))


def correspondence(target: Scheme, other: Scheme) -> np.ndarray | None:
    """Where each of `target`'s landmarks stands in `other`, if the two have the same landmarks."""
    if not other.names or {*target.names} == {*other.names}:
        return target.positions_in(other)
    if len(target) == len(other) and (only_numbered(target) or only_numbered(other)):
        return np.arange(len(target))
    return None


def enriched(own: Scheme, other: Scheme, order: np.ndarray) -> Scheme:
    """`own` with what only `other` has, given where each of its landmarks stands in `other`."""
    renamed = {other.names[there]: name for name, there in zip(own.names, order, strict=True) if there >= 0}
    other = other.with_landmarks(own.names, renamed)
    return Scheme(
        names=own.names,
        paths=own.paths or other.paths,
        mirror_pairs=own.mirror_pairs or other.mirror_pairs,
        reference=own.reference or other.reference,
    )


def overlay(under: Example, over: Example) -> Example:
    """`over` laid on `under`. No proposal replaces a person's decision, and no gap replaces a point."""
    taken = _AUTHORITY[over.states] >= _AUTHORITY[under.states]
    taken &= ~(under.confirmed & np.isclose(under.points, over.points, rtol=0, atol=1e-4).all(axis=1))
    return replace(
        under,
        points=np.where(taken[:, None], over.points, under.points),
        states=np.where(taken, over.states, under.states),
        labels={**under.labels, **over.labels},
        scale=over.scale or under.scale,
        unit=over.unit or under.unit,
        mirrored=over.mirrored or under.mirrored,
        curves=over.curves or under.curves,
        doubt=over.doubt if (over.states[taken] == State.PROPOSED).any() else under.doubt,
    )


def merge(root: Path, files: Sequence[tuple[Format, ImageSet]]) -> Reading:
    """One set from the annotation files of a folder. Where two disagree, both are named."""
    files = sorted(files, key=lambda file: (not _has_work(file[1]), not file[0].native, file[0].precision))
    scheme, owner = _common_scheme([images for _, images in files])
    problems: list[str] = []
    notes: list[str] = []
    sources: list[Path] = []
    examples: dict[Key, Example] = {}
    origins: dict[Key, str] = {}
    objects: dict[tuple[str, int], list[Key]] = {}
    for format, images in files:
        order = correspondence(scheme, images.scheme)
        if order is None:
            count = len(images.scheme)
            what = (
                "other landmark names than"
                if count == len(scheme)
                else f"{count} points, not the {len(scheme)} of"
            )
            (problems if _has_work(images) else notes).append(f"{images.name} has {what} {owner}.")
            continue
        sources += images.sources
        earlier = {key[:2]: [*objects.get(key[:2], ())] for key in (example.key for example in images)}
        for example in images:
            example = example.rearranged(order)
            key = example.key
            if Holds.OBJECT_NAMES not in format.holds:  # its objects are known only by where they are
                twins = (each for each in earlier[key[:2]] if _same(examples[each], example, format))
                key = next(twins, key)
            if key not in examples:
                examples[key], origins[key] = example, images.name
                objects.setdefault(key[:2], []).append(key)
            elif (clash := _clashes(examples[key], example, format)).any():
                problems.append(
                    f"{origins[key]} and {images.name} disagree on landmark '{scheme.names[clash.argmax()]}'"
                    f" of {key} (open one of them by name)."
                )
            else:
                examples[key] = _filled(examples[key], example, Holds.STATES in format.holds)
    return Reading(
        ImageSet(root, scheme, tuple(examples.values()), root.name, tuple(sources)), problems, notes
    )


def _filled(first: Example, later: Example, has_states: bool) -> Example:
    if not has_states:  # such a file writes a gap for a point that was merely not placed yet
        later = later.with_points(later.states == State.MISSING, np.nan, State.UNPLACED)
    merged = overlay(later, first)
    # Where both have a person's point the first file is the more exact, and knows its state.
    kept = first.confirmed[:, None]
    points, states = (
        np.where(kept, first.points, merged.points),
        np.where(kept[:, 0], first.states, merged.states),
    )
    return replace(merged, key=first.key, points=points, states=states)


def _has_work(images: ImageSet) -> bool:
    return any(example.confirmed.any() for example in images)


def _common_scheme(sets: list[ImageSet]) -> tuple[Scheme, str]:
    """The richest scheme among those with the usual number of landmarks, and the file that has it."""
    sets = [images for images in sets if _has_work(images)] or sets
    votes: Counter[int] = Counter()
    for images in sets:
        votes[len(images.scheme)] += len(images) * bool(images.scheme.names)
    if not votes:
        return Scheme(), ""
    count = votes.most_common(1)[0][0]
    usual = [images for images in sets if len(images.scheme) == count]
    best = next((images for images in usual if not only_numbered(images.scheme)), usual[0])
    drawn = next((images.scheme for images in usual if images.scheme.paths), best.scheme)
    order = correspondence(best.scheme, drawn)
    return (best.scheme if order is None else enriched(best.scheme, drawn, order)), best.name


def _clashes(first: Example, later: Example, format: Format) -> np.ndarray:
    apart = (np.abs(first.points - later.points) > format.precision + 1e-6).any(axis=1)
    denied = (later.states == State.MISSING) & (Holds.STATES in format.holds)
    placed = later.confirmed
    return (first.confirmed & ((placed & apart) | denied)) | ((first.states == State.MISSING) & placed)


def _same(first: Example, later: Example, format: Format) -> bool:
    return bool((first.confirmed & later.confirmed).any() and not _clashes(first, later, format).any())
