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
    options = {"slide": slide, "recentre": False, "sliders": folder / "hummingbirds_sliders.csv"}
    findings = workbench.analyse(folder / "hummingbirds.csv", "pca", **options)
    assert findings["variance_shares"][:4] == pytest.approx(shares, abs=0.02)
    aligned = workbench.analyse(folder / "hummingbirds.csv", "procrustes", **options)
    assert_shapes_agree(aligned, folder / f"hummingbirds_slid_{slide}.csv", 0.02)


def test_the_effect_size(folder):
    """It varies with the permutations, so the mean of several runs is compared."""
    options = {"formula": "species * site", "permutations": 99}
    runs = [workbench.analyse(folder / "plethodon.csv", "anova", seed=seed, **options) for seed in range(8)]
    assert np.mean([each["terms"][0]["z"] for each in runs]) == pytest.approx(4.0, abs=0.5)


@pytest.mark.parametrize(
    ("name", "options", "df", "ss", "f"),
    [
        (
            "mosquito",
            {"side": "side"},
            [9, 1, 9, 20],
            [0.104888, 0.003221, 0.038990, 0.083259],
            [2.6901, 0.7435, 1.0407],
        ),
        (
            "lizards",
            {},
            [48, 1, 48, 98],
            [0.236788, 0.009432, 0.032119, 0.006283],
            [7.3721, 14.0951, 10.4367],
        ),
    ],
)
def test_symmetry(folder, name, options, df, ss, f):
    terms = workbench.analyse(folder / f"{name}.csv", "symmetry", individual="individual", **options)["terms"]
    assert [each["df"] for each in terms] == df
    assert [each["ss"] for each in terms] == pytest.approx(ss, rel=3e-4)
    assert [each["f"] for each in terms[:3]] == pytest.approx(f, rel=3e-4)


def test_partial_least_squares(folder):
    findings = workbench.analyse(folder / "feeders.csv", "pls", covariates=folder / "feeders_food.csv")
    assert (findings["r"], findings["p"]) == (pytest.approx(0.7590776, rel=1e-4), 0.001)


def test_modularity_and_integration(folder):
    findings = workbench.analyse(folder / "plethodon.csv", "modularity", modules="1-5;6-12")
    assert (findings["cr"], findings["r_pls"]) == pytest.approx((1.187625, 0.9108698), rel=1e-4)
    assert (findings["p"], findings["p_pls"]) == (pytest.approx(0.71, abs=0.06), 0.001)


def test_disparity(folder):
    groups = workbench.analyse(folder / "plethodon.csv", "groups", label="species")["disparity"]
    assert [each["about_grand_mean"] for each in groups] == pytest.approx(
        [0.004881257, 0.004965730], rel=1e-5
    )


def test_phylogenetic_signal(folder):
    options = {"tree": folder / "species.nwk", "label": "species"}
    signal = workbench.analyse(folder / "species.csv", "phylogeny", **options)
    assert (signal["k"], signal["p"]) == (pytest.approx(0.9572991, rel=3e-4), pytest.approx(0.008, abs=0.012))


@pytest.mark.parametrize(
    "name", ["plethodon_aligned", "hummingbirds_slid_bending", "hummingbirds_slid_procrustes", "species"]
)
def test_its_aligned_shapes_have_no_size(folder, name):
    with pytest.raises(workbench.WorkbenchError, match="superimposed already"):
        workbench.analyse(folder / f"{name}.csv", "anova")
