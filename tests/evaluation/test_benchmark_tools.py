"""The benchmarks' own machinery, on a tiny synthetic set."""

import shutil

import numpy as np
import pytest

import workbench
from tests.benchmarks import five_images, real_sets
from tests.benchmarks.aims import Measured, MissedAim, hold
from workbench.api import Example, Key


def test_a_missed_aim_is_reported_and_a_broken_floor_fails():
    hold(Measured("error", 1.9, aim=2, recorded=3), Measured("speed", 50, aim=40, recorded=23, higher=True))
    with pytest.warns(MissedAim, match="error: 3.1"):
        hold(Measured("error", 3.1, aim=2, recorded=3))
    for figure in (Measured("error", 3.2, 9, 3), Measured("speed", 20, 1, 23, higher=True)):
        with pytest.raises(AssertionError, match="BROKEN"):
            hold(figure)


def test_a_split_keeps_groups_apart_and_trains_on_as_many_as_it_can(spots):
    images = spots.subset(
        Example.placed(Key(f"{number}.png", 0, name), spots[0].points, labels={"group": str(number // 4)})
        for number in range(40)
        for name in "ab"
    )
    training, tests = real_sets.split(images, 1, training_images=5, test_images=4)
    assert (len(training), len(tests)) == (10, 8)
    assert set(map(real_sets.group, tests)) == {1, 6}
    assert len(set(map(real_sets.group, training)) - {1, 6}) == 5


def test_points_follow_their_pixels_into_other_poses(spots, tmp_path):
    def colours(images, example):
        return images.pixels(example)[tuple(example.points.round().astype(int).T)].astype(float)

    some = spots.subset(spots.examples[:2])
    moved = real_sets.reposed(some, tmp_path / "moved", turn=True)
    for before, after in zip(some, moved, strict=True):
        assert not np.allclose(before.points, after.points, atol=5)
        assert np.abs(colours(some, before) - colours(moved, after)).mean() < 10
    left, right = real_sets.with_sides(moved)
    assert (left.confirmed & right.confirmed).sum() == 3
    assert (left.confirmed ^ right.confirmed).sum() == 10


def test_the_command_records_its_table_and_then_holds_it_as_a_floor(
    spot_folder, tmp_path, monkeypatch, capsys
):
    shutil.copytree(spot_folder, tmp_path / "data/spots")
    page = shutil.copyfile(five_images.PAGE, tmp_path / "page.md")
    before = five_images.recorded_rows(page)
    assert list(before)[: len(five_images.CASES)] == list(five_images.CASES)
    quick = workbench.Recipe.preset("paper")
    monkeypatch.setattr(five_images, "CASES", {"spots": five_images.Case("spots", (0,))})
    monkeypatch.setattr(workbench.Recipe, "preset", lambda name="": quick)

    assert five_images.main(["--data", str(tmp_path), "--record"], page) == 0
    rows = five_images.recorded_rows(page)
    row = rows.pop("spots")
    assert rows == before
    assert 0 < float(row["Error"]) < 5

    five_images.record(page, {"spots": row | {"Error": "0.01"}})
    assert five_images.main(["--data", str(tmp_path)], page) == 1
    assert f"{row['Error']} (0.01)" in capsys.readouterr().out
