"""Errors in the unit of the images' scale, and the share of points within a distance."""

import json
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

from workbench import WorkbenchError
from workbench.evaluation.comparison import comparison_table
from workbench.evaluation.distances import parse_distances
from workbench.evaluation.figures import errors
from workbench.evaluation.results import Evaluation


@pytest.fixture
def two(result):
    """Two images, on each of which half of the points are 3 px off and the others 5 px."""
    offsets = np.array([(3, 0), (0, 5)] * 4)
    return replace(
        result, outcomes=[replace(each, points=each.truth + offsets) for each in result.outcomes[:2]]
    )


def table(evaluation, within=""):
    header, [row] = comparison_table([evaluation], within)
    return dict(zip(header, row, strict=True))


def test_scales_in_two_units_are_reported_in_one(spots, two):
    scales = [replace(spots[0], scale=0.5, unit="mm"), replace(spots[1], scale=0.025, unit="cm")]
    scaled = Evaluation.from_bytes(two.with_scales(spots.subset(scales)).to_bytes())
    figures = scaled.summary(within="1.3, 0.16 cm")
    assert (figures["unit"], figures["scaled_images"]) == ("mm", 2)
    assert (figures["point_error_mean"], figures["point_error_mean_in_unit"]) == pytest.approx((4, 1.5))
    assert [each["share"] for each in figures["within"]] == [1, 0.75]
    cells = table(scaled, "1.3; 4 px; 1300 µm; 1.3")
    assert cells["Mean (mm)"] == "1.50"
    assert [cells[f"Within {each} (%)"] for each in ("1.3 px", "4 px", "1300 µm", "1.3 mm")] == [
        "0.0",
        "50.0",
        "50.0",
        "50.0",
    ]
    [line] = errors.cumulative(figure := Figure(), [scaled])
    assert line.get_xdata() == pytest.approx([1, 2])
    assert "(mm)" in figure.axes[0].get_xlabel()


def test_pixels_never_mix_with_real_lengths(spots, two):
    partly = two.with_scales(spots.subset([replace(spots[0], scale=0.5, aspect=2.0, unit="mm"), spots[1]]))
    cells = table(partly, "2.6 mm")
    assert (cells["Mean (px)"], cells["Mean (mm, 1 with a scale)"]) == ("4.00", "2.75")
    assert cells["Within 2.6 mm (%)"] == "50.0"
    assert table(two, "4")["Within 4 px (%)"] == "50.0"
    with pytest.raises(WorkbenchError, match="no scale"):
        two.summary(within="2 mm")
    with pytest.raises(WorkbenchError, match="cannot be converted"):
        partly.summary(within="2 cubits")


@pytest.mark.parametrize("text", ["2,5 mm", "-2", "0", "mm", "2 4", "nan", "1e400"])
def test_what_is_not_plainly_a_distance_is_refused(text):
    with pytest.raises(WorkbenchError, match=r"ambiguous|not a distance"):
        parse_distances(text)


def test_the_command_takes_a_test_set_and_a_distance(run, spot_folder):
    header, *rows = (spot_folder / "landmarks.csv").read_text().splitlines()
    (spot_folder / "old.csv").write_text("\n".join([header, *rows[:24]]))
    (spot_folder / "new.csv").write_text(
        "\n".join([f"{header},scale,unit", *(f"{row},0.1,mm" for row in rows[24:])])
    )
    words = ("evaluate", spot_folder / "old.csv", "--preset", "paper", "--json", "--within", "2mm")
    assert "no scale" in run(*words)[2]
    figures = json.loads(run(*words, "--test", spot_folder / "new.csv")[1])
    assert figures["images"] == 2
    assert figures["point_error_mean_in_unit"] == pytest.approx(figures["point_error_mean"] / 10)
    assert figures["within"] == [{"distance": 2, "unit": "mm", "share": 1}]
