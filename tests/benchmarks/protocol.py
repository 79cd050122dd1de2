"""The folds and starts that the benchmarks share."""

from functools import cache

import numpy as np

import workbench
from workbench.api import align, object_size, perturb_pose
from workbench.data.images import load_image

CROPS = {}
decoded = cache(load_image)


def pixels(images, example):
    return decoded(images.path(example.key))


def group(example):
    return int(example.labels["group"])


def split(images, fold, count=None):
    """Five folds by group. With `count`, that many training images, each of another group."""
    training = [each for each in images if group(each) % 5 != fold]
    if count:
        rng = np.random.default_rng(fold)
        one_each = {group(training[index]): training[index] for index in rng.permutation(len(training))}
        training = sorted(list(one_each.values())[:count], key=lambda each: each.key)
    return images.subset(training), [each for each in images if group(each) % 5 == fold]


def start(model, example, amount=0.05):
    rng = np.random.default_rng(list(example.key.image.encode()))
    return perturb_pose(align(model.prior.mean, example.points), object_size(example.points), rng, amount)


def train(images, recipe=None):
    return workbench.train(images, recipe or workbench.Recipe.preset("light"), cache=CROPS)


def distances(fit, example):
    return np.linalg.norm(fit.points - example.points, axis=1)
