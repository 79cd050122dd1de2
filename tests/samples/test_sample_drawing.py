import numpy as np
import pytest
from scipy import ndimage
from skimage.io import imread

import workbench_samples as samples
from workbench_samples.drawing import faces, heart, leaves, people
from workbench_samples.drawing.canvas import Painting, ellipse


def brightness(name, image, points):
    grey = np.atleast_3d(imread(samples.folder(name) / image)).mean(axis=2)
    return ndimage.map_coordinates(grey, points.T, order=1)


@pytest.mark.parametrize(("name", "drawing"), [("leaves", leaves), ("faces", faces), ("heart", heart)])
def test_a_redrawn_image_matches_the_shipped_one(name, drawing):
    drawn = next(drawing.samples())
    shipped = imread(samples.folder(name) / drawn.name)
    assert np.abs(shipped.astype(float) - drawn.pixels).mean() < 4  # what JPEG loses
    np.testing.assert_allclose(drawn.points, samples.truth(name)[drawn.name], atol=0.006)


def test_pixel_centres_are_on_whole_numbers():
    disc = Painting(np.zeros((40, 40, 1))).mask(ellipse(20.3 + 12.6j, 7.2))
    np.testing.assert_allclose(ndimage.center_of_mass(disc), (12.6, 20.3), atol=0.06)


@pytest.mark.parametrize(
    ("name", "scheme", "feature", "sign"),
    [("leaves", leaves.SCHEME, "fork", 1), ("faces", people.SCHEME, "brow middle", -1)],
)
def test_landmarks_lie_on_pale_veins_and_dark_brows(name, scheme, feature, sign):
    chosen = [feature in landmark for landmark in scheme.names]
    for image, points in list(samples.truth(name).items())[::7]:
        on = brightness(name, image, points[chosen]).mean()
        for step in ((5, 0), (-5, 0)):
            assert sign * (on - brightness(name, image, points[chosen] + step).mean()) > 10


def test_the_inner_wall_parts_bright_blood_from_dark_muscle():
    for image, points in list(samples.truth("heart").items())[::5]:
        inner, outer = np.split(points, 2)
        across = (outer - inner) / 3
        blood, wall, muscle = (np.median(brightness("heart", image, inner + n * across)) for n in (-1, 0, 1))
        assert blood - 20 > wall > muscle + 20


def test_each_seed_is_another_patient():
    first, second = (heart.draw(patient).points for patient in (0, 1))
    thickness = [np.linalg.norm(np.subtract(*np.split(points, 2)), axis=1) for points in (first, second)]
    assert np.abs(thickness[0] - thickness[1]).mean() > 0.5
