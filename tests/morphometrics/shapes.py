"""Synthetic samples of shapes, with no images."""

from pathlib import Path

import numpy as np

from workbench.api import Example, ImageSet, Key, Scheme, make_pose, transform

OUTLINE = np.array([[0, 0], [-14, 25], [-18, 60], [-6, 95], [16, 88], [30, 52], [21, 18], [4, 45]], float)


def varied(count, seed=0, spread=1.0, outline=OUTLINE):
    return outline + np.random.default_rng(seed).normal(0, spread, (count, *outline.shape))


def posed(shapes, seed=0):
    """Each shape turned, scaled and shifted at random."""
    rng = np.random.default_rng(seed)
    poses = [make_pose(rng.uniform(1, 2), rng.uniform(-3, 3), rng.uniform(200, 400, 2)) for _ in shapes]
    return np.array([transform(pose, shape) for pose, shape in zip(poses, shapes, strict=True)])


def sample(shapes, root="absent", **labels):
    examples = [
        Example.placed(
            Key(f"s{index}.png"), shape, labels={name: str(values[index]) for name, values in labels.items()}
        )
        for index, shape in enumerate(shapes)
    ]
    return ImageSet(Path(root).absolute(), Scheme.numbered(shapes.shape[1]), tuple(examples), "sample")


def changed(images, changes):
    """The set with each function of `changes` applied to the example at its index."""
    return images.subset(changes.get(index, lambda same: same)(each) for index, each in enumerate(images))


def two_groups(count=24, seed=0, effect=4.0):
    shapes = varied(count, seed)
    shapes[1::2, 7] += effect
    return sample(posed(shapes, seed), kind=["a", "b"] * (count // 2))
