"""A beating heart in short axis, as a noisy MRI scan shows it. Each seed is another synthetic patient."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from workbench.data.measurement import Measurement
from workbench.data.scheme import Contour, Scheme
from workbench_samples.drawing import Sample
from workbench_samples.drawing.canvas import (
    Painting,
    blur,
    clouds,
    ellipse,
    ribbon,
    scatter,
    spline,
    to_bytes,
)

SHAPE = (192, 192)
FRAMES = 30
FRAMES_PER_BEAT = 14
SHIPPED_PATIENT = 12
PER_CONTOUR = 12
STEPS = 8  # outline points from one landmark to the next

_CONTOURS = tuple(
    Contour(name=f"{wall} wall", landmarks=tuple(f"{wall} {n + 1}" for n in range(PER_CONTOUR)), closed=True)
    for wall in ("inner", "outer")
)
_AREAS = (
    Measurement(name="cavity", kind="area", paths=("inner wall",)),
    Measurement(name="muscle", kind="area", paths=("outer wall", "inner wall")),
)
SCHEME = Scheme(names=_CONTOURS[0].landmarks + _CONTOURS[1].landmarks, paths=_CONTOURS, measurements=_AREAS)

# Clockwise from the upper junction with the right ventricle; the lower junction is the ninth.
_DIRECTIONS = np.exp(2j * np.pi * (np.arange(PER_CONTOUR * STEPS) / (PER_CONTOUR * STEPS) - 1 / 3))


@dataclass(frozen=True)
class Ventricle:
    """The left ventricle's walls at one moment, in pixels about its centre."""

    inner: np.ndarray
    outer: np.ndarray
    contraction: float  # 0 when full, 1 when emptied


def _ripple(rng: np.random.Generator, *strengths: float) -> np.ndarray:
    """A random factor near 1 around the ring, with the given strength in each harmonic."""
    weights = np.array(strengths) * scatter(rng, len(strengths))
    return 1 + (_DIRECTIONS[:, None] ** np.arange(1, len(strengths) + 1) @ weights).real


def _ventricle(rng: np.random.Generator, contraction: float) -> Ventricle:
    """A patient's left ventricle. Its walls are worked out as radii, one for each of `_DIRECTIONS`."""
    full_outer = rng.uniform(31, 38) * _ripple(rng, 0, 0.04, 0.02, 0.008)
    thickness = rng.uniform(6, 11) * _ripple(rng, 0.13, 0.08, 0.04)
    full_inner = full_outer - thickness
    shortening = contraction * rng.uniform(0.2, 0.38) * _ripple(rng, 0.15, 0.08)
    inner = full_inner * (1 - shortening)
    # Muscle keeps its bulk, so the wall thickens as the ventricle empties.
    muscle_area = (full_outer**2 - full_inner**2) * (1 + 0.1 * contraction)
    outer = np.sqrt(inner**2 + muscle_area)
    return Ventricle(inner * _DIRECTIONS, outer * _DIRECTIONS, contraction)


def _fill(canvas: Painting, outlines: np.ndarray | list[np.ndarray], grey: float, soft: float = 0.6) -> None:
    """Paint tissue of one grey, with an edge blurred by `soft` pixels."""
    canvas.paint(canvas.mask(outlines, soft), np.array([grey]))


def _chest(canvas: Painting, rng: np.random.Generator, muscle: float, blood: float) -> None:
    """Paint the lungs, chest wall, stomach and vessels. `muscle` and `blood` are those tissues' greys."""

    def organ(centre: complex, width: float, height: float, lumpiness: float = 0.07) -> np.ndarray:
        """A lumpy ellipse, a few pixels from where it is asked for."""
        knots = ellipse(centre + 3 * scatter(rng, 1)[0], width, height)[:-1:6]
        return spline(knots + lumpiness * min(width, height) * scatter(rng, 8), closed=True)

    body = organ(6 + 22j, 104, 108, 0.025)
    _fill(canvas, body, rng.uniform(0.55, 0.8))  # fat under the skin
    _fill(canvas, 0.94 * body, muscle * 1.1)  # the chest wall
    _fill(canvas, [ellipse(rib, 4.5, 3.5) for rib in 0.88 * body[::7]], 0.5, 1.2)
    _fill(canvas, 0.81 * body, 0.06, 1)  # the lungs
    lung_vessels = [ellipse(at, rng.uniform(0.5, 1.6)) for at in 35 - 15j + 17 * scatter(rng, 35)]
    _fill(canvas, lung_vessels, 0.35, 1)
    liver = canvas.mask(organ(-30 + 66j, 62, 42), 1) * canvas.mask(0.84 * body)
    canvas.paint(liver, np.array([muscle * rng.uniform(1, 1.4)]))
    liver_vessels = [organ(at, 3, 2) for at in -35 + 70j + 13 * scatter(rng, 6)]
    _fill(canvas, liver_vessels, 0.7 * blood, 1)
    stomach = organ(48 + 55j, 24, 20)
    _fill(canvas, stomach, muscle * 1.1)
    _fill(canvas, 0.7 * stomach + 0.3 * stomach.mean(), rng.uniform(0.3, 0.8), 1.5)
    aorta = organ(62 + 8j, 9, 9)
    _fill(canvas, 1.3 * aorta - 0.3 * aorta.mean(), muscle)
    _fill(canvas, aorta, 0.9 * blood)


def _right_ventricle(
    canvas: Painting, rng: np.random.Generator, left: Ventricle, muscle: float, blood: float
) -> None:
    """Paint the crescent that lies against the left ventricle, and the fat and tissue around both."""
    upper = left.outer[0]  # the two junctions, and the middle of the wall between them
    lower = left.outer[8 * STEPS]
    septum = left.outer[10 * STEPS]
    reach = rng.uniform(20, 32) * (1 - 0.35 * left.contraction)
    bulge = np.array([lower - 0.8 * reach + 1j, septum - reach, upper - 0.6 * reach - 2j])
    free_wall = spline([lower, *(bulge + 2 * scatter(rng, 3)), upper])
    fat_from = rng.integers(0, 2 * STEPS)
    fat = left.outer[fat_from : fat_from + rng.integers(2 * STEPS, 4 * STEPS)]
    fat_width = rng.uniform(5, 12)
    _fill(canvas, [ribbon(fat, 2, fat_width, 0), ribbon(free_wall, 4, 8, 8, 14)], rng.uniform(0.4, 0.85), 1)
    # Tissue as grey as the muscle hides a stretch of the outer wall.
    hidden = left.outer[rng.integers(4 * STEPS, 7 * STEPS)]
    _fill(canvas, ellipse(1.2 * hidden, *rng.uniform(14, 22, 2)), muscle * rng.uniform(0.95, 1.1), 2.5)
    _fill(canvas, free_wall, blood * rng.uniform(0.8, 1))
    _fill(canvas, ribbon(free_wall, 3.5), muscle)
    strands = free_wall[rng.integers(6, 42, 7)] * 0.9 + scatter(rng, 7)
    _fill(canvas, [ellipse(at, 1.5) for at in strands], muscle, 1.1)


def _left_ventricle(
    canvas: Painting, rng: np.random.Generator, left: Ventricle, muscle: float, blood: float
) -> None:
    """Paint the ring of muscle and its blood, with the papillary muscles and ridges that blur the wall."""
    _fill(canvas, left.outer, muscle)
    _fill(canvas, left.inner, blood, rng.uniform(0.6, 1.2))
    papillary = [
        ellipse(left.inner[at + rng.integers(-6, 7)] * rng.uniform(0.68, 0.88), *rng.uniform(2.5, 5.5, 2))
        for at in (3 * STEPS, 6 * STEPS)
    ]
    _fill(canvas, papillary, muscle * 1.1, 0.9)
    ridges = [ellipse(0.93 * at, rng.uniform(0.7, 1.7)) for at in left.inner[rng.integers(0, 8 * STEPS, 10)]]
    _fill(canvas, ridges, muscle, 1.1)


def draw(patient: int, frame: int = 0) -> Sample:
    """One frame of one patient. The heart is full at frame 0 and emptied at frame 7."""
    rng = np.random.default_rng([3, patient])  # all but the noise is the same in every frame
    muscle = rng.uniform(0.2, 0.34)
    blood = rng.uniform(0.56, 0.8)
    heading = np.exp(2j * np.pi * rng.random())
    drift = heading * (-10 * np.cos(np.pi * frame / FRAMES) + 4j * np.sin(frame / 4))
    centre = 102 + 92j + 3 * scatter(rng, 1)[0] + drift
    turn = np.exp(1j * (rng.uniform(-0.35, 0.35) + 0.06 * np.sin(frame / 7)))
    canvas = Painting(np.full((*SHAPE, 1), 0.02), lambda z: centre + turn * z)
    contraction = np.sin(np.pi * frame / FRAMES_PER_BEAT) ** 2
    left = _ventricle(rng, contraction)
    _chest(canvas, rng, muscle, blood)
    _right_ventricle(canvas, rng, left, muscle, blood)
    _left_ventricle(canvas, rng, left, muscle, blood)

    grain = 0.04 * clouds(rng, (256, 256), 5) + 0.05 * clouds(rng, (256, 256), 14)
    # The grain is drawn with a margin of 32 pixels, so that it can drift with the tissue.
    top = 32 - round(drift.imag)
    side = 32 - round(drift.real)
    tissue = canvas.pixels[..., 0] * (1 + grain[top : top + SHAPE[0], side : side + SHAPE[1]])
    softened = blur(tissue, rng.uniform(0.7, 1.3))
    coil_sensitivity = np.exp(0.14 * clouds(rng, SHAPE, 110))
    signal = softened * coil_sensitivity
    noise = np.random.default_rng([4, patient, frame]).normal(0, rng.uniform(0.04, 0.075), (*SHAPE, 2))
    real, imaginary = blur(noise, 0.55).transpose(2, 0, 1)
    pixels = to_bytes(np.hypot(signal + real, imaginary))  # a magnitude image has Rician noise
    points = canvas.locate(np.concatenate([left.inner[::STEPS], left.outer[::STEPS]]))
    return Sample(f"frame-{frame:02}.jpg", pixels, points)


def samples() -> Iterator[Sample]:
    """The shipped patient's frames, in order."""
    return (draw(SHIPPED_PATIENT, frame) for frame in range(FRAMES))
