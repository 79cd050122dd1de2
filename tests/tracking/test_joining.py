"""Weighing a network's candidates through time. The network is a stand-in that knows the truth."""

from dataclasses import replace

import numpy as np
import pytest

from tests import beetles
from tests.beetles import TRUTH
from workbench.contracts.estimate import Estimate
from workbench.model.model import Model
from workbench.tracking import Anchor, following, track

HEAD = 0


@pytest.fixture
def looked_at(monkeypatch):
    """The frames that the stand-in has seen. In frame 6, it takes the beetle's back for its head."""
    frames = []
    fit = Model.fit

    def looking(model, image, *arguments, **more):
        found = fit(model, image, *arguments, **more)
        frames.append(frame := int(np.linalg.norm(TRUTH[:, 0] - found.points, axis=2).mean(axis=1).argmin()))
        truth = TRUTH[frame, 0]
        best = truth.copy()
        best[HEAD] = truth.mean(axis=0) if frame == 6 else truth[HEAD]
        candidates = np.stack([best, truth], axis=1)
        estimate = Estimate(best, candidates, np.tile([0.7, 0.3], (7, 1)), np.ones(7), 3.0)
        return replace(found, points=best, estimate=estimate)

    monkeypatch.setattr(Model, "fit", looking)
    return frames


def tracked(frames):
    start = {0: {"": Anchor(TRUTH[frames[0], 0])}}
    return [
        each.fits[""]
        for each in track(beetles.model(), lambda at: beetles.pixels(frames[at]), range(len(frames)), start)
    ]


def test_the_frames_around_overrule_one_that_prefers_the_wrong_peak(looked_at, monkeypatch):
    monkeypatch.setattr(following.Follower, "needs_look", True)
    fits = tracked(range(12))
    assert 6 in looked_at
    assert (
        np.linalg.norm(fits[6].points[HEAD] - TRUTH[6, 0, HEAD])
        < np.linalg.norm(TRUTH[6, 0].mean(axis=0) - TRUTH[6, 0, HEAD]) / 3
    )


def test_the_network_is_spared_where_flow_is_enough_and_radii_grow_there(looked_at):
    fits = tracked(range(10, 30))
    errors = np.linalg.norm([fit.points for fit in fits] - TRUTH[10:30, 0], axis=2)
    radii = np.array([fit.radius90 for fit in fits])
    assert len(looked_at) < 10
    assert errors.mean() < 1
    assert (errors < radii).mean() > 0.85
    is_looked = np.isin(range(10, 30), looked_at)
    assert radii[~is_looked].mean() > radii[is_looked].mean()


def test_an_animal_at_rest_is_looked_at_once(looked_at):
    assert len(tracked([3] * 40)) == 40
    assert looked_at == [3]
