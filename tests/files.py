"""Small files for the tests of formats, exchange and the project store."""

from fractions import Fraction

import numpy as np
import pytest
import tifffile
from PIL import Image

from workbench.api import Contour, Example, ImageSet, Key, Scheme

HEADER = "image,landmark,x,y\n"


def draw(folder, *names, size=(200, 100), orientation=1):
    """Blank images of (width, height)."""
    exif = Image.Exif()
    exif[274] = orientation
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", size).save(folder / name, **({"exif": exif} if orientation != 1 else {}))


def stack(path, frames=3, **imagej):
    """A blank TIFF of 200 × 100 pixels, with ImageJ's description if any is given."""
    path.parent.mkdir(parents=True, exist_ok=True)
    shape = (*np.atleast_1d(frames), 100, 200)
    details = {"imagej": True, **imagej} if imagej else {"photometric": "minisblack"}
    tifffile.imwrite(path, np.zeros(shape, np.uint8), **details)
    return path


def numbered_film(path, ticks, aspect=1, options=None):
    """A video of 160 × 120 pixels with a frame at each of `ticks`, in thirtieths of a second.

    Its upper half shows the frame's number as eight bars, which `number_shown` reads.
    """
    av = pytest.importorskip("av")
    with av.open(path, "w") as file:
        stream = file.add_stream(
            "libx264", rate=30, width=160, height=120, options={"g": "10", **(options or {})}
        )
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        for number, tick in enumerate(ticks):
            pixels = np.zeros((120, 160, 3), np.uint8)
            pixels[:60] = 255 * (number >> np.arange(8) & 1).repeat(20)[:, None]
            picture = av.VideoFrame.from_ndarray(pixels)
            picture.pts = int(tick)
            file.mux(stream.encode(picture))
        file.mux(stream.encode())
    return path


def number_shown(pixels):
    return sum(1 << bit for bit in range(8) if pixels[30, 20 * bit + 10].mean() > 128)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def table(*images, x=10):
    """A native table that gives each image the landmarks tip, base and side."""
    return HEADER + "".join(
        f"{name},tip,{x},20\n{name},base,30.5,40\n{name},side,50,60.25\n" for name in images
    )


def xy(example):
    """The points as a file gives them, with None where there is none."""
    return [None if np.isnan(x) else (round(x, 4), round(y, 4)) for y, x in example.points.tolist()]


def leaves(folder, count=12):
    """Two drawn images whose landmark names sort, as text, out of order."""
    draw(folder, "a.png", "sub/é b.jpg")
    names = (*(f"p{number}" for number in range(count, 1, -1)), "=tip")
    scheme = Scheme(
        names=names, paths=(Contour(landmarks=names[:4], closed=True), Contour(landmarks=names[4:7]))
    )
    points = np.random.default_rng(0).uniform(2, 95, (2, count, 2))
    examples = (Example.placed(Key("a.png"), points[0]), Example.placed(Key("sub/é b.jpg"), points[1]))
    return ImageSet(folder, scheme, examples, "leaves")
