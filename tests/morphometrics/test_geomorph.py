"""Agreement with geomorph 4.0.8, on its example sets. They are not in the project."""

import csv

import numpy as np
import pytest

import workbench
from workbench.morphometrics.superimposition import preshapes, turned_to


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "morphometrics"


def assert_shapes_agree(findings, path, within):
    ours = np.array([example.points for example in findings.annotations])
    with path.open(newline="") as file:
        theirs = np.array([[row["y"], row["x"]] for row in csv.DictReader(file)], float).reshape(ours.shape)
    assert (
        np.linalg.norm(turned_to(preshapes(ours), preshapes(theirs)) - preshapes(theirs), axis=(1, 2)).max()
        < within
    )


def test_sizes_and_shapes(folder):
    findings = workbench.analyse(folder / "plethodon.csv", "procrustes")
    assert findings["sizes"][:3] == pytest.approx([15.226920, 14.718881, 14.009548], rel=1e-6)
    assert_shapes_agree(findings, folder / "plethodon_aligned.csv", 1e-5)


def test_principal_components(folder):
    shares = workbench.analyse(folder / "plethodon.csv", "pca")["variance_shares"]
    assert shares[:4] == pytest.approx([0.36743, 0.31023, 0.08201, 0.04512], abs=1e-5)


def test_anova(folder):
    terms = workbench.analyse(folder / "plethodon.csv", "anova", formula="species * site")["terms"]
    assert [(each["term"], each["df"]) for each in terms] == [
        ("species", 1),
        ("site", 1),
        ("species:site", 1),
        ("residual", 36),
    ]
    assert [each["ss"] for each in terms] == pytest.approx(
        [0.0292578, 0.0643748, 0.0308850, 0.0724220], rel=1e-5
    )
    assert [each["f"] for each in terms[:3]] == pytest.approx([14.5437, 31.9998, 15.3525], rel=1e-5)
    assert [each["p"] for each in terms] == [0.001, 0.001, 0.001, None]


def test_allometry(folder):
    term = workbench.analyse(folder / "plethodon.csv", "anova")["terms"][0]
    assert (term["ss"], term["f"]) == pytest.approx((0.008894, 1.7973), rel=1e-4)
    assert term["p"] == pytest.approx(0.122, abs=0.04)  # three standard errors of the difference


@pytest.mark.parametrize(
    ("slide", "shares"),
    [("bending", [0.48462, 0.25387, 0.08441, 0.07055]), ("procrustes", [0.38381, 0.20756, 0.12182, 0.09595])],
)
def test_sliding(folder, slide, shares):
    options = {"slide": slide, "sliders": folder / "hummingbirds_sliders.csv"}
    findings = workbench.analyse(folder / "hummingbirds.csv", "pca", **options)
    assert findings["variance_shares"][:4] == pytest.approx(shares, abs=0.02)
    aligned = workbench.analyse(folder / "hummingbirds.csv", "procrustes", **options)
    assert_shapes_agree(aligned, folder / f"hummingbirds_slid_{slide}.csv", 0.02)
