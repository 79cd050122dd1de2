"""Signed measurements, their error bars, their agreement between passes, and their use in formulas."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tests.morphometrics.shapes import OUTLINE, changed, sample, varied
from workbench import WorkbenchError, analyse
from workbench.api import Example, Key, Measurement, Scheme, State, values_of
from workbench.morphometrics.measurements import errors_of, measure
from workbench_builtins.analyses.agreement import MeasurementAgreement

# A skull that faces right, as (row, column): the sella, the nasion, and a point on each jaw.
JAW = np.array([[100, 100], [100, 300], [250, 280], [350, 290]], float)
SCHEME = Scheme(
    names=tuple("SNAB"),
    measurements=(
        Measurement(name="SNA", kind="angle", landmarks=tuple("SNA")),
        Measurement(name="SNB", kind="angle", landmarks=tuple("SNB")),
        Measurement(name="ANB", kind="angle", landmarks=tuple("ANB"), signed=True),
        Measurement(name="SNA less SNB", kind="difference", parts=("SNA", "SNB")),
        Measurement(name="lines", kind="angle", landmarks=tuple("NANB"), signed=True),
        Measurement(name="depth", kind="offset", landmarks=tuple("SNA"), signed=True),
        Measurement(name="height", kind="offset", landmarks=tuple("NSA"), signed=True),
        Measurement(name="gap", kind="offset", landmarks=tuple("NSA")),
        Measurement(name="span", kind="distance", landmarks=tuple("SN")),
    ),
)
ANB = np.degrees(np.arctan(10 / 250) - np.arctan(20 / 150))  # from A to B is anticlockwise on the image
VALUES = {"ANB": ANB, "SNA less SNB": ANB, "lines": ANB, "depth": 75, "height": -75, "gap": 75, "span": 100}


def jaws(shapes, **labels):
    return replace(sample(shapes, **labels), scheme=SCHEME)


@pytest.mark.parametrize(
    "example",
    [
        Example.placed(Key("a"), JAW, scale=0.5, unit="mm"),
        Example.placed(Key("a"), JAW * (1, -1), scale=0.5, unit="mm", mirrored=True),
        Example.placed(Key("a"), JAW / (2, 1), scale=0.5, unit="mm", aspect=2),
    ],
)
def test_signs(example):
    measured = measure(SCHEME, example)
    assert {name: measured[name].value for name in VALUES} == pytest.approx(VALUES)
    assert (str(measured["ANB"]), str(measured["height"])) == ("-5.304°", "-75 mm")
    row = analyse(jaws(JAW[None]).subset([example]), "measure")["rows"][0]
    assert {name: row[name] for name in VALUES} == pytest.approx(VALUES)


def test_an_unmarked_mirror_image_is_pointed_out():
    images = changed(
        jaws(varied(6, outline=JAW)), {4: lambda each: replace(each, points=each.points * (1, -1))}
    )
    [note] = analyse(images, "measure").notes
    assert "opposite sign" in note
    assert note.endswith(": s4.png.")


def test_many_shapes_at_once():
    values = values_of(SCHEME, np.broadcast_to(JAW, (5, 2, 4, 2)), 0.5, [False, True])
    assert values["ANB"] == pytest.approx(np.tile([ANB, -ANB], (5, 1)))


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"kind": "difference", "parts": ("SNA", "span")}, "in one unit"),
        ({"kind": "distance", "landmarks": ("S", "N"), "signed": True}, "cannot have a sign"),
        ({"kind": "offset", "landmarks": ("S", "N")}, "three landmarks"),
    ],
)
def test_what_cannot_be_measured(parts, cause):
    with pytest.raises(WorkbenchError, match=cause):
        SCHEME.with_measurement(Measurement(name="new", **parts))


def proposed(points, **details):
    return Example(Key("a"), points, [State.PLACED, State.PLACED, State.PROPOSED, State.PROPOSED], **details)


def test_an_unlikely_point_is_not_measured_from():
    example = proposed(JAW, likelihood=(1, 1, 0.9, 0.2))
    assert [name for name, each in measure(SCHEME, example).items() if np.isnan(each.value)] == [
        "SNB", "ANB", "SNA less SNB", "lines",
    ]  # fmt: skip
    findings = analyse(jaws(JAW[None]).subset([example]), "measure", proposals=True)
    assert (findings["rows"][0]["ANB"], findings["rows"][0]["depth"]) == (None, 150)
    assert "probably hidden" in findings.notes[0]


def test_error_bars_hold_the_truth_nine_times_in_ten():
    radii = np.array([0, 0, 3.0, 6.0])
    noise = (
        np.random.default_rng(0).normal(size=(2000, 4, 2)) * radii[:, None] / np.sqrt(stats.chi2(2).ppf(0.9))
    )
    examples = [proposed(points, radius90=tuple(radii)) for points in JAW + noise]
    errors = errors_of(SCHEME, examples, 0.5)
    values = values_of(SCHEME, JAW + noise, 0.5)
    for name in ("ANB", "SNA less SNB", "depth"):
        assert np.mean(abs(values[name] - VALUES[name]) < errors[name]) == pytest.approx(0.9, abs=0.02)
    assert not errors["span"].any()  # a person placed both of its points
    assert (
        str(measure(SCHEME, proposed(JAW, radius90=tuple(radii), scale=0.5, unit="mm"), True)["depth"])
        == "75 ± 1.1 mm"
    )
    row = analyse(jaws(JAW[None]).subset(examples[:1]), "measure", proposals=True)["rows"][0]
    assert row["depth_error90"] == pytest.approx(2 * errors["depth"][0])


def test_a_measurement_in_a_formula():
    shapes = varied(20, spread=3, outline=JAW)
    images = changed(
        jaws(shapes, sex="fm" * 10), {0: lambda each: each.with_points(3, np.nan, State.MISSING)}
    )
    values = values_of(SCHEME, shapes)
    by_sex = analyse(images, "anova", formula="ANB ~ sex")
    assert by_sex["specimens"]["reasons"] == {"with no ANB": 1}
    assert by_sex["terms"][0]["f"] == pytest.approx(
        stats.f_oneway(values["ANB"][2::2], values["ANB"][1::2]).statistic
    )
    on_span = analyse(images, "anova", formula="depth ~ log(span)")["terms"][0]
    assert on_span["r2"] == pytest.approx(
        stats.pearsonr(values["depth"], np.log(values["span"])).statistic ** 2
    )
    assert analyse(images, "anova", formula="`SNA less SNB`")["terms"][0]["p"] == 0.001


def test_each_measurement_s_agreement():
    shapes = varied(40, spread=4, outline=JAW)
    again = shapes + varied(40, seed=1)[:, :4] - OUTLINE[:4]
    again[:, 2] += (2, 0)
    findings = analyse(jaws(shapes), "repeatability", against=sample(again))
    depth = next(each for each in findings["measurements"] if each["measurement"] == "depth")
    differences = values_of(SCHEME, again)["depth"] - values_of(SCHEME, shapes)["depth"]
    assert (depth["unit"], depth["bias"]) == ("px", pytest.approx(differences.mean()))
    assert depth["limit_high"] - depth["limit_low"] == pytest.approx(2 * 1.96 * differences.std(ddof=1))
    assert depth["icc_low"] < depth["icc"] < depth["icc_high"] < 1
    assert "measurements" in findings.figures


def test_the_icc_and_its_interval():
    rng = np.random.default_rng(0)
    found = [MeasurementAgreement.of(*(rng.normal(0, 2, 30) + rng.normal(size=(2, 30)))) for _ in range(600)]
    assert np.median([each.icc for each in found]) == pytest.approx(0.8, abs=0.01)
    assert np.mean([each.icc_low < 0.8 < each.icc_high for each in found]) == pytest.approx(0.95, abs=0.025)
    values = rng.normal(size=500)
    # A bias counts against it.
    assert MeasurementAgreement.of(values, values + 1).icc == pytest.approx(2 / 3, abs=0.03)
