"""Synthetic lobed shapes, with as many landmarks along their one outline as a test wants."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from workbench.api import Contour, Example, ImageSet, Key, Scheme, make_pose, transform
from workbench.geometry.outlines import filled

_SIDE = 320
_LOBES = np.arange(2, 13)
_USUAL = np.array([0.16, 0.1j, 0, 0.07, 0, 0, 0, 0.02j, 0, 0, 0])  # the amplitude of each number of lobes


def draw(seed: int, landmarks: int, thin: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """A grey picture of a shape about 200 pixels across, and its landmarks.

    The shape is filled, or if `thin`, only a dark line along its edge.
    """
    rng = np.random.default_rng(seed)
    amplitudes = _USUAL + rng.normal(0, 0.04, (len(_LOBES), 2)) @ (1, 1j) / _LOBES
    pose = make_pose(rng.uniform(85, 100), rng.uniform(-0.2, 0.2), rng.uniform(-12, 12, 2) + _SIDE / 2)

    def outline(count: int) -> np.ndarray:
        angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
        radii = 1 + (np.exp(1j * np.outer(angles, _LOBES)) @ amplitudes).real
        return transform(pose, radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))

    inside = gaussian_filter(filled(outline(720), (_SIDE, _SIDE)).astype(float), 1)
    clutter = gaussian_filter(rng.normal(size=inside.shape), 4)
    shape = 0.3 - 1.2 * inside * (1 - inside) if thin else 0.35 * inside
    grey = 0.3 + shape + (0.2 if thin else 0.7) * clutter + rng.normal(0, 0.02, inside.shape)
    return np.rint(255 * grey.clip(0, 1)).astype(np.uint8), outline(landmarks)


def outline_set(folder: Path, landmarks: int, count: int, thin: bool = False) -> ImageSet:
    """`count` annotated images, written to `folder`. `draw` with a seed of 100 or more gives others."""
    names = Scheme.numbered(landmarks).names
    examples = []
    for seed in range(count):
        pixels, points = draw(seed, landmarks, thin)
        Image.fromarray(pixels).save(folder / f"{seed:02}.png")
        examples.append(Example.placed(Key(f"{seed:02}.png"), points))
    scheme = Scheme(names=names, paths=(Contour(landmarks=names, closed=True),))
    return ImageSet(folder, scheme, tuple(examples), "outlines")
