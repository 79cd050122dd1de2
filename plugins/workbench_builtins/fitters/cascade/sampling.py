"""Training samples for the cascade: descriptors at known displacements from the true points."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.api import (
    Annotated,
    TrainingSet,
    align,
    as_image,
    flip_columns,
    invert,
    make_pose,
    similarity,
    transform,
)
from workbench_builtins.fitters.cascade.corrections import ACCEPTED_WEIGHT
from workbench_builtins.fitters.cascade.evidence import Sight

_MOST_PATCHES = 165_000  # of one stage, which bounds memory


def spread_over(count: int, total: float) -> np.ndarray:
    """About `total` indices, in order, that share `count` images evenly."""
    total = max(int(total), min(count, 8))
    return np.arange(total) * count // total


class Samples(NamedTuple):
    """Descriptors at displaced shapes, and the steps back to the truth."""

    steps: np.ndarray  # (count, n, 2)
    patches: np.ndarray  # (n, count, length)
    wholes: np.ndarray  # (count, length), or no columns
    trust: np.ndarray  # (n, count): how much each patch counts


class Sampler:
    def __init__(self, examples: TrainingSet, hue: np.ndarray, effort: float) -> None:
        self.examples, self.hue, self.mean, self.count = (
            examples,
            hue,
            examples.prior.mean,
            len(examples.images),
        )
        self.crops = spread_over(
            self.count, effort * np.clip(max(min(6 * self.count, 280), self.count), 70, 1000)
        )
        samples = min(
            effort * np.clip(12 * len(self.crops), 1200, 4000), max(_MOST_PATCHES / len(self.mean), 1500)
        )
        self.pairs = max(1, round(samples / len(self.crops) / 2))  # of opposite displacements in each crop

    def sample(self, index: int, landmarks: np.ndarray, sites: np.ndarray, spread: np.ndarray) -> Samples:
        each, centre = 2 * self.pairs, landmarks.mean(axis=0)
        blank = Sight(self.examples.images[0].image, np.eye(3), landmarks, self.hue)
        total, lengths = (
            each * len(self.crops),
            (blank.patches(centre).size, blank.whole(landmarks[None], sites).size if len(sites) else 0),
        )
        shapes = (
            (total, *landmarks.shape),
            (len(landmarks), total, lengths[0]),
            (total, lengths[1]),
            (len(landmarks), total),
        )
        samples = Samples(*(np.empty(shape, np.float32) for shape in shapes))

        def fill(number: int) -> None:
            rng = np.random.default_rng([self.examples.seed, index, number])
            example = self._maybe_mirrored(self.examples.images[self.crops[number]], rng)
            # Each crop is skewed and turned a little, which stands in for objects that were never seen.
            skew = make_pose(angle=rng.normal(0, 0.1))
            skew[:2, :2] += rng.normal(0, 0.07, (2, 2))
            skew[:2, 2] = centre - skew[:2, :2] @ centre
            pose = similarity(landmarks, example.points) @ skew
            sight = Sight(example.image, pose, landmarks, self.hue, grey=rng.random() < 0.15)
            steps = 0.5 * rng.normal(size=(self.pairs, len(spread))) @ spread.T + rng.normal(
                size=(self.pairs, len(spread))
            )
            steps = np.vstack([steps, -steps]).reshape(each, -1, 2)
            displaced, rows = (
                transform(invert(pose), example.points) - steps,
                slice(number * each, (number + 1) * each),
            )
            samples.steps[rows], samples.patches[:, rows] = steps, sight.patches(displaced).transpose(1, 0, 2)
            samples.patches[~example.known, rows, -1] = 0
            samples.trust[:, rows] = np.where(example.accepted, ACCEPTED_WEIGHT, 1)[:, None]
            if len(sites):
                samples.wholes[rows] = sight.whole(displaced, sites)

        self.examples.map(fill, range(len(self.crops)))
        return samples

    def _maybe_mirrored(self, example: Annotated, rng: np.random.Generator) -> Annotated:
        """Mirror images help a small set. A large one shows how its sides really differ, and they blur that."""
        order = self.examples.scheme.mirror_order()
        if order is None or rng.random() > min(0.5, 10 / self.count):
            return example
        points = flip_columns(example.points, example.image.shape[1])[order]
        # With some pairs not yet named, the mirror image is not the object.
        if (
            np.linalg.norm(align(points, self.mean) - self.mean, axis=1).max()
            > 0.1 + 2 * np.linalg.norm(align(example.points, self.mean) - self.mean, axis=1).max()
        ):
            return example
        return replace(
            example,
            image=as_image(example.image[:, ::-1]),
            points=points,
            known=example.known[order],
            accepted=example.accepted[order],
        )
