"""Who is who, across absences, stretches and a person's names."""

from functools import cache, partial

import numpy as np
import pytest

from tests import beetles
from tests.beetles import TRUTH
from workbench.api import Pins
from workbench.model.model import Model
from workbench.tracking import Anchor, Flag, passes, track
from workbench.tracking.stretch import track_stretch

SIDE = 80
PLACES = np.array([[0, 0], [0, 2 * SIDE]])


@cache
def tile(beetle):
    """A beetle on its sand, and its points there. None is bare sand."""
    corner = np.array([90, 110]) if beetle is None else TRUTH[8, beetle].mean(axis=0).astype(int) - SIDE // 2
    pixels = beetles.pixels(0 if beetle is None else 8)
    return pixels[corner[0] : corner[0] + SIDE, corner[1] : corner[1] + SIDE], TRUTH[8, beetle or 0] - corner


@cache
def scene(left, right):
    return np.hstack([tile(each)[0] for each in (left, None, right)])


def anchor(beetle, place):
    points = tile(beetle)[1] + PLACES[place]
    return Anchor(points, Pins.where_known(points))


def sides(results, name):
    """For each frame, where an individual is: "L", "R", or "." if it is unseen."""
    fits = [each.fits.get(name) for each in results]
    return "".join("." if not fit or fit.lost else "LR"[int(fit.points[:, 1].mean() > SIDE)] for fit in fits)


def tracked(scenes, anchors, objects=2):
    return list(
        track(beetles.model(), lambda frame: scene(*scenes[frame]), range(len(scenes)), anchors, objects)
    )


def swaps(results):
    return [each.frame for each in results if Flag.SWAP in each.flags.values()]


@pytest.fixture(autouse=True)
def short_stretches(monkeypatch):
    for name in ("_LONE_STRETCH", "_SHORTEST_STRETCH"):
        monkeypatch.setattr(passes, name, 12)
    monkeypatch.setattr(passes, "_SHARED_STRETCH", 0)


SEARCHES = {}


@pytest.fixture(autouse=True)
def each_search_once(monkeypatch):
    """The few scenes recur, and searching them is nearly all the work."""
    find = Model.find

    def remembered(model, image, most, others):
        key = (image.pixels.tobytes(), most, len(others))
        if key[0] == scene(None, None).tobytes():
            return []  # as test_finding shows, at some cost
        if key not in SEARCHES:
            SEARCHES[key] = find(model, image, most, others)
        return list(SEARCHES[key])

    monkeypatch.setattr(Model, "find", remembered)


def test_two_that_differ_are_known_by_their_markings_when_they_come_back():
    scenes = [(0, 1)] * 3 + [(None, None)] * 30 + [(1, 0)] * 3
    results = tracked(scenes, {0: {"red": anchor(0, 0), "green": anchor(1, 1)}})
    assert sides(results, "red") == "LLL" + "." * 30 + "RRR"
    assert sides(results, "green") == "RRR" + "." * 30 + "LLL"
    assert swaps(results) == []
    assert [each.fits["red"].likelihood.max() for each in results[3:33]] == [0] * 30


def test_twins_that_come_back_are_flagged_and_a_later_name_mends_them_from_there():
    scenes = [(0, 0)] * 3 + [(None, None)] * 30 + [(0, 0)] * 15
    first = {0: {"a": anchor(0, 0), "b": anchor(0, 1)}}
    results = tracked(scenes, first)
    assert (sides(results, "a"), swaps(results)) == ("LLL" + "." * 30 + "L" * 15, [33])
    results = tracked(scenes, first | {47: {"a": anchor(0, 1)}})
    assert sides(results, "a") == "LLL" + "." * 30 + "R" * 15
    assert sides(results, "b") == "RRR" + "." * 30 + "L" * 15


@pytest.mark.parametrize("place", [0, 1])
def test_the_one_that_a_person_chose_is_followed_through_every_stretch(place):
    results = tracked([(0, 1)] * 50, {25: {"": anchor(place, place)}}, objects=1)
    assert sides(results, "") == "LR"[place] * 50


def test_one_that_is_away_at_the_first_anchor_has_one_name_on_both_sides():
    results = tracked([(0, 1)] * 3 + [(0, None)] * 3 + [(0, 1)] * 3, {4: {"a": anchor(0, 0)}})
    assert {name for each in results for name in each.fits} == {"a", "1"}
    assert sides(results, "1") == "RRR...RRR"


def test_stretches_that_run_ahead_give_the_same_tracks_and_are_previewed():
    def submit(stretch):
        result = track_stretch(beetles.model(), beetles.pixels, stretch)
        return lambda: result

    run = partial(passes.track_in_stretches, submit, beetles.model(), range(14), {}, 1)
    previews = []
    for one, other in zip(run(), run(ahead=3, preview=previews.append), strict=True):
        assert np.array_equal(one.fits[""].points, other.fits[""].points)
    assert [(each[0].frame, each[-1].frame) for each in previews] == [(0, 6), (6, 13)]
