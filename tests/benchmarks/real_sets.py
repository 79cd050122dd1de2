"""The real sets in a data folder, their fixed splits, and the harder poses that are made from them."""

import math
from collections import defaultdict
from dataclasses import replace
from itertools import zip_longest

import numpy as np
from PIL import Image
from scipy import ndimage

import workbench
from workbench.data.example import Example
from workbench.data.images import as_8_bit, find_images, is_video
from workbench.data.scheme import Scheme
from workbench.geometry.pose import make_pose, mirror_pose, transform

FOLDS = 5
# How to tell the individual from a file's name, for sets that are published with no column for it.
GROUP_IN_NAME = {"imm": lambda name: name[:2]}


def set_names(folder):
    """The sets of still images in a data folder."""
    sets = sorted(each for each in (folder / "data").iterdir() if each.is_dir())
    return [each.name for each in sets if not all(map(is_video, find_images(each)))]


def open_real_set(folder, name):
    """A set's examples by file name, each with a whole number as its label `group`.

    Its points are in bench/NAME.csv if there is such a table, and otherwise beside its images in data/NAME.
    """
    table = folder / "bench" / f"{name}.csv"
    images = workbench.open_set(table if table.exists() else folder / "data" / name).annotated()
    examples = sorted(images, key=lambda each: each.key[:2])
    in_name = GROUP_IN_NAME.get(name, lambda _: "")
    groups = [
        each.labels.get("group") or in_name(images.path(each.key).name) or str(each.key[:2])
        for each in examples
    ]
    if not all(map(str.isdecimal, groups)):
        numbers = {group: str(number) for number, group in enumerate(dict.fromkeys(groups))}
        groups = [numbers[group] for group in groups]
    return images.subset(
        replace(example, labels={"group": group}) for example, group in zip(examples, groups, strict=True)
    )


def group(example):
    return int(example.labels["group"])


def by_image(images):
    """A list of examples for each image."""
    objects = defaultdict(list)
    for example in images:
        objects[example.key[:2]].append(example)
    return list(objects.values())


def split(images, fold, training_images=None, test_images=None):
    """A fold's training set and test set. The fold tests the groups whose number leaves it as remainder.

    The training images are drawn at random, from as many groups as can be. The test images are evenly spaced.
    """
    training = [each for each in by_image(images) if group(each[0]) % FOLDS != fold]
    tests = [each for each in by_image(images) if group(each[0]) % FOLDS == fold]
    if training_images:
        rng = np.random.default_rng(fold)
        shuffled = []
        for number in rng.permutation(sorted({group(each[0]) for each in training})):
            own = [each for each in training if group(each[0]) == number]
            shuffled.append([own[index] for index in rng.permutation(len(own))])
        training = [each for one_of_each in zip_longest(*shuffled) for each in one_of_each if each]
        training = training[:training_images]
    if test_images and test_images < len(tests):
        tests = [tests[place * len(tests) // test_images] for place in range(test_images)]
    return tuple(images.subset(each for image in part for each in image) for part in (training, tests))


def reposed(images, folder, turn=False):
    """A copy of a set in `folder`, with every second image mirrored, and each turned at random if `turn`."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    examples = []
    for number, example in enumerate(images):
        pixels = np.atleast_3d(as_8_bit(images.pixels(example)))
        pose = mirror_pose(pixels.shape[1]) if number % 2 else np.eye(3)
        pixels, pose = _moved(pixels, make_pose(angle=turn * rng.uniform(0, math.tau)) @ pose)
        key = example.key._replace(image=f"{number}.png", frame=0)
        Image.fromarray(pixels.squeeze()).save(folder / key.image, compress_level=1)
        examples.append(replace(example, key=key, points=transform(pose, example.points)))
    return replace(images.subset(examples), root=folder)


def _moved(pixels, pose):
    """An image (rows, columns, channels) under a pose, on a canvas that just holds it, and the pose onto that."""
    corners = transform(pose, np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * np.subtract(pixels.shape[:2], 1))
    pose = make_pose(shift=-corners.min(axis=0)) @ pose
    shape = tuple(np.ptp(corners, axis=0).round().astype(int) + 1)
    channels = [
        ndimage.affine_transform(each, np.linalg.inv(pose), 0, shape, float, cval=np.median(each[[0, -1]]))
        for each in np.moveaxis(pixels, 2, 0)
    ]
    return np.dstack(channels).round().clip(0, 255).astype(np.uint8), pose


def with_sides(images):
    """A `reposed` set, named as an animal is that is seen from one side or the other.

    Two landmarks in three get a left and a right name. A mirrored image shows the right ones, and the others
    show the left ones. The far side's are marked as missing.
    """
    names = np.array(images.scheme.names)
    paired = np.arange(len(names)) % 3 != 0
    # The names do not give the pairs away, as a user's need not.
    scheme = Scheme.numbered(len(names) + int(paired.sum()))
    examples = []
    for number, example in enumerate(images):
        near = example.points[paired]
        far = np.full_like(near, np.nan)
        points = np.vstack([example.points[~paired], *((far, near) if number % 2 else (near, far))])
        examples.append(Example.placed(example.key, points, labels=example.labels))
    return replace(images.subset(examples), scheme=scheme)
