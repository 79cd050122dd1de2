"""Laying one version of an example over another, point by point."""

from dataclasses import replace

import numpy as np

from workbench.data.blocks import Block
from workbench.data.example import Example, State

SAME_PLACE = 0.01  # pixels: a point that has been through a text file has not moved

_RANKS = {State.UNPLACED: 0, State.PROPOSED: 1, State.MISSING: 2, State.PLACED: 3, State.ACCEPTED: 3}
_AUTHORITY = np.array([_RANKS[state] for state in State])


def unmoved(under: Example, over: Example) -> np.ndarray:
    """Which points (n,) are in the same place in both."""
    return np.isclose(under.points, over.points, rtol=0, atol=SAME_PLACE).all(axis=1)


def is_blank(example: Example) -> bool:
    """Whether an example only stands for its frame, so that it can give way to named objects there."""
    return not (
        example.states.any() or example.labels or example.curves or example.mirrored or example.passes
    )


def overlay(under: Example, over: Example) -> Example:
    """`over` laid on `under`. No proposal replaces a person's decision, and no gap replaces a point."""
    taken = _AUTHORITY[over.states] >= _AUTHORITY[under.states]
    taken &= ~(under.confirmed & unmoved(under, over))
    states = np.where(taken, over.states, under.states)
    fit = over if (over.states[taken] == State.PROPOSED).any() else under

    def of_proposals(own: np.ndarray, others: np.ndarray) -> tuple[float, ...]:
        return tuple(np.where(states == State.PROPOSED, np.where(taken, own, others), np.nan).tolist())

    return replace(
        with_details(under, over),
        points=np.where(taken[:, None], over.points, under.points),
        states=states,
        radius90=of_proposals(over.radii, under.radii),
        likelihood=of_proposals(over.likelihoods, under.likelihoods),
        doubt=fit.doubt,
        status=fit.status,
        flag=fit.flag,
    )


def with_details(under: Example, over: Example) -> Example:
    """`under`, with the labels, scale and so on that `over` has."""
    return replace(
        under,
        labels={**under.labels, **over.labels},
        scale=over.scale or under.scale,
        unit=over.unit or under.unit,
        aspect=under.aspect if over.aspect == 1 else over.aspect,
        mirrored=over.mirrored or under.mirrored,
        curves=over.curves or under.curves,
        foreign={**under.foreign, **over.foreign},
    )


def overlay_blocks(under: Block, over: Block) -> Block:
    """`overlay` for all of two blocks of a video at once. A frame's blank gives way, and passes its scale on."""
    places = {key: place for place, key in enumerate(under.keys())}
    is_standing_in = ~under.is_proposed & under.where(lambda each: not each.key.object and is_blank(each))
    blanks = dict(
        zip(under.frames[is_standing_in].tolist(), np.flatnonzero(is_standing_in).tolist(), strict=True)
    )
    partners = np.array([places.get(key, blanks.get(key.frame, -1)) for key in over.keys()], int)  # noqa: SIM118
    above = over.take(partners >= 0)
    below = under.take(partners[partners >= 0])
    rest = [under.take(np.delete(np.arange(len(under)), partners[partners >= 0])), over.take(partners < 0)]
    shown = np.isfinite(above.points[..., 0])
    kinds = np.column_stack([below.template, above.template, above.is_proposed])
    distinct, template = np.unique(kinds, axis=0, return_inverse=True)
    templates = []
    for low, high, is_proposed in distinct.tolist():
        lower, upper = below.templates[low], above.templates[high]
        fit = upper if is_proposed else lower
        templates.append(replace(with_details(lower, upper), key=upper.key, status=fit.status, flag=fit.flag))
    joined = Block(
        tuple(templates),
        template.ravel(),
        above.frames,
        np.where(shown[..., None], above.points, below.points),
        np.where(shown, above.radius90, below.radius90),
        np.where(shown, above.likelihood, below.likelihood),
        np.where(above.is_proposed, above.doubt, below.doubt),
    )
    return Block.joined([joined, *rest])
