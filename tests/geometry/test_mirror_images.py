"""The one rule for telling a mirror image, on wide shapes, slender ones and worms."""

import numpy as np
import pytest

from tests.morphometrics.shapes import posed, sample, varied
from workbench import analyse
from workbench.geometry.mirror_images import find_mirrored_shapes

ALONG = np.linspace(-1, 1, 7)


def bent(bends, half_width=0.0, noise=0.003):
    """Rows of points with these bends; or, with a width, the outlines around them."""
    along = np.concatenate([ALONG, ALONG[-2::-1]]) if half_width else ALONG
    edges = half_width * (1 - along) * np.where(np.arange(len(along)) < len(ALONG), 1, -1)
    shapes = np.array([np.column_stack([bend * along**2 + edges, along]) for bend in bends])
    return 100 * (shapes + np.random.default_rng(0).normal(0, noise, shapes.shape))


@pytest.mark.parametrize(
    "shapes",
    [
        varied(24),
        bent(np.random.default_rng(1).normal(0, 0.1, 24), half_width=0.015),
        bent(np.random.default_rng(1).normal(0.06, 0.008, 24)),
    ],
    ids=["wide", "slender outlines that bend either way", "ribs that all bend one way"],
)
def test_mirror_images_are_found(shapes):
    mirrored = np.arange(24) % 3 == 1
    mixed = posed(np.where(mirrored[:, None, None], shapes * (1, -1), shapes))
    mixed[5, 2] = np.nan
    assert find_mirrored_shapes(mixed).tolist() == mirrored.tolist()
    assert not find_mirrored_shapes(posed(shapes)).any()


@pytest.mark.parametrize("count", [8, 20, 60])
def test_worms_are_not_mirror_images(count):
    for seed in range(5):
        assert not find_mirrored_shapes(posed(bent(np.random.default_rng(seed).normal(0, 0.1, count)))).any()


def test_an_analysis_reflects_nothing_without_a_gap_between_the_hands():
    findings = analyse(sample(posed(bent(np.linspace(-0.8, 1, 30)))), "procrustes")
    assert not any(row[6] for row in findings.tables["sizes"].rows)
    assert "may be mirror images" in findings.notes[0]
