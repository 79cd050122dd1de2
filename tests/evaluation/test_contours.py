"""Point-to-curve error and Dice."""

from dataclasses import replace

import numpy as np
import pytest

import workbench
from workbench.data.measurement import Measurement
from workbench.data.scheme import Contour, Scheme
from workbench.evaluation.comparison import comparison_table
from workbench.evaluation.contours import contours_of, curve_distances
from workbench.evaluation.results import Evaluation
from workbench.morphometrics import curves

NAMES = Scheme.numbered(60).names
RING = Scheme(names=NAMES, paths=(Contour(landmarks=NAMES, closed=True, name="rim"),))


def circle(radius, turn=0.0):
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False) + turn
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


def scored(result, points):
    certainty = {"radius90": np.ones(60), "likelihood": np.ones(60), "hidden": np.zeros(60, bool)}
    outcome = replace(result.outcomes[0], truth=circle(20), points=points, size=40, **certainty)
    return replace(result, scheme=RING, outcomes=[outcome])


def test_sliding_round_an_outline_is_no_failure(result):
    figures = scored(result, circle(20, turn=np.pi / 3)).summary()
    assert figures["point_error_mean"] == pytest.approx(20)
    assert [figures[name] for name in ("curve_error_mean", "dice_mean", "failed_share")] == pytest.approx(
        [0, 1, 0], abs=1e-4
    )


def test_missing_an_outline_is_one(result):
    small = scored(result, circle(16))
    figures = Evaluation.from_bytes(small.to_bytes()).summary()
    assert figures["curve_error_mean"] == pytest.approx(4, abs=0.01)
    assert figures["outlines"] == [{"name": "rim", "dice_mean": pytest.approx(2 * 256 / 656, abs=0.001)}]
    assert figures["failed_share"] == 1
    header, [row] = comparison_table([small])
    assert dict(zip(header, row, strict=True))["To curve (px)"] == "4.00"
    assert scored(result, np.tile(circle(20)[:3], (20, 1))).summary()["failed_share"] == 1


def test_landmarks_do_not_slide_and_gaps_are_not_scored():
    scheme = Scheme.numbered(5).with_paths([Contour(landmarks=NAMES[:5], name="vein")])
    truth = np.array([(0, 0), (0, 10), (0, 20), (np.nan, np.nan), (0, 40)])
    points = np.array([(0, 3), (0, 14), (0, 20), (0, 30), (0, 44)], float)
    assert not contours_of(scheme)
    distances = curve_distances(curves.path_as_curve(scheme, 0), points, truth)
    assert distances == pytest.approx([3, 0, 0, np.nan, 4], nan_ok=True)
    assert not contours_of(RING.with_landmarks([*NAMES, "pupil"]))


def test_a_model_keeps_its_curves_and_measurements(spots, tmp_path):
    first, second, third = spots.scheme.names[:3]
    images = curves.add_curve(spots, "side", 3, first, second)
    scheme = images.scheme.with_measurement(Measurement(name="arc", kind="length", paths=("side",)))
    traced = [
        curves.with_trace(each, scheme, "side", each.points[scheme.indices([first, third, second])], True)
        for each in images
    ]
    images = replace(images, scheme=scheme, examples=tuple(traced))
    workbench.train(images.subset(traced[1:]), workbench.Recipe.preset("paper")).save(tmp_path / "m.aam")
    model = workbench.load_model(tmp_path / "m.aam")
    assert model.scheme == scheme
    fit = model.fit(images.pixels(images[0]))
    assert np.linalg.norm(fit.points - images[0].points, axis=1)[-3:].max() < 3
