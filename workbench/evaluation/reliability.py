"""Whether what a model says of its own fits is true: their status, radii and likelihoods."""

from collections.abc import Sequence

import numpy as np

from workbench.data.example import LIKELY
from workbench.evaluation.outcome import FAILURE_SHARE, Outcome, mean_of_known
from workbench.geometry.likelihood import NEAR
from workbench.geometry.pose import reflected
from workbench.geometry.procrustes import align, procrustes_mean
from workbench.model.fit import Status

_FEWEST_SHAPES = 5  # in a fold; the variance of fewer shapes is mostly chance


def status_figures(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """The shares of all fits that are called lost, that are far off, and whose status misleads either way."""
    errors = np.array([each.share for each in outcomes])
    called_ok = np.array([each.status is Status.OK for each in outcomes])
    return {
        "diverged_share": float(np.mean([each.status.lost for each in outcomes])),
        "far_off_share": np.mean(errors > NEAR),
        "far_off_yet_ok_share": np.mean((errors > NEAR) & called_ok),
        "false_alarm_share": np.mean((errors <= FAILURE_SHARE) & ~called_ok),
    }


def point_figures(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """The share of points within their radius, and the shares of good, wrong and hidden ones that are called likely.

    A figure is NaN if there is no point of its kind.
    """
    distances = np.array([each.distances for each in outcomes])
    errors = distances / np.array([[each.size] for each in outcomes])
    radii = np.array([each.radius90 for each in outcomes])
    likelihoods = np.array([each.likelihood for each in outcomes])
    likely = np.where(np.isnan(likelihoods), np.nan, likelihoods >= LIKELY)
    return {
        "within_radius90_share": np.mean((distances <= radii)[np.isfinite(distances)]),
        "good_kept_share": mean_of_known(likely[errors <= FAILURE_SHARE]),
        "wrong_kept_share": mean_of_known(likely[errors > NEAR]),
        "hidden_kept_share": mean_of_known(likely[np.array([each.hidden for each in outcomes])]),
    }


def shape_variance_kept(outcomes: Sequence[Outcome]) -> float:
    """The variance of the fitted shapes over that of the placed ones. Under 1, fits are pulled toward the mean shape.

    Only whole shapes that did not fail count. Each fold is measured alone, so that the differences between the
    folds' models do not pass for variance. It is NaN if no fold has enough shapes.
    """
    usable = [each for each in outcomes if np.isfinite(each.distances).all() and each.share <= FAILURE_SHARE]
    ratios = []
    for fold in {each.fold for each in usable}:
        own = [each for each in usable if each.fold == fold]
        if len(own) < _FEWEST_SHAPES or len(own[0].truth) < 3:  # two points have no shape
            continue
        fitted = _shape_variance([reflected(each.points, each.mirrored) for each in own])
        placed = _shape_variance([reflected(each.truth, each.mirrored) for each in own])
        ratios.append(fitted / placed if placed > np.finfo(float).eps else np.nan)
    return mean_of_known(np.array(ratios))


def _shape_variance(shapes: Sequence[np.ndarray]) -> float:
    """The mean squared Procrustes distance of shapes (n, 2) from their mean."""
    mean = procrustes_mean(np.array(shapes))
    mean /= np.linalg.norm(mean)
    return float(np.mean([np.square(align(shape, mean) - mean).sum() for shape in shapes]))
