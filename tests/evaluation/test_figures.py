"""What Explore and Compare draw."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import workbench
from workbench.appearance.modes import families
from workbench.evaluation.figures import models


def test_a_mode_that_leaves_the_frame_is_drawn_whole(spots):
    model = workbench.train(spots, workbench.Recipe.preset("paper"))
    modes = families(model.appearance.whole)["shape"]
    modes = replace(modes, shape=20 * modes.shape)  # as wide as a limb's swing
    picture, points = model.appearance.synthesise(*modes.parameters(np.array([3])))
    assert picture.shape[:2] != model.appearance.whole.frame.mask.shape
    assert ((points > 0) & (points < np.subtract(picture.shape[:2], 1))).all()
    assert model.appearance.whole.shape.project(points)[0] == pytest.approx(3 * modes.shape[0, 0])

    models.mode_extremes(figure := Figure(), model, modes)
    opacities = np.array([axes.images[0].get_array()[..., 3] for axes in figure.axes])
    assert opacities.any(axis=(1, 2)).all()
    assert not opacities[:, [0, -1]].any()
    assert not opacities[:, :, [0, -1]].any()
