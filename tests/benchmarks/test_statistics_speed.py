"""Run with `pytest -s tests/benchmarks/test_statistics_speed.py`."""

import time
from dataclasses import replace

import numpy as np
import pytest

import workbench
from tests.benchmarks.aims import TIMED, Measured, hold
from tests.morphometrics.shapes import posed, sample, two_groups, varied

SPECIMENS = 1000
POINTS = 100
AIM = 2  # CPU seconds for any analysis


@pytest.fixture(scope="module")
def large():
    angles = np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
    outline = np.column_stack([60 * np.sin(angles), 100 * np.cos(angles)])
    rng = np.random.default_rng(0)
    labels = {
        name: rng.choice(list("abcdefghijklmnopqrst"[:count]), SPECIMENS)
        for name, count in (("sex", 2), ("site", 4), ("species", 20))
    }
    began = time.perf_counter()
    workbench.analyse(two_groups(), "anova")
    print(f"\nthe first call, with its imports: {time.perf_counter() - began:.2f} s")
    return sample(posed(varied(SPECIMENS, spread=0.5, outline=outline)), **labels)


def timed(title, recorded, images, name, **options):
    began = time.process_time()
    findings = workbench.analyse(images, name, **options)
    seconds = time.process_time() - began
    assert findings.census.used == SPECIMENS
    return Measured(f"CPU seconds for {title}", seconds, AIM, recorded, TIMED)


@pytest.mark.parametrize(
    ("formula", "recorded"),
    [("sex * site", 0.4), ("log(size) + sex * site", 0.5), ("species * log(size)", 1.3)],
)
def test_anova(large, formula, recorded):
    hold(timed(f"an ANOVA of {formula}", recorded, large, "anova", formula=formula, permutations=1000))


def test_the_other_analyses(large, tmp_path):
    (sliders := tmp_path / "sliders.csv").write_text(
        "\n".join(f"{i},{i + 1},{i + 2}" for i in range(1, POINTS - 1))
    )
    hold(
        timed("PCA", 0.2, large, "pca"),
        timed("PCA with 98 points sliding", 1.3, large, "pca", sliders=sliders),
        timed("four groups", 0.35, large, "groups", label="site"),
        timed("repeatability", 0.3, large, "repeatability", against=large),
    )


def test_the_tests_of_hypotheses(large, tmp_path):
    wings = large.subset(
        replace(each, labels={**each.labels, "individual": str(index // 4), "side": "lr"[index % 2]})
        for index, each in enumerate(large)
    )
    tips = ",".join(f"s{index}:{1 + index % 7}" for index in range(SPECIMENS))
    (tree := tmp_path / "tree.nwk").write_text(f"({tips});")
    hold(
        timed("symmetry", 0.8, wings, "symmetry", side="side"),
        timed("partial least squares", 0.2, large, "pls", block="size"),
        timed("modularity", 1.6, large, "modularity", modules="1-50"),
        timed("phylogenetic signal", 3.4, large, "phylogeny", tree=tree),
    )
