"""The folds, starts and ways of measuring that the benchmarks share."""

import json
import subprocess
import sys
import time
from functools import cache
from typing import NamedTuple

import numpy as np

import workbench
from tests.benchmarks import real_sets
from workbench.api import align, object_size, perturb_pose
from workbench.data.images import load_image

CROPS = {}
decoded = cache(load_image)


def pixels(images, example):
    return decoded(images.path(example.key))


def split(images, fold, count=None):
    """A fold's training set, of `count` images if that is given, and a list of its test examples."""
    training, tests = real_sets.split(images, fold, count)
    return training, list(tests)


def start(model, example, amount=0.05):
    rng = np.random.default_rng(list(example.key.image.encode()))
    return perturb_pose(align(model.prior.mean, example.points), object_size(example.points), rng, amount)


def train(images, recipe=None):
    return workbench.train(images, recipe or workbench.Recipe.preset("light"), cache=CROPS)


def distances(fit, example):
    return np.linalg.norm(fit.points - example.points, axis=1)


class Cost(NamedTuple):
    """What a command took, and what it printed."""

    seconds: float
    cpu_seconds: float
    megabytes: float  # at its peak
    output: str

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} s of CPU, {self.megabytes:.0f} MB"


# A small parent, since a child's peak starts from its parent's size.
_WATCHER = """
import json, resource, subprocess, sys
output = subprocess.run(sys.argv[1:], check=True, stdout=subprocess.PIPE, text=True).stdout
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output]))
"""


def run_command(*words):
    """The cost of `aam-workbench` with these words."""
    return run_python("-m", "workbench", *words)


def run_python(*words):
    """The cost of a Python process of its own, with these arguments."""
    began = time.perf_counter()
    figures = subprocess.check_output([sys.executable, "-c", _WATCHER, sys.executable, *words])
    return Cost(time.perf_counter() - began, *json.loads(figures))
