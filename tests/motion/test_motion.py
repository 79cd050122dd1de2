import csv
import json
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import workbench
from tests.motion.walks import BODY, FPS, length, tracked, walk
from workbench import WorkbenchError
from workbench.analysing.saving import rendered
from workbench.api import Block, Example, ImageSet, Key, Measurement, Scheme, Zone
from workbench.data.project import FILE_NAME, Project
from workbench.data.store import ExampleStore
from workbench_builtins.motion.smoothing import running_median

SCHEME = Scheme(names=("snout", "left", "right", "back", "tail"))
VIDEO = "day1.mp4"


def track(points, video=VIDEO, name="", likelihood=np.nan, **details):
    like = replace(Example.blank(Key(video, 0, name), len(SCHEME)), **details)
    rows = np.where(np.isnan(points)[..., None], np.nan, np.stack([points.imag, points.real], axis=-1))
    return Block.of_track(like, np.arange(len(points)), rows, likelihood=likelihood)


def set_of(*tracks, zones=(), root=Path("absent"), scheme=SCHEME):
    return ImageSet(root, scheme, ExampleStore.of([], tracks).as_sequence(), zones=tuple(zones))


def motion(*tracks, zones=(), **options):
    return workbench.analyse(set_of(*tracks, zones=zones), "motion", fps=FPS, **options)


def box(left, right, name="centre", video=VIDEO):
    return Zone(image=video, name=name, corners=((-999, left), (-999, right), (999, right), (999, left)))


def columns(findings):
    table = findings.tables["frames"]
    return dict(zip(table.header, map(np.array, zip(*table.rows, strict=True)), strict=True))


@pytest.mark.parametrize(
    "kind", ["creep", "circle", "tight circle", "wander", "bouts", "darts", "to and fro", "square"]
)
@pytest.mark.parametrize("faults", [{"jitter": 0}, {"gaps": 0.05, "wild": 0.02}, {"drift": 2}])
def test_distance_is_within_three_percent_of_the_truth(kind, faults):
    centres = walk(kind)
    [totals] = motion(track(tracked(centres, **faults)))["individuals"]
    assert totals["distance"] == pytest.approx(length(centres), rel=0.03)
    assert totals["seconds"] == pytest.approx(60, abs=0.2)
    assert totals["mean_speed"] == pytest.approx(totals["distance"] / totals["seconds"])


@pytest.mark.parametrize("faults", [{"jitter": 2}, {"gaps": 0.05, "wild": 0.02}, {"drift": 2}])
def test_a_resting_animal_goes_almost_nowhere(faults):
    [totals] = motion(track(tracked(walk("rest"), **faults)))["individuals"]
    assert totals["distance"] < 5  # pixels in a minute; its raw centroid goes hundreds
    assert totals["seconds_moving"] < 1


def test_times_in_a_zone_are_within_a_frame_an_entry():
    centres = walk("circle")
    inside = (centres.real >= 260) & (centres.real <= 330)
    entries = np.flatnonzero(inside & np.diff(inside, prepend=False))
    findings = motion(track(tracked(centres, gaps=0.05, wild=0.02)), zones=[box(260, 330), box(0, 9, "far")])
    centre, far = findings["individuals"][0]["zones"].values()
    assert centre["entries"] == len(entries) == 14
    assert centre["seconds"] == pytest.approx(inside.sum() / FPS, abs=len(entries) / FPS)
    assert centre["latency"] == pytest.approx(entries[0] / FPS, abs=1.01 / FPS)
    assert (far["seconds"], far["entries"], far["latency"]) == (0, 0, None)
    assert f"{centre['percent']:.1f}% in centre" in findings.headline


def test_an_animal_that_sits_on_the_edge_of_a_zone_enters_it_once():
    centres = 300j + np.concatenate([np.linspace(200, 330, 60), np.linspace(330, 300, 30), np.full(900, 300)])
    [totals] = motion(track(tracked(centres, drift=2)), zones=[box(300, 400)])["individuals"]
    assert totals["zones"]["centre"]["entries"] == 1


def test_the_depth_in_a_zone_that_is_not_convex():
    zone = Zone(image=VIDEO, name="L", corners=((0, 0), (0, 10), (4, 10), (4, 4), (10, 4), (10, 0)))
    points = np.array([(2, 8), (8, 1), (7, 7), (-3, -4), (4, -1), (np.nan, np.nan)])
    np.testing.assert_allclose(zone.depth(points), [2, 1, -3, -5, -1, np.nan])
    np.testing.assert_allclose(
        zone.model_copy(update={"corners": zone.corners[::-1]}).depth(points), zone.depth(points)
    )


def test_unlikely_points_are_dropped_short_gaps_filled_and_long_ones_left_out():
    points = (100 + 100j + 2.0 * np.arange(300))[:, None] + BODY
    likelihood = np.ones(points.shape)
    points[50:70] += 300
    likelihood[50:70] = 0.2
    points[150:210] = np.nan
    findings = motion(track(points, likelihood=likelihood))
    [totals] = findings["individuals"]
    assert (totals["unlikely_points"], totals["seconds_filled"]) == (100, pytest.approx(20 / FPS))
    assert (totals["seconds"], totals["seconds_unknown"]) == pytest.approx((8, 2))
    assert totals["distance"] == pytest.approx(2 * 238)
    rows = columns(findings)
    assert (len(rows["x"]), rows["x"][60], rows["filled"][60]) == (300, pytest.approx(220), 1)
    assert np.isnan([rows[name][180] for name in ("x", "y", "speed", "heading")]).all()
    assert "8.3% were dropped as unlikely" in findings.notes[0]
    assert (
        motion(track(points, likelihood=likelihood), least_likelihood=0)["individuals"][0]["distance"] > 1000
    )


def test_a_persons_frames_outside_the_tracked_range_are_no_part_of_it():
    whole = track(tracked(walk("circle", 900)))
    [totals] = motion(whole.take(np.r_[20, 300:600, 850]))["individuals"]
    assert (totals["seconds"], totals["seconds_unknown"]) == pytest.approx((10, 0))


def test_the_centroid_does_not_leap_when_a_landmark_hides():
    centres = walk("circle", 600)
    points = tracked(centres, jitter=0)
    points[np.arange(600) % 100 > 40, 0] = np.nan
    rows = columns(motion(track(points)))
    assert np.abs(rows["x"] + 1j * rows["y"] - centres).max() < 0.2


def test_results_are_in_the_scales_units_with_each_measurement_as_a_series():
    points = (100 + 100j + 2j * np.arange(60))[:, None] + BODY
    scheme = SCHEME.with_measurement(Measurement(name="speed", kind="distance", landmarks=("snout", "tail")))
    images = set_of(track(points, scale=0.5, unit="mm", aspect=2.0), scheme=scheme)
    findings = workbench.analyse(images, "motion", fps=10, landmark="snout")
    rows = columns(findings)
    last = {name: values[-1] for name, values in rows.items()}
    assert (last["unit"], last["frame"]) == ("mm", 59)
    numbers = [last[name] for name in ("time", "x", "y", "speed", "heading", "distance", "measurement_speed")]
    assert numbers == pytest.approx([5.9, 57.5, 218, 20, 90, 118, 16])
    assert findings.tables["frames"].rows[-1] == list(findings.tables["frames"].rows)[-1]
    assert list(findings.figures) == ["path", "occupancy", "speed", "measurements"]


def test_a_video_whose_rate_varies_gives_its_own_time(tmp_path):
    av = pytest.importorskip("av")
    ticks = np.cumsum([0, *[20] * 30, *[100] * 29])  # milliseconds
    with av.open(str(tmp_path / "day1.mkv"), "w") as file:
        stream = file.add_stream("ffv1", width=64, height=48)
        stream.codec_context.time_base = Fraction(1, 1000)
        for tick in ticks.tolist():
            frame = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))
            frame.pts, frame.time_base = tick, Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    points = (10 * ticks / 1000)[:, None] + BODY
    findings = workbench.analyse(set_of(track(points, "day1.mkv"), root=tmp_path), "motion")
    np.testing.assert_allclose(columns(findings)["speed"], 10, rtol=1e-3)
    assert findings["individuals"][0]["seconds"] == pytest.approx(3.6)
    assert rendered(findings.figures["path"], "png")


def test_many_videos_give_one_summary_with_their_labels():
    points = tracked(walk("circle", 300))
    findings = motion(
        track(points, "a.mp4", "1", labels={"drug": "yes"}, scale=0.1, unit="cm"),
        track(points, "a.mp4", "2", labels={"drug": "no"}, scale=0.1, unit="cm"),
        track(points, "b.mp4", scale=2.0, unit="mm"),
        track(points, "c.mp4"),
        zones=[box(260, 330, video="a.mp4")],
    )
    table = findings.tables["summary"]
    rows = [dict(zip(table.header, row, strict=True)) for row in table.rows]
    assert [(row["image"], row["drug"], row["unit"]) for row in rows[:3]] == [
        ("a.mp4", "yes", "cm"),
        ("a.mp4", "no", "cm"),
        ("b.mp4", "", "cm"),
    ]
    assert [row["distance"] for row in rows] == pytest.approx(
        [59.8, 59.8, 119.6, np.nan], rel=0.01, nan_ok=True
    )
    assert [row["centre_entries"] for row in rows] == pytest.approx([2, 2, np.nan, np.nan], nan_ok=True)
    assert any("no scale in cm: c.mp4" in note for note in findings.notes)
    assert all(rendered(chart, "svg") for chart in findings.figures.values())


def test_deeplabcut_tracks_are_analysed_by_the_command_with_a_projects_zones(tmp_path, run):
    centres = walk("circle", 300)
    points = tracked(centres)
    points[100:105] = 7 + 7j
    with (tmp_path / "day2DLC_resnet50.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["scorer", *["DLC_resnet50"] * 15])
        writer.writerow(["bodyparts", *np.repeat(SCHEME.names, 3)])
        writer.writerow(["coords", *["x", "y", "likelihood"] * 5])
        for frame, own in enumerate(points):
            writer.writerow(
                [frame, *(cell for z in own for cell in (z.real, z.imag, 0.2 if z == 7 + 7j else 0.99))]
            )
    arena = tmp_path / "arena"
    arena.mkdir()
    with closing(Project.create(arena / FILE_NAME, set_of(track(points), zones=[box(260, 330)], root=arena))):
        pass
    options = ["--set", "fps=30", "--set", f"zones={arena}", "-o", tmp_path / "frames.csv", "--json"]
    [totals] = json.loads(run("analyse", tmp_path / "day2DLC_resnet50.csv", "motion", *options)[1])[
        "individuals"
    ]
    assert totals["distance"] == pytest.approx(length(centres), rel=0.01)
    assert (totals["unlikely_points"], totals["zones"]["centre"]["entries"]) == (25, 2)
    assert len((tmp_path / "frames.csv").read_text().splitlines()) == 301


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        (slice(None), {}, "With the option 'fps', the video is not needed"),
        (slice(None), {"fps": 30, "landmark": "paw"}, "no landmark 'paw'"),
        (slice(None), {"fps": 30, "video": "night"}, "No video"),
        (slice(None, None, 20), {"fps": 30}, "Track the video first"),
    ],
)
def test_what_cannot_be_measured_is_refused_with_the_cause(frames, options, message):
    images = set_of(track(tracked(walk("circle", 100))).take(frames))
    with pytest.raises(WorkbenchError, match=message):
        workbench.analyse(images, "motion", **options)


@pytest.mark.parametrize("count", [1, 2, 15, 16, 60])
def test_a_running_median_is_right_however_short_the_track(count):
    values = np.random.default_rng(0).random(count)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, 15, mode="reflect"), 31)
    assert np.array_equal(running_median(values, 31), np.median(windows, axis=1))
