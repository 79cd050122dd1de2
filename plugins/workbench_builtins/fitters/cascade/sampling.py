"""Training samples for the cascade: descriptors at known displacements from the true points."""

from typing import NamedTuple

import numpy as np

from workbench.api import Annotated, TrainingSet, align, invert, make_pose, similarity, transform
from workbench_builtins.fitters.cascade.corrections import ACCEPTED_WEIGHT
from workbench_builtins.fitters.cascade.features import Descriptor, FeatureMap
from workbench_builtins.fitters.cascade.trials import spread_over

# A crop costs far more than a sample in it, so each gives several. Past these counts, errors stop falling.
_CROPS_AN_IMAGE = 6
_MOST_REPEATED_CROPS = 280  # a larger set gives one crop an image
_CROPS = (70, 1000)  # the bounds on all the crops of a stage
_SAMPLES_A_CROP = 12
_SAMPLES = (1200, 4000)  # the bounds on all the samples of a stage
_MOST_PATCHES = 165_000  # of one stage, which bounds memory
_LEAST_SAMPLES = 1500  # are drawn whatever the memory, since the whole object's regressor has 800 inputs

# Each crop is skewed and turned a little, which stands in for objects that were never seen.
_TURN = 0.1  # radians of deviation
_SKEW = 0.07  # the deviation of each entry of its matrix
_GREY_SHARE = 0.15  # of crops lose their colour, so that a grey image still fits
# Displacements are this share of the held-out errors, plus a pixel; wider ones blur the fit.
_ERROR_SHARE = 0.5

# Mirror images help a small set. A large one shows how its sides really differ, and they blur that.
_MIRRORED_IMAGES = 10  # images' worth of crops are mirrored, and never more than half
# Object sizes that a mirrored example may lie from the mean shape, past twice its own gap.
_MIRROR_SLACK = 0.1


class Samples(NamedTuple):
    """Descriptors at displaced shapes, and the steps back to the truth."""

    steps: np.ndarray  # (count, n, 2)
    patches: np.ndarray  # (n, count, length)
    wholes: np.ndarray  # (count, length), or no columns
    weights: np.ndarray  # (n, count): how much each patch counts
    images: np.ndarray  # (count,): the index of each one's image, in rising order


class Sampler:
    """Draws each stage's samples from one training set."""

    def __init__(self, examples: TrainingSet, descriptor: Descriptor, effort: float) -> None:
        self._examples = examples
        self._descriptor = descriptor
        order = examples.scheme.mirror_order()
        self._swapped = (
            [] if order is None else [_swapped(each, order, examples.prior.mean) for each in examples.images]
        )
        count = len(examples.images)
        crops = max(min(_CROPS_AN_IMAGE * count, _MOST_REPEATED_CROPS), count)
        self._crops = spread_over(count, effort * np.clip(crops, *_CROPS))
        wanted = effort * np.clip(_SAMPLES_A_CROP * len(self._crops), *_SAMPLES)
        affordable = max(_MOST_PATCHES / len(examples.prior.mean), _LEAST_SAMPLES)
        # Displacements come in opposite pairs, so that a regressor learns no offset from their mean.
        self._pairs = max(1, round(min(wanted, affordable) / len(self._crops) / 2))

    def sample(self, stage: int, landmarks: np.ndarray, sites: np.ndarray, covariance: np.ndarray) -> Samples:
        """Samples about `landmarks` (n, 2), for searches whose errors have a `covariance` (2n, 2n) in pixels."""
        a_crop = 2 * self._pairs
        root = np.linalg.cholesky(covariance)
        samples = self._empty(landmarks, sites, np.repeat(self._crops, a_crop))

        def fill(number: int) -> None:
            rng = np.random.default_rng([self._examples.seed, stage, number])
            example, mirrored = self._maybe_mirrored(self._crops[number], rng)
            pose = similarity(landmarks, example.points, mirrored) @ _skew(landmarks.mean(axis=0), rng)
            truth = transform(invert(pose), example.points)
            grey = rng.random() < _GREY_SHARE
            features = FeatureMap(example.image, pose, landmarks, self._descriptor, truth, grey)
            steps = _ERROR_SHARE * rng.normal(size=(self._pairs, len(root))) @ root.T
            steps += rng.normal(size=steps.shape)
            steps = np.vstack([steps, -steps]).reshape(a_crop, -1, 2)
            displaced = truth - steps
            rows = slice(number * a_crop, (number + 1) * a_crop)
            samples.steps[rows] = steps
            samples.patches[:, rows] = features.patches(displaced).transpose(1, 0, 2)
            samples.patches[~example.known, rows, -1] = 0
            samples.weights[:, rows] = np.where(example.accepted, ACCEPTED_WEIGHT, 1)[:, None]
            if len(sites):
                samples.wholes[rows] = features.whole(displaced, sites)

        self._examples.map(fill, range(len(self._crops)))
        return samples

    def _empty(self, landmarks: np.ndarray, sites: np.ndarray, images: np.ndarray) -> Samples:
        """Room for the samples. Describing any crop tells the descriptors' lengths."""
        features = FeatureMap(
            self._examples.images[0].image, np.eye(3), landmarks, self._descriptor, landmarks
        )
        patch_length = features.patches(landmarks[0]).size
        whole_length = features.whole(landmarks[None], sites).size if len(sites) else 0
        return Samples(
            steps=np.empty((len(images), *landmarks.shape), np.float32),
            patches=np.empty((len(landmarks), len(images), patch_length), np.float32),
            wholes=np.empty((len(images), whole_length), np.float32),
            weights=np.empty((len(landmarks), len(images)), np.float32),
            images=images,
        )

    def _maybe_mirrored(self, index: int, rng: np.random.Generator) -> tuple[Annotated, bool]:
        """An example, or now and then, with its left and right swapped and True: to be sampled in a mirror."""
        images = self._examples.images
        drawn = bool(self._swapped) and rng.random() <= min(0.5, _MIRRORED_IMAGES / len(images))
        swapped = self._swapped[index] if drawn else None
        return (swapped, True) if swapped else (images[index], False)


def _swapped(example: Annotated, order: np.ndarray, mean_shape: np.ndarray) -> Annotated | None:
    """The example with its landmarks in the mirror's `order`; None if its mirror image is then not the object.

    That is so while some pairs are not yet named.
    """
    points = example.points[order]
    own_gap = np.linalg.norm(align(example.points, mean_shape) - mean_shape, axis=1).max()
    mirror_gap = np.linalg.norm(align(points, mean_shape, mirrored=True) - mean_shape, axis=1).max()
    if mirror_gap > _MIRROR_SLACK + 2 * own_gap:
        return None
    return example.of_landmarks(order)


def _skew(centre: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random affine map (3, 3) that leaves `centre` in place."""
    skew = make_pose(angle=rng.normal(0, _TURN))
    skew[:2, :2] += rng.normal(0, _SKEW, (2, 2))
    skew[:2, 2] = centre - skew[:2, :2] @ centre
    return skew
