"""Hair styles and beards, painted as locks of fine strands or as heaps of curls."""

import numpy as np

from workbench_samples.drawing.canvas import (
    ELLIPSE_STEPS,
    Painting,
    blur,
    clouds,
    ellipse,
    mix,
    relief,
    rgb,
    ribbon,
    scatter,
    spline,
)
from workbench_samples.drawing.people import STEPS, Face, Person, mirrored, symmetric

Lock = tuple[list[complex], list[complex]]  # the knots of its two edges, from root to end


def _parted(part: float, length: float, hairline: float = -0.92) -> list[Lock]:
    """Two locks that fall from a parting at x = `part` to y = `length`, and frame the face."""
    return [
        (
            [
                part + 1j * hairline,
                part / 2 + side * 0.42 + 1j * (hairline + 0.17),
                side * 0.8 - 0.43j,
                side * 0.96 + 0.05j,
                side * 0.97 + 0.5j * length,
                side * 0.78 + 1j * length,
            ],
            [
                part - 1.38j,
                part / 2 + side * 0.58 - 1.26j,
                side * 1.04 - 0.82j,
                side * 1.2 - 0.1j,
                side * 1.25 + 0.62j * length,
                side * 0.84 + 1.02j * length,
            ],
        )
        for side in (-1, 1)
    ]


_PULLED_BACK: list[Lock] = [
    (
        [-0.9j, side * 0.42 - 0.79j, side * 0.78 - 0.46j, side * 0.95 + 0.02j],
        [-1.33j, side * 0.6 - 1.19j, side * 1.0 - 0.7j, side * 1.0 - 0.06j],
    )
    for side in (-1, 1)
]
LOCKS: dict[str, list[Lock]] = {
    "long": _parted(-0.08, 1.95),
    "bob": _parted(0.35, 1.1, -0.88),
    "bun": _PULLED_BACK,
    "swept": [
        (
            [-0.5 - 0.85j, -0.74 - 0.65j, -0.86 - 0.3j, -0.93 + 0.08j],
            [-0.45 - 1.27j, -0.9 - 1.03j, -1.05 - 0.52j, -0.98 - 0.02j],
        ),
        (
            [-0.55 - 0.84j, -0.05 - 0.76j, 0.5 - 0.75j, 0.82 - 0.48j, 0.93 + 0.08j],
            [-0.62 - 1.22j, -0.05 - 1.48j, 0.7 - 1.31j, 1.06 - 0.74j, 0.99 - 0.02j],
        ),
    ],
}
OVER_THE_EARS = ("long", "bob")
_HAIRLINE = spline(symmetric(-0.94 + 0.02j, -0.85 - 0.4j, -0.62 - 0.76j, -0.86j))
_CROWN = spline(symmetric(-0.98 - 0.02j, -1.02 - 0.6j, -0.68 - 1.17j, -1.36j))


def _solid(
    canvas: Painting, cover: np.ndarray, colour: np.ndarray, light: complex, grain: np.ndarray
) -> None:
    """Paint a rounded mass of hair, with a sheen where it faces the light."""
    lit = relief(26 * blur(cover, 8), light)
    body = colour * (0.55 + 0.5 * blur(cover, 5) + 0.25 * lit + 0.2 * grain)[..., None]
    sheen = np.maximum(lit, 0) * (0.3 + 0.25 * grain) + 0.07 * grain
    canvas.paint(cover, mix(body, colour**0.45, sheen))


def _lock(canvas: Painting, rng: np.random.Generator, lock: Lock, colour: np.ndarray, light: complex) -> None:
    """Paint a lock of straight hair, with light and dark strands, and its shadow."""
    inner = spline(lock[0])
    outer = spline(lock[1])

    def strands(count: int, width: float) -> list[np.ndarray]:
        """Outlines of strands spread from edge to edge, each cut a little short at both ends."""
        shares = np.linspace(0, 1, count) + rng.normal(0, 0.3 / count, count)
        curves = [inner + (outer - inner) * share for share in shares]
        return [
            ribbon(curve[rng.integers(10) : len(curve) - rng.integers(10)], 0, width, 0) for curve in curves
        ]

    cover = canvas.mask([np.append(inner, outer[::-1]), *strands(14, 0.04)])
    grain = canvas.mask(strands(16, 0.012), 0.4) - 0.7 * canvas.mask(strands(6, 0.035), 0.9)
    canvas.cast_shadow(cover, 2j - 2 * light, 3.5, 0.3)
    _solid(canvas, cover, colour, light, grain)


def _curls(
    canvas: Painting,
    rng: np.random.Generator,
    inner: np.ndarray,
    outer: np.ndarray,
    size: float,
    colour: np.ndarray,
    light: complex,
) -> None:
    """Paint curls of the radius `size` between two curves, with a bumpy edge and a shadow."""
    count = int(3 / size**1.2) * 4
    along = rng.integers(len(inner), size=count)
    centres = inner[along] + (outer - inner)[along] * rng.random(count)
    edge = np.append(spline(inner, 3), spline(outer, 3))
    rim = [ellipse(at, size * rng.uniform(0.3, 0.9)) for at in edge + 0.3 * size * scatter(rng, len(edge))]
    cover = canvas.mask([np.append(inner, outer[::-1]), *rim], 0.6)
    arcs = []
    for centre in centres:
        ring = ellipse(centre, size * 0.7)[:-1]
        half_turn = np.roll(ring, rng.integers(ELLIPSE_STEPS))[: ELLIPSE_STEPS // 2 + 2]
        arcs.append(ribbon(half_turn, 0, size / 4, 0))
    grain = canvas.mask(arcs[::2], 0.5) - 0.8 * canvas.mask(arcs[1::2], 0.8)  # light and dark in turn
    canvas.cast_shadow(cover, 2j - 2 * light, 3, 0.25)
    _solid(canvas, cover, colour, light, grain)


def paint_behind(canvas: Painting, rng: np.random.Generator, person: Person, light: complex) -> None:
    """Paint the hair that the head and neck will partly cover."""
    colour = rgb(person.hair)
    if person.style in OVER_THE_EARS:
        left, right = (spline(outer) for _, outer in LOCKS[person.style])
        canvas.paint(canvas.mask(0.98 * np.append(left, right[::-1])), colour * 0.5)
    elif person.style == "bun":
        coils = canvas.mask(
            ribbon(ellipse(-1.36j, width, 0.36), 0.012) for width in np.arange(0.05, 0.45, 0.06)
        )
        _solid(canvas, canvas.mask(ellipse(-1.38j, 0.45, 0.37)), colour, light, coils)
    elif person.style == "curls":
        halo = ellipse(-0.36j, 1.3, 1.16)
        _curls(canvas, rng, 0.6 * halo, halo, 0.11, colour * 0.9, light)


def paint_in_front(canvas: Painting, rng: np.random.Generator, person: Person, light: complex) -> None:
    """Paint the hair that lies over the head."""
    colour = rgb(person.hair)
    if person.style == "curls":
        _curls(canvas, rng, 1.05 * _HAIRLINE[5:-5], 1.13 * _CROWN[5:-5], 0.11, colour, light)
    elif person.style == "crop":
        _curls(canvas, rng, _HAIRLINE, _CROWN, 0.035, colour, light)
    for lock in LOCKS.get(person.style, []):
        _lock(canvas, rng, lock, colour, light)


def paint_beard(
    canvas: Painting, rng: np.random.Generator, person: Person, face: Face, light: complex
) -> None:
    """A short beard, so that the jaw's landmarks stay on the outline."""
    top, _, _, bottom = face.lips
    corner = top[0]
    nose = face.nose[2 * STEPS]
    cheek = spline(symmetric(-0.9, -0.8 + 0.4j, -0.56 + 0.62j, -0.27 + nose + 0.06j, nose + 0.05j))
    outline = canvas.mask(np.append(face.jaw * 1.012, [1 - 0.1j, -1 - 0.1j]))
    bare_lips = spline(
        [corner - 0.03, top[3 * STEPS] + 0.02j, mirrored(corner) + 0.03, *(bottom[[40, 24, 8]] + 0.045j)],
        closed=True,
    )
    cover = canvas.mask(np.append(face.jaw * 1.06, cheek[::-1]), 1.6) * (1 - canvas.mask(bare_lips, 1.4))
    grain = 0.4 * clouds(rng, canvas.shape, 4, 1.3)
    cover = np.clip(cover * (1 + (1 - cover) * grain), 0, 1) * outline
    _solid(canvas, 0.93 * cover, rgb(person.hair) ** 0.92, light, grain)
