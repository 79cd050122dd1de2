import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from workbench.annotating.curves.following import Follow, followed
from workbench.geometry.polylines import resample

CENTRE = np.array([70.0, 80.0])
RADIUS = 40
FROM_CENTRE = np.linalg.norm(np.moveaxis(np.indices((140, 160)), 0, -1) - CENTRE, axis=-1)
PICTURES = {
    Follow.EDGE: FROM_CENTRE < RADIUS,
    Follow.DARK_LINE: np.abs(FROM_CENTRE - RADIUS) > 1.5,
    Follow.BRIGHT_LINE: np.abs(FROM_CENTRE - RADIUS) < 1.5,
}


def around(radii, degrees):
    angles = np.radians(degrees)
    return CENTRE + np.asarray(radii)[:, None] * np.column_stack([np.sin(angles), np.cos(angles)])


def errors(pixels, given, closed, follow):
    line = followed(pixels, resample(given, 100, closed, smooth=True), given, 5, closed, follow)
    return np.abs(np.linalg.norm(line - CENTRE, axis=1) - RADIUS)


@pytest.mark.parametrize("kind", PICTURES)
@pytest.mark.parametrize("closed", [False, True])
def test_rough_clicks_end_on_what_is_there(kind, closed):
    noise = np.random.default_rng(0).normal(0, 6, FROM_CENTRE.shape)
    pixels = (80 + 90 * gaussian_filter(PICTURES[kind].astype(float), 1) + noise).astype(np.uint8)
    given = around([40, 43, 37, 43, 40], [0, 70, 140, 215, 290])
    assert errors(pixels, given, closed, Follow.NOTHING).mean() > 1
    for follow in (kind, Follow.ANY):
        assert errors(np.dstack([pixels] * 3), given, closed, follow).mean() < 0.5


def test_a_blank_image_leaves_the_hand_alone():
    given = around([40, 43, 40], [0, 40, 80])
    guide = resample(given, 30, smooth=True)
    assert np.allclose(followed(np.full((140, 160), 9.0), guide, given, 5, False, Follow.ANY), guide)
