"""How far to trust a fitter that does not say, measured on images held out from its training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from workbench.contracts.component import Arrays
from workbench.contracts.image import PreparedImage
from workbench.contracts.search import Certainty, Start
from workbench.contracts.training import Annotated, TrainingSet
from workbench.errors import WorkbenchError
from workbench.geometry.pins import Pins
from workbench.geometry.pose import make_pose, object_size, perturb_pose, transform
from workbench.geometry.procrustes import align
from workbench.model.patches import landmark_patches, unit_length
from workbench.model.recipe import Recipe
from workbench.model.search import Search, TrainedFitter

_FEWEST_IMAGES = 3  # with fewer, none can be spared
_BLOCKS = 5  # one is held out. Neighbours go together, since they are often one specimen or sequence
_TRIALS_AN_IMAGE = 6
_MOST_TRIALS = 48
_ASTRAY_EVERY = 4  # trials, one also searches from a wrong pose, to see what being lost looks like
_POOLED_IMAGES = 5  # few images say little about one landmark, so each takes this many of the mean of all
_SMALL_SAMPLE = 0.5  # a quantile of few images comes out small, by about this over their count
_LEAST_GROWTH = 0.5  # a fit that explains its image very well is still not exact
_PATCH_SIZE = 48  # pixels across the object: a patch is then about a quarter of it
_LEAST_CORRELATION = 0.25  # patches that usually agree less than this tell nothing from chance
_MOST_CHANCE = 0.4  # of the usual correlation; a search that reaches more has found the object again
_TEMPLATE_IMAGES = 40  # are enough for a mean

# What is assumed when nothing can be measured.
_BROAD_RADIUS = 0.12  # of the object's size
_USUAL_RESIDUAL = 0.5
_ABSENT_RESIDUAL = 1.0
_USUAL_CORRELATION = 0.5


@dataclass(frozen=True)
class Calibration:
    """Relates a fit's residual to its errors.

    The residual is the fitter's own if its last step has one. Otherwise it is one less the correlation of
    the patches at the landmarks with their means in training.
    """

    radii: np.ndarray  # (n,), as shares of the object's size, for a usual fit
    usual: float  # the residual of a usual held-out fit
    absent: float  # and of a search away from the object
    templates: np.ndarray  # (n, length): the mean patches
    correlation: float  # of a usual held-out fit's patches with those; 0 if it is not known
    chance: float  # and of a search away from the object

    @classmethod
    def learn(cls, recipe: Recipe, fitter: TrainedFitter, examples: TrainingSet) -> Self:
        """Measure `fitter`, which was trained on `examples`, unless it turns out to give its own certainty."""
        mean = examples.prior.mean
        radii = np.full(len(mean), _BROAD_RADIUS)
        assumed = cls(
            radii,
            _USUAL_RESIDUAL,
            _ABSENT_RESIDUAL,
            _templates(examples.images, mean),
            _USUAL_CORRELATION,
            0.0,
        )
        if len(examples.images) < _FEWEST_IMAGES:
            return assumed
        first = examples.images[0]
        probe = fitter.search(PreparedImage(first.image), Start.at(first.points, mean), Pins.at({}))
        if probe.steps[-1].certainty:
            return assumed
        radii, usual, absent, correlation, chance = _measure(recipe, examples)
        return cls(radii, usual, absent, assumed.templates, correlation, chance)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Its arrays, under the names that a model file gives them."""
        return {
            "radii": self.radii,
            "usual": np.array(self.usual),
            "absent": np.array(self.absent),
            "templates": self.templates,
            "correlation": np.array(self.correlation),
            "chance": np.array(self.chance),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The inverse of `to_arrays`."""
        return cls(
            arrays["radii"],
            float(arrays["usual"]),
            float(arrays["absent"]),
            arrays["templates"],
            float(arrays["correlation"]),
            float(arrays["chance"]),
        )

    def certainty(self, image: PreparedImage, search: Search, mean_shape: np.ndarray) -> Certainty:
        """How far to trust a search of `image`."""
        residual = _residual(image, search, self.templates, mean_shape)
        radii = self.radii * object_size(search.points) * _growth(residual, self.usual)
        mismatch = (residual - self.usual) / (self.absent - self.usual)
        if self.correlation >= _LEAST_CORRELATION:
            # A flexible texture model explains smooth shading anywhere, so a small residual is not enough.
            correlation = _correlation(image, search, self.templates, mean_shape)
            mismatch = max(mismatch, (self.correlation - correlation) / (self.correlation - self.chance))
        return Certainty(radii, mismatch)


def _measure(recipe: Recipe, examples: TrainingSet) -> tuple[np.ndarray, float, float, float, float]:
    """The radii, and the usual and absent residuals and correlations, of a fitter trained without some of the images."""
    mean = examples.prior.mean
    count = len(examples.images)
    blocks = np.arange(count) * min(count, 2 * _BLOCKS) // count % _BLOCKS
    is_held = blocks == _BLOCKS // 2
    held = list(compress(examples.images, is_held))
    rest = list(compress(examples.images, ~is_held))
    fitter = TrainedFitter.train(recipe, replace(examples, images=rest, weights=np.ones(len(rest))))
    templates = _templates(rest, mean)
    trials = min(_MOST_TRIALS, _TRIALS_AN_IMAGE * len(held))

    def trial(number: int) -> tuple[np.ndarray, float, float, float, float]:
        example = held[number * len(held) // trials]
        image = PreparedImage(example.image)
        rng = np.random.default_rng([examples.seed, number])
        size = object_size(example.points)
        start = perturb_pose(align(mean, example.points), size, rng)
        search = fitter.search(image, Start.at(start, mean), Pins.at({}))
        errors = np.where(
            example.known, np.linalg.norm(search.points - example.points, axis=1) / size, np.nan
        )
        residual = _residual(image, search, templates, mean)
        correlation = _correlation(image, search, templates, mean)
        if number % _ASTRAY_EVERY:
            return errors, residual, np.nan, correlation, np.nan
        lost = fitter.search(image, Start.at(_astray(start, size, rng), mean), Pins.at({}))
        return (
            errors,
            residual,
            _residual(image, lost, templates, mean),
            correlation,
            _correlation(image, lost, templates, mean),
        )

    errors, residuals, lost, correlations, chances = map(
        np.array, zip(*examples.map(trial, range(trials)), strict=True)
    )
    usual = max(float(np.median(residuals)), 1e-6)
    errors = np.ma.masked_invalid(errors / _growth(residuals, usual)[:, None])
    own = errors.mean(axis=0).filled(errors.mean())
    typical = (own * len(held) + _POOLED_IMAGES * errors.mean()) / (len(held) + _POOLED_IMAGES) + 1e-6
    radii = typical * np.quantile((errors / typical).compressed(), 0.9) * (1 + _SMALL_SAMPLE / len(held))
    correlation = float(np.median(correlations))
    chance = float(np.clip(np.nanmax(chances), 0, _MOST_CHANCE * max(correlation, 0)))
    return radii, usual, max(float(np.nanmedian(lost)), 2 * usual), correlation, chance


def _astray(start: np.ndarray, size: float, rng: np.random.Generator) -> np.ndarray:
    """A start that is turned too far to recover, and shrunk so that it stays within the training crop."""
    angle = rng.choice([-1, 1]) * rng.uniform(1, 2)
    shift = rng.uniform(-0.3, 0.3, 2) * size
    return transform(make_pose(0.8, angle, shift, start.mean(axis=0)), start)


def _templates(examples: Sequence[Annotated], mean_shape: np.ndarray) -> np.ndarray:
    chosen = examples[:: 1 + len(examples) // _TEMPLATE_IMAGES]
    patches = np.array(
        [landmark_patches(each.image, each.points, mean_shape, _PATCH_SIZE) for each in chosen]
    )
    return unit_length(unit_length(patches).mean(axis=0))


def _residual(image: PreparedImage, search: Search, templates: np.ndarray, mean_shape: np.ndarray) -> float:
    last = search.steps[-1]
    if last.residual is not None:
        return last.residual
    if not templates.size:
        raise WorkbenchError("This model's fitter has changed since it was trained; train it again.")
    return 1 - _correlation(image, search, templates, mean_shape)


def _correlation(
    image: PreparedImage, search: Search, templates: np.ndarray, mean_shape: np.ndarray
) -> float:
    points = search.steps[-1].points
    patches = landmark_patches(image.pixels, points, mean_shape, _PATCH_SIZE, search.start.mirrored)
    return float(np.vdot(unit_length(patches), templates))


def _growth(residuals: np.ndarray | float, usual: float) -> np.ndarray:
    """The factor by which errors exceed the usual, at such residuals."""
    return np.sqrt(np.maximum(residuals / usual, _LEAST_GROWTH**2))
