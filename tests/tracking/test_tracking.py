"""Individuals through the frames of the synthetic beetles."""

import tracemalloc
from functools import cache

import numpy as np
import pytest

from tests import beetles
from tests.beetles import TRUTH
from workbench.api import Pins, WorkbenchError
from workbench.model.model import Model
from workbench.tracking import Anchor, Flag, most_different, passes, track
from workbench.tracking.flags import Flagger

read = cache(beetles.pixels)


def anchor(frame, beetle):
    return Anchor(TRUTH[frame, beetle], Pins.where_known(TRUTH[frame, beetle]))


def beetles_of(results, name, truth=TRUTH):
    """For each frame, the beetle that an individual is on, the right way round: 0, 1, 2, "." if unseen, or "?"."""
    marks = ""
    for each in results:
        fit = each.fits.get(name)
        if fit is None or fit.lost:
            marks += "."
        else:
            errors = np.linalg.norm(truth[each.frame] - fit.points, axis=2).mean(axis=1)
            marks += str(errors.argmin()) if errors.min() < 8 else "?"
    return marks


def test_identities_last_through_a_crossing_and_an_absence():
    results = list(track(beetles.model(), read, range(30, 85), objects=None))
    tracks = sorted(beetles_of(results, name) for name in {name for each in results for name in each.fits})
    assert [set(each) - {"."} for each in tracks] == [{"0"}, {"1"}, {"2"}]
    assert [each[-10:] for each in tracks] == [each[0] * 10 for each in tracks]
    assert 15 < tracks[2].count(".") < 35  # under the slate
    flags = [flag for each in results for flag in each.flags.values()]
    # The identities are right, so the crossing may or may not be doubted. test_naming has one that must be.
    assert {Flag.LOST} == set(flags) - {Flag.UNSURE, Flag.SWAP}
    assert len(flags) - flags.count(Flag.UNSURE) < 8


def test_anchored_individuals_in_clear_view_need_no_search(monkeypatch):
    monkeypatch.delattr(Model, "find")
    results = list(track(beetles.model(), read, range(30), {12: {"a": anchor(12, 0), "b": anchor(12, 1)}}))
    assert (beetles_of(results, "a"), beetles_of(results, "b")) == ("0" * 30, "1" * 30)
    assert np.array_equal(results[12].fits["a"].points, TRUTH[12, 0])


def test_anchors_that_exchange_two_names_leave_one_flagged_swap():
    anchors = {0: {"a": anchor(0, 0), "b": anchor(0, 1)}, 20: {"a": anchor(20, 1), "b": anchor(20, 0)}}
    results = list(track(beetles.model(), read, range(25), anchors))
    marks = beetles_of(results, "a")
    change = marks.index("1")
    assert marks == "0" * change + "1" * (25 - change)
    assert beetles_of(results, "b") == "1" * change + "0" * (25 - change)
    assert results[change].flags == {"a": Flag.SWAP, "b": Flag.SWAP}


@pytest.mark.parametrize(("objects", "first"), [(3, 0), (None, 1)])
def test_a_name_that_comes_late_takes_the_place_of_a_number(objects, first):
    anchors = {0: {"a": anchor(0, 0), "b": anchor(0, 1)}, 10: {"c": anchor(10, 2)}}
    results = list(track(beetles.model(), read, range(14), anchors, objects))
    assert all(len(each.fits) == 3 for each in results)
    assert beetles_of(results, "c")[first:] == "2" * (14 - first)


def test_a_start_that_is_tail_first_is_put_right():
    reversed_start = 2 * TRUTH[0, 0].mean(axis=0) - TRUTH[0, 0]
    results = list(track(beetles.model(), read, range(10), {0: {"a": Anchor(reversed_start)}}))
    assert beetles_of(results, "a") == "0" * 10


def test_a_damaged_frame_costs_only_itself():
    def damaged(frame):
        if frame == 4:
            raise WorkbenchError("It is damaged.")
        return read(frame)

    results = list(track(beetles.model(), damaged, range(9), {0: {"a": anchor(0, 0)}}))
    assert beetles_of(results, "a") == "0000.0000"
    assert [each.frame for each in results if each.fault] == [4]


def test_memory_does_not_grow_with_the_length(monkeypatch):
    monkeypatch.setattr(passes, "_LONE_STRETCH", 50)
    fit = beetles.model().fit(read(0), TRUTH[0, 0])
    monkeypatch.setattr(Model, "fit", lambda *_, **__: fit)

    def peak(length):
        tracemalloc.start()
        ends = {frame: {"a": anchor(0, 0)} for frame in (0, length - 1)}
        assert sum(1 for _ in track(beetles.model(), lambda _: read(0), range(length), ends)) == length
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(3)
    assert peak(600) - peak(200) < 400 * 100  # a frame's fits take over 400 bytes


@pytest.mark.parametrize(
    ("change", "flag"),
    [
        (lambda shapes: shapes, None),
        (lambda shapes: {"a": 2 * shapes["a"].mean(axis=0) - shapes["a"]}, Flag.FLIP),
        (lambda shapes: {"a": shapes["a"] + (40, 0)}, Flag.JUMP),
    ],
)
def test_a_fault_is_flagged_where_it_begins(change, flag):
    flagger = Flagger()
    flags = []
    for frame in range(20):
        shapes = {"a": TRUTH[frame, 0], "b": TRUTH[frame, 1]}
        flags.append(flagger.flags(shapes | change(shapes) if frame >= 10 else shapes).get("a"))
    assert flags == [None] * 10 + [flag] + [None] * 9


def test_walking_tail_first_is_flagged():
    flagger = Flagger()
    there_and_back = [*range(60), *range(60, 30, -1)]
    flags = [flagger.flags({"a": TRUTH[at, 2]}).get("a") for at in there_and_back]
    assert set(flags[:61]) == {None}
    assert set(flags[61:]) == {None, Flag.BACKWARDS}


def test_the_suggested_frames_show_each_scene_that_is_not_annotated():
    scenes = [0] * 20 + [40] * 5 + [None] * 5 + [100] * 10

    def scene(frame):
        return np.zeros((240, 320), np.uint8) if scenes[frame] is None else read(scenes[frame])

    assert [scenes[frame] for frame in most_different(scene, len(scenes), 2, annotated=[3])] == [40, 100]
