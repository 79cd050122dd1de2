"""A small soft-edged painting kit: curves become masks, and colour goes through masks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageColor, ImageDraw
from scipy import ndimage
from scipy.interpolate import CubicSpline
from skimage.filters import gaussian
from skimage.util import img_as_ubyte

SUPERSAMPLING = 4  # masks are drawn this many times larger and averaged, which smooths their edges
ELLIPSE_STEPS = 48  # sides of the polygon that stands for an ellipse
_INVISIBLE = 1e-3  # cover that is under half of an 8-bit grey level, and so not worth painting

Placement = Callable[[np.ndarray], np.ndarray]
"""Takes points from a drawing's own coordinates to pixels."""


def rgb(code: str) -> np.ndarray:
    """The colour (3,) of a code such as "#ff8000"."""
    return np.array(ImageColor.getrgb(code), dtype=np.float32) / 255


def mix(start: np.ndarray, end: np.ndarray, share: ArrayLike) -> np.ndarray:
    """Blend two colours or pictures; `share` is a number or a mask."""
    return start + (end - start) * np.clip(share, 0, 1)[..., None]


def spline(knots: ArrayLike, steps: int = 12, *, closed: bool = False) -> np.ndarray:
    """A smooth curve whose point `steps * k` is exactly knot k."""
    knots = np.asarray(knots, dtype=complex)
    knots = np.append(knots, knots[:1]) if closed else knots
    curve = CubicSpline(np.arange(len(knots)), knots, bc_type="periodic" if closed else "natural")
    return curve(np.linspace(0, len(knots) - 1, steps * (len(knots) - 1) + 1))


def ellipse(centre: complex, width: float, height: float | None = None) -> np.ndarray:
    """A closed outline with the given half-axes, clockwise from the right. With no height, a circle."""
    turn = np.linspace(0, 2 * np.pi, ELLIPSE_STEPS + 1)
    return centre + width * np.cos(turn) + 1j * (height or width) * np.sin(turn)


def normals(curve: np.ndarray) -> np.ndarray:
    """Unit normals, pointing out of a clockwise outline."""
    return -1j * np.exp(1j * np.angle(np.gradient(curve)))


def ribbon(curve: np.ndarray, *widths: float) -> np.ndarray:
    """The outline of a brush stroke whose width passes evenly through `widths`."""
    width = np.interp(np.linspace(0, len(widths) - 1, len(curve)), np.arange(len(widths)), widths)
    side = normals(curve) * width / 2
    return np.concatenate([curve + side, (curve - side)[::-1]])


def scatter(rng: np.random.Generator, count: int) -> np.ndarray:
    """Normally distributed points."""
    return rng.normal(size=count) + 1j * rng.normal(size=count)


def blur(mask: np.ndarray, pixels: float) -> np.ndarray:
    """A mask or picture under a Gaussian with a standard deviation of `pixels`."""
    return gaussian(mask, pixels, truncate=3, channel_axis=-1 if mask.ndim == 3 else None)


def clouds(rng: np.random.Generator, shape: tuple[int, ...], down: float, across: float = 0) -> np.ndarray:
    """Smooth noise (rows, columns) of about unit strength.

    Its features are `down` pixels tall, and as wide unless `across` says otherwise.
    """
    rows = int(shape[0] / down) + 2
    columns = int(shape[1] / (across or down)) + 2
    coarse = rng.normal(size=(rows, columns))
    image = Image.fromarray(coarse.astype(np.float32))
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BICUBIC))


def relief(height: np.ndarray, light: complex) -> np.ndarray:
    """How much each pixel of a height map faces the light (to 1) or turns from it (to -1)."""
    down, across = np.gradient(height)
    return -(across * light.real + down * light.imag) / np.sqrt(1 + across**2 + down**2)


@dataclass
class Painting:
    """Pixels (rows, columns, channels) in 0 to 1, and the map from drawing coordinates onto them."""

    pixels: np.ndarray
    place: Placement = np.asarray

    @property
    def shape(self) -> tuple[int, ...]:
        """The rows and columns of a mask for this canvas."""
        return self.pixels.shape[:2]

    def locate(self, points: ArrayLike) -> np.ndarray:
        """Where drawn points land, as (row, column)."""
        placed = self.place(np.asarray(points))
        return np.stack([placed.imag, placed.real], axis=-1)

    def mask(self, outlines: np.ndarray | Iterable[np.ndarray], soft: float = 0) -> np.ndarray:
        """How much of each pixel the outlines cover, blurred by `soft` pixels."""
        image = Image.new("L", (self.shape[1] * SUPERSAMPLING, self.shape[0] * SUPERSAMPLING))
        pen = ImageDraw.Draw(image)
        if isinstance(outlines, np.ndarray):
            outlines = [outlines]
        for outline in outlines:
            # Pixel centres are on whole numbers, so the image's corner is at -0.5.
            corners = np.floor((self.locate(outline)[:, ::-1] + 0.5) * SUPERSAMPLING)
            pen.polygon(corners.ravel().tolist(), fill=255)
        cover = np.asarray(image.reduce(SUPERSAMPLING), dtype=np.float32) / 255
        return blur(cover, soft) if soft else cover

    def paint(self, mask: np.ndarray, colour: np.ndarray) -> None:
        """Lay a colour, or a whole picture, through a mask."""
        touched = mask > _INVISIBLE
        colour = colour[touched] if colour.ndim == 3 else colour
        self.pixels[touched] = mix(self.pixels[touched], colour, mask[touched])

    def shade(self, mask: np.ndarray, colour: np.ndarray) -> None:
        """Darken through a mask, as a coloured shadow does."""
        self.pixels *= 1 - np.clip(mask, 0, 1)[..., None] * (1 - colour)

    def cast_shadow(self, mask: np.ndarray, offset: complex, soft: float, strength: float) -> None:
        """Darken under a mask that is moved by `offset` pixels and blurred by `soft`."""
        moved = ndimage.shift(blur(mask, soft), (offset.imag, offset.real), order=1, mode="nearest")
        self.shade(strength * moved, rgb("#38303c"))


def to_bytes(pixels: np.ndarray) -> np.ndarray:
    """Intensities from 0 to 1 as 8-bit pixels; those beyond are clipped."""
    return img_as_ubyte(np.clip(pixels, 0, 1))
