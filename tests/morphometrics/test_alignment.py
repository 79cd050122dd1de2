"""Which specimens are used, and the shapes and sizes that they get."""

from dataclasses import replace

import numpy as np
import pytest

from tests.morphometrics.shapes import OUTLINE, changed, posed, sample, varied
from workbench import WorkbenchError, analyse
from workbench.api import Contour, Example, Scheme, State
from workbench.morphometrics.sliding import read_sliders
from workbench.morphometrics.splines import with_gaps_estimated


def distances(images, **options):
    return np.array(analyse(images, "procrustes", **options)["distances"])


def test_pose_makes_no_difference():
    shapes = varied(10)
    assert distances(sample(posed(shapes))) == pytest.approx(distances(sample(shapes)))


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("which", [[0], [1, 3, 5, 7, 9]])
def test_mirror_images_are_reflected(marked, which):
    images = sample(posed(varied(10)))
    mixed = changed(
        images,
        dict.fromkeys(which, lambda each: replace(each, points=each.points * (1, -1), mirrored=marked)),
    )
    assert distances(mixed) == pytest.approx(distances(images))
    assert f"s{which[0]}.png" in analyse(mixed, "procrustes").notes[0]
    assert (distances(mixed, reflect="marked").max() > 0.2) != marked


def test_worms_that_bend_either_way_are_not_mirror_images():
    along = np.linspace(-1, 1, 9)
    worms = np.array(
        [np.column_stack([bend * along**2, along]) for bend in np.random.default_rng(0).normal(0, 0.2, 40)]
    )
    assert not analyse(sample(100 * worms), "procrustes").notes


def test_a_missing_point_follows_an_affine_change():
    stretches = np.random.default_rng(0).normal(np.eye(2), 0.03, (40, 2, 2))
    shapes = posed(OUTLINE @ stretches)
    gapped = shapes.copy()
    gapped[range(40), np.arange(40) % 8] = np.nan  # no specimen is complete
    assert abs(with_gaps_estimated(gapped) - shapes).max() < 1.0  # of a length of 100 to 200


def test_missing_points_are_noted_or_omitted():
    shapes = varied(8)
    shapes[2, 3] = shapes[4, :5] = np.nan
    findings = analyse(sample(shapes), "procrustes")
    assert "1 missing point(s)" in findings.notes[0]
    assert findings["specimens"]["reasons"] == {"with too many missing points": 1}
    assert analyse(sample(shapes), "procrustes", missing="omit").census.used == 6


def test_a_landmark_that_none_has_is_left_out():
    shapes = varied(8)
    shapes[:, 0] = np.nan
    assert distances(sample(shapes)) == pytest.approx(distances(sample(shapes[:, 1:])))


def test_the_census_and_proposals():
    images = changed(
        sample(varied(8)),
        {
            0: lambda each: each.with_points(0, each.points[0], State.ACCEPTED),
            1: lambda each: each.with_points(0, each.points[0], State.PROPOSED),
            2: lambda each: each.with_points(0, np.nan, State.UNPLACED),
            3: lambda each: Example.blank(each.key, 8),
        },
    )
    assert str(analyse(images, "pca").census) == (
        "Specimens: 4 placed, 1 accepted, 3 left out (1 with unreviewed proposals, 1 unfinished, 1 not annotated)."
    )
    assert analyse(images, "pca", proposals=True).census.proposed == 1


def test_sizes_are_in_one_real_unit():
    images = sample(np.array([OUTLINE] * 5))
    size = analyse(images, "procrustes")["sizes"][0]
    scaled = changed(
        images,
        {
            0: lambda each: replace(each, scale=0.1, unit="mm"),
            1: lambda each: replace(each, scale=100, unit="µm"),
            2: lambda each: replace(each, points=each.points / (3, 1), aspect=3, scale=0.1, unit="mm"),
            3: lambda each: replace(each, scale=0.1, unit="furlong"),
        },
    )
    findings = analyse(scaled, "procrustes")
    assert findings["sizes"][:3] == pytest.approx([size / 10] * 3)
    assert (findings["sizes"][3:], findings["unit"]) == ([None, None], "mm")
    assert max(findings["distances"]) < 1e-9
    assert "s3.png, s4.png" in findings.notes[0]


def test_only_a_formula_with_size_leaves_out_the_unscaled():
    images = sample(posed(varied(12)), kind="ab" * 6)
    images = changed(images, dict.fromkeys(range(9), lambda each: replace(each, scale=0.1, unit="mm")))
    assert analyse(images, "anova", formula="kind").census.used == 12
    findings = analyse(images, "anova", formula="kind + size")
    assert findings["specimens"]["reasons"] == {"with no scale in mm": 3}
    assert (
        findings["terms"]
        == analyse(images.subset(images.examples[:9]), "anova", formula="kind + size")["terms"]
    )


@pytest.mark.parametrize("slide", ["bending", "procrustes"])
def test_sliding_removes_spacing_along_a_curve(slide, tmp_path):
    angles = np.linspace(0, np.pi, 12) + np.pad(
        np.random.default_rng(0).normal(0, 0.03, (20, 10)), ((0, 0), (1, 1))
    )
    arcs = 50 * np.stack([np.sin(angles), np.cos(angles)], axis=2)
    images = sample(posed(np.concatenate([arcs, np.full((20, 1, 2), (-30, 5))], axis=1)))
    images = replace(
        images, scheme=Scheme(names=images.scheme.names, paths=(Contour(landmarks=images.scheme.names),))
    )
    (table := tmp_path / "sliders.csv").write_text("\n".join(f"{i},{i + 1},{i + 2}" for i in range(1, 11)))
    unslid = distances(images, slide="none", sliders=table).mean()
    assert distances(images, slide=slide).mean() == unslid  # a plain path is not a curve
    assert distances(images, slide=slide, sliders=table, recentre=False).mean() < 0.4 * unslid
    assert distances(images, slide=slide, sliders=table).mean() < 0.1 * unslid


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3\n2,3,4\n",
        '\ufeff"","before","slide","after"\r\n"1",1,2,3\r\n"2",2,3,4\r\n',
        '"before" "slide" "after"\n"1" 1 2 3\n"2" 2 3 4\n',
        "before;slide;after\n1;2;3\n2;3;4\n\n",
    ],
)
def test_slider_tables_as_they_are_saved(text, tmp_path):
    (path := tmp_path / "sliders.csv").write_text(text, encoding="utf-8")
    assert read_sliders(path, 5).tolist() == [[0, 1, 2], [1, 2, 3]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1,2", "count from 1"),
        ("1,2", "three whole"),
        ("1,2,2", "two other"),
        ("1,2,3\n1,2,4", "line 2"),
        ("", "no sliders"),
    ],
)
def test_bad_slider_tables(text, cause, tmp_path):
    (path := tmp_path / "sliders.csv").write_text(text)
    with pytest.raises(WorkbenchError, match=cause):
        read_sliders(path, 5)
