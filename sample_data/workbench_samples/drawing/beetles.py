"""A short film of three beetles on sand. Two cross, and the third walks under a slate and out again."""

from collections.abc import Iterator

import numpy as np

from workbench.data.scheme import Contour, Scheme
from workbench_samples.drawing.canvas import Painting, clouds, ellipse, mix, rgb, ribbon, spline, to_bytes

FRAMES = 120
SHAPE = (240, 320)
NAMES = ("head", "neck", "tail", "left antenna", "right antenna", "left side", "right side")
SCHEME = Scheme(
    names=NAMES,
    paths=(
        Contour(landmarks=("head", "neck", "tail")),
        Contour(landmarks=("left antenna", "head", "right antenna")),
        Contour(landmarks=("left side", "neck", "right side")),
    ),
    mirror_pairs=(("left antenna", "right antenna"), ("left side", "right side")),
)

# Each beetle's path, its length from the middle to the head in pixels, and its colour.
_BEETLES = (
    ([40 + 50j, 100 + 62j, 160 + 92j, 222 + 112j, 272 + 88j, 262 + 44j], 23, "#7a2c14"),
    ([280 + 42j, 222 + 52j, 166 + 84j, 112 + 118j, 58 + 118j, 42 + 74j], 20, "#24462a"),
    ([38 + 178j, 84 + 196j, 140 + 198j, 200 + 196j, 250 + 200j, 282 + 176j], 21, "#2a3058"),
)
_SLATE = np.array([140 + 166j, 192 + 162j, 200 + 198j, 194 + 232j, 138 + 230j, 132 + 196j])
_DARK = rgb("#1c1612")


def frames() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each frame's 8-bit pixels (rows, columns, 3), and its landmarks (3, n, 2) as (row, column), hidden or not."""
    rng = np.random.default_rng(4)
    sand = mix(
        rgb("#c8b690"), rgb("#e6dabc"), 0.5 + 0.16 * clouds(rng, SHAPE, 40) + 0.12 * clouds(rng, SHAPE, 4)
    )
    slate = mix(rgb("#7c8288"), rgb("#a0a6aa"), 0.5 + 0.25 * clouds(rng, SHAPE, 5, 16))
    ways = [spline(knots, steps=FRAMES // (len(knots) - 1)) for knots, _, _ in _BEETLES]
    for frame in range(FRAMES):
        canvas = Painting(sand.copy())
        points = []
        for number, (way, (_, length, colour)) in enumerate(zip(ways, _BEETLES, strict=True)):
            heading = length * np.exp(1j * np.angle(np.gradient(way)[frame]))
            own = Painting(canvas.pixels, np.poly1d([heading, way[frame]]))  # z → heading·z + place
            points.append(_beetle(own, rgb(colour), frame + 17 * number))
        canvas.paint(canvas.mask(_SLATE), slate)
        yield to_bytes(canvas.pixels), np.array(points)


def _beetle(canvas: Painting, colour: np.ndarray, time: int) -> np.ndarray:
    """Paint a beetle that faces along x, and return its landmarks (n, 2)."""
    limbs = []
    tips = []
    for side in (-1, 1):
        for pair, (hip, reach) in enumerate(((0.4, 0.3), (0.05, -0.05), (-0.3, -0.45))):
            swing = 0.13 * side * (-1) ** pair * np.sin(0.9 * time)
            leg = spline(
                [hip + 0.2j * side, hip + reach / 2 + 0.58j * side, hip + reach + swing + 0.76j * side]
            )
            limbs.append(ribbon(leg, 0.09, 0.04))
        base = 0.92 + 0.08j * side
        tip = base + 0.55 * np.exp(1j * side * (0.75 + 0.25 * np.sin(0.23 * time + side)))
        limbs += [ribbon(spline([base, (base + tip) / 2 + 0.05, tip]), 0.06), ellipse(tip, 0.07)]
        tips.append(tip)
    canvas.paint(canvas.mask([*limbs, ellipse(0.82, 0.18, 0.19)]), _DARK)
    canvas.paint(canvas.mask(ellipse(0.5, 0.22, 0.31)), mix(colour, _DARK, 0.5))
    canvas.paint(canvas.mask(ellipse(-0.33, 0.67, 0.45)), colour)
    spots = [ellipse(along + 0.22j * side, 0.09) for along in (-0.05, -0.55) for side in (-1, 1)]
    canvas.paint(canvas.mask(spots), rgb("#f0d070"))
    canvas.paint(canvas.mask(ribbon(spline([0.33, -0.3, -1.0]), 0.04)), _DARK)
    return canvas.locate([1.0, 0.32, -1.0, *tips, -0.33 - 0.45j, -0.33 + 0.45j])
