"""Run with `pytest -s tests/benchmarks/test_statistics_speed.py`."""

import time

import numpy as np
import pytest

import workbench
from tests.morphometrics.shapes import posed, sample, two_groups, varied

SPECIMENS = 1000
POINTS = 100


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


def timed(title, images, name, **options):
    began = time.perf_counter()
    processor = time.process_time()
    findings = workbench.analyse(images, name, **options)
    print(f"\n{title}: {time.perf_counter() - began:.2f} s ({time.process_time() - processor:.2f} s of CPU)")
    assert findings.census.used == SPECIMENS


@pytest.mark.parametrize("formula", ["sex * site", "log(size) + sex * site", "species * log(size)"])
def test_anova(large, formula):
    timed(
        f"ANOVA of {formula}, 1,000 permutations (target 2 s)",
        large,
        "anova",
        formula=formula,
        permutations=1000,
    )


def test_the_other_analyses(large, tmp_path):
    (sliders := tmp_path / "sliders.csv").write_text(
        "\n".join(f"{i},{i + 1},{i + 2}" for i in range(1, POINTS - 1))
    )
    timed("PCA", large, "pca")
    timed("PCA with 98 points sliding", large, "pca", sliders=sliders)
    timed("four groups", large, "groups", label="site")
    timed("repeatability", large, "repeatability", against=large)
