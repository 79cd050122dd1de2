"""Small projects of the synthetic beetles, which share one model."""

from functools import cache

import numpy as np
import tifffile
from PIL import Image

import workbench
import workbench_samples
from workbench.api import Example, ImageSet, Key
from workbench.data.images import load_image
from workbench.data.project import FILE_NAME, Project

FRAMES = 16  # in which the three walk apart from each other
TRUTH = workbench_samples.beetle_tracks()
VIDEO = "walk.tif"


@cache
def sample():
    return workbench.open_set(workbench_samples.folder("beetles"))


@cache
def model():
    return workbench.train(sample(), workbench.Recipe.preset("light").set({"fitter.effort": 0.3}))


def pixels(frame):
    return load_image(sample().path(sample()[0].key), frame)


def _create(folder, examples):
    Project.create(folder / FILE_NAME, ImageSet(folder, sample().scheme, tuple(examples))).close()
    return folder


def pictures(folder, *frames):
    """A project of these frames as pictures, with no points."""
    for frame in frames:
        Image.fromarray(pixels(frame)).save(folder / f"{frame}.png")
    return _create(folder, (Example.blank(Key(f"{frame}.png"), 7) for frame in frames))


def video(folder, *annotated):
    """A project of a short video, in some frames of which the beetles 1, 2 and 3 are placed."""
    tifffile.imwrite(folder / VIDEO, np.array([pixels(frame) for frame in range(FRAMES)]), photometric="rgb")
    examples = [Example.blank(Key(VIDEO, frame), 7) for frame in range(FRAMES) if frame not in annotated]
    for frame in annotated:
        examples += [
            Example.placed(Key(VIDEO, frame, str(each + 1)), TRUTH[frame, each]) for each in range(3)
        ]
    return _create(folder, examples)


def which(example, frame=None):
    """The number of the beetle that an example lies on, the right way round; None if on none."""
    errors = np.linalg.norm(
        TRUTH[example.key.frame if frame is None else frame] - example.points, axis=2
    ).mean(axis=1)
    return int(errors.argmin()) + 1 if errors.min() < 3 else None
