"""Synthetic walks whose true length is known, and what a tracker's faults do to them."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

FPS = 30
BODY = np.array([15, 5 + 6j, 5 - 6j, -8, -17])  # five landmarks about their centroid, facing along x


def walk(kind, count=1800, seed=0):
    """The centre's places (count,) as x + iy in pixels."""
    random = np.random.default_rng(seed)
    frames = np.arange(count)

    def wander(speeds, turning):
        angles = np.cumsum(gaussian_filter1d(random.normal(0, turning, count), 4))
        return np.cumsum(speeds * np.exp(1j * angles))

    bouts = np.repeat(random.random(count // 45 + 1), 45)[:count]
    return (
        300
        + 300j
        + {
            "rest": lambda: np.zeros(count, complex),
            "creep": lambda: wander(0.15, 0.03),
            "circle": lambda: 80 * np.exp(1j * frames * 2 / 80),
            "tight circle": lambda: 20 * np.exp(1j * frames * 4 / 20),
            "wander": lambda: wander(1.5, 0.3),
            "bouts": lambda: wander(gaussian_filter1d(4.0 * (bouts > 0.6), 2), 0.3),
            "darts": lambda: wander(15.0 * ((frames % 150) > 140), 0.2),
            "to and fro": lambda: 3.0 * np.abs(frames % 120 - 60) + 0j,
            "square": lambda: np.cumsum(2 * 1j ** (frames // 50)),
        }[kind]()
    )


def tracked(centres, jitter=1.0, gaps=0.0, wild=0.0, drift=0.0, seed=1, body=BODY):
    """Landmarks (count, n) on a walk. `gaps` and `wild` are shares; `drift` smooths the jitter over so many frames."""
    random = np.random.default_rng(seed)
    facing = np.unwrap(np.angle(gaussian_filter1d(np.gradient(centres), 8) + 1e-9))
    points = centres[:, None] + np.exp(1j * gaussian_filter1d(facing, 3))[:, None] * body
    noise = random.normal(size=(*points.shape, 2))
    noise = gaussian_filter1d(noise, drift, axis=0) if drift else noise
    points = points + jitter * (noise / noise.std()) @ (1, 1j)
    is_wild = random.random(points.shape) < wild
    is_wild[1:] |= is_wild[:-1] & (random.random(points[1:].shape) < 0.3)
    points[is_wild] += random.uniform(20, 200, is_wild.sum()) * np.exp(
        2j * np.pi * random.random(is_wild.sum())
    )
    for _ in range(round(gaps * len(points) / 6)):
        start = random.integers(1, len(points) - 12)
        points[start : start + random.integers(1, 12)] = np.nan
        for landmark in range(len(body)):
            start = random.integers(len(points))
            points[start : start + random.integers(1, 12), landmark] = np.nan
    return points


def length(centres):
    return np.abs(np.diff(centres)).sum()
