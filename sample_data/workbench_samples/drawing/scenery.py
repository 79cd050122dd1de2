"""Backgrounds, and the camera that photographs a finished scene.

A background is a picture (rows, columns, 3) of the given `shape`. Lengths are in pixels.
"""

import numpy as np

from workbench_samples.drawing.canvas import (
    Painting,
    blur,
    clouds,
    ellipse,
    mix,
    rgb,
    ribbon,
    spline,
    to_bytes,
)

Shape = tuple[int, ...]
Rng = np.random.Generator

_SQUARE = 24  # the side of a square of squared paper
_PLANK = 120  # the width of a wooden plank


def _grid(shape: Shape) -> np.ndarray:
    """Each pixel's position (rows, columns), as a point."""
    rows, columns = np.indices(shape)
    return columns + 1j * rows


def _anywhere(rng: Rng, shape: Shape) -> complex:
    return complex(rng.uniform(0, shape[1]), rng.uniform(0, shape[0]))


def paper(rng: Rng, shape: Shape) -> np.ndarray:
    """Tinted paper, faintly mottled."""
    colour = rgb(rng.choice(["#f0e9da", "#e6e9e4", "#dfcbaa", "#d3e0e4"]))
    return colour * (1 + 0.012 * clouds(rng, shape, 50) + 0.01 * clouds(rng, shape, 2.5))[..., None]


def squared_paper(rng: Rng, shape: Shape) -> np.ndarray:
    """Paper with a blue grid, lying a little askew."""
    turned = _grid(shape) * np.exp(1j * rng.uniform(-0.2, 0.2))
    to_upright_line = abs(turned.real % _SQUARE - _SQUARE / 2)
    to_level_line = abs(turned.imag % _SQUARE - _SQUARE / 2)
    ink = 0.4 * np.exp(-(np.minimum(to_upright_line, to_level_line) ** 2) / 0.7)
    return mix(paper(rng, shape), rgb("#6f9bb5"), ink)


def linen(rng: Rng, shape: Shape) -> np.ndarray:
    """Cloth, with threads both ways."""
    colour = rgb(rng.choice(["#d8cdb9", "#aebfc9", "#dcc3b6"]))
    weave = clouds(rng, shape, 1.6, 16) + clouds(rng, shape, 16, 1.6)
    return colour * (1 + 0.02 * weave + 0.015 * clouds(rng, shape, 90, 40))[..., None]


def wood(rng: Rng, shape: Shape) -> np.ndarray:
    """Nearly level planks, each with its own rings and shade, and dark seams between them."""
    across = (_grid(shape) * np.exp(1j * rng.uniform(-0.12, 0.12))).imag + rng.uniform(0, _PLANK)
    plank = across // _PLANK
    rings = np.sin(across / 2.2 + 3.5 * clouds(rng, shape, 45, 240) + 2 * plank)
    fibres = clouds(rng, shape, 2, 70)
    grain = 0.035 * rings + 0.025 * fibres + 0.05 * np.sin(2.4 * plank)
    to_seam = np.minimum(across % _PLANK, -across % _PLANK)
    seams = 0.45 * np.exp(-((to_seam / 1.3) ** 2))
    colour = rgb(rng.choice(["#d6b88e", "#c4a583", "#77583f"]))
    return colour ** (1 - 2 * grain)[..., None] * (1 + grain / 2 - seams)[..., None]


def slate(rng: Rng, shape: Shape) -> np.ndarray:
    """Grey stone, rough at every scale."""
    rough = sum(clouds(rng, shape, size, 1.6 * size) * size**0.3 for size in (2, 6, 20, 70))
    return rgb(rng.choice(["#3b444e", "#969a9b"])) * (1 + 0.018 * np.asarray(rough))[..., None]


def out_of_focus(rng: Rng, shape: Shape, dark: str, light: str) -> np.ndarray:
    """A wash of two colours with discs of light in it."""
    canvas = Painting(mix(rgb(dark), rgb(light), 0.5 + 0.25 * clouds(rng, shape, 130)))
    for soft in (5, 2.5, 1.5):
        discs = [ellipse(_anywhere(rng, shape), rng.uniform(10, 30)) for _ in range(7)]
        canvas.paint(0.25 * canvas.mask(discs, soft), rgb(light) ** 0.5)
    return canvas.pixels


def room(rng: Rng, shape: Shape, dark: str, light: str) -> np.ndarray:
    """A wall with a window, pictures and a plant, a little out of focus."""
    canvas = Painting(mix(rgb(dark), rgb(light), 0.55 + 0.15 * clouds(rng, shape, 200)))
    square = np.array([0, 1, 1 + 1.4j, 1.4j])
    corner = _anywhere(rng, shape) - 80 - 150j
    panes = [corner + 70 * square + step for step in (0, 78, 106j, 78 + 106j)]
    canvas.paint(0.6 * canvas.mask(panes), rgb("#fffaf0"))
    picture = _anywhere(rng, shape) - 60j + 60 * square
    canvas.paint(canvas.mask(picture), rgb(dark) * 0.8)
    canvas.paint(canvas.mask(0.8 * picture + 0.2 * picture.mean()), rgb("#f2e3c9"))
    for _ in range(2):
        sprig(canvas, rng, complex(rng.choice([10, shape[1] - 10]), shape[0]), -1j * rng.uniform(170, 260))
    return blur(canvas.pixels, 3.5)


def sprig(canvas: Painting, rng: Rng, root: complex, reach: complex) -> None:
    """Paint a twig of small oval leaves, from `root` to about `root + reach`."""
    twig = spline(root + reach * np.array([0, 0.5 + 0.06j * rng.normal(), 1 + 0.15j * rng.normal()]))
    # Leaves stand left and right in turn, and the last points straight on.
    ribs = []
    for at, side in ((6, 1), (9, -1), (12, 1), (15, -1), (18, 1), (21, -1), (24, 0)):
        ribs.append(twig[at] + 0.27 * reach * np.exp(0.75j * side) * spline([0, 0.5 + 0.04j, 1]))
    widths = abs(reach) * np.array([0.005, 0.06, 0.095, 0.105, 0.09, 0.055, 0])
    cover = canvas.mask([ribbon(twig, 3, 1.2), *(ribbon(rib, *widths) for rib in ribs)])
    colour = rgb(rng.choice(["#7f9c78", "#6b8f5a", "#a3a55e"]))
    canvas.cast_shadow(cover, 2 + 3j, 2.5, 0.35)
    canvas.paint(cover, colour * (1 + 0.09 * clouds(rng, canvas.shape, 18))[..., None])
    canvas.paint(0.5 * canvas.mask(ribbon(rib, 1, 0) for rib in ribs), colour**0.4)


def photograph(pixels: np.ndarray, rng: Rng, uneven: float) -> np.ndarray:
    """The 8-bit picture that a camera takes of a scene, whose light varies by the share `uneven`."""
    shape = pixels.shape[:2]
    radius = abs(_grid(shape) - complex(shape[1], shape[0]) / 2) / max(shape)
    exposure = rng.uniform(0.95, 1.07)
    patches = 1 + uneven * clouds(rng, shape, 170)
    vignette = 1 - 0.25 * radius**2
    colour_cast = 1 + rng.normal(0, 0.014) * np.array([1, 0, -1.3])
    softened = blur(pixels, rng.uniform(0.3, 0.55))
    lit = softened * (exposure * patches * vignette)[..., None] * colour_cast
    sensor_noise = rng.normal(0, rng.uniform(0.004, 0.011), (*shape, 1))
    return to_bytes(lit + sensor_noise)
