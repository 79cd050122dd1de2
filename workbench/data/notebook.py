"""How a set and tracks look in a notebook: their summary, and a small picture."""

import base64
import html
import io
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw

from workbench.data.colours import COLOURS
from workbench.data.images import as_8_bit, load_image
from workbench.errors import WorkbenchError

if TYPE_CHECKING:
    from workbench.data.image_set import ImageSet
    from workbench.data.tracks import Tracks

_MOST_PICTURES = 5  # of a set; each is decoded whole, so more would keep a notebook waiting
_THUMBNAIL = 180  # pixels along a picture's longer side
_TRACK_PICTURE = 480  # the same, for the frame on which tracks are drawn
_DOT = 2  # a landmark's radius, in a thumbnail's pixels


def set_as_html(images: "ImageSet") -> str:
    """A set's summary, and its first annotated examples with their points."""
    pictures = []
    for example in islice(images.annotated() or images, _MOST_PICTURES):
        try:
            picture, scale = _reduced(images.pixels(example), _THUMBNAIL)
        except WorkbenchError:
            continue
        for x, y in _places(example.points, scale):
            ImageDraw.Draw(picture).circle((x, y), _DOT, fill=COLOURS[0], outline="black")
        pictures.append((picture, str(example.key)))
    return _page(images, pictures)


def tracks_as_html(tracks: "Tracks") -> str:
    """The summary of tracks, and the path of each individual's centre over the first frame."""
    try:
        pixels = load_image(tracks.root / tracks.images[0], int(tracks.frames[0]))
    except WorkbenchError:  # the frames were arrays
        return _page(tracks, [])
    picture, scale = _reduced(pixels, _TRACK_PICTURE)
    for number in range(len(tracks.names)):
        path = _places(tracks.points[:, number].mean(axis=1), scale)
        ImageDraw.Draw(picture).line(path, COLOURS[number % len(COLOURS)], width=_DOT)
    return _page(tracks, [(picture, tracks.images[0])])


def _reduced(pixels: np.ndarray, side: int) -> tuple[Image.Image, float]:
    """A colour picture that is at most `side` pixels long, and its scale."""
    picture = Image.fromarray(as_8_bit(pixels))
    picture.thumbnail((side, side))
    return picture.convert("RGB"), picture.width / pixels.shape[1]


def _places(points: np.ndarray, scale: float) -> list[tuple[float, float]]:
    """The (x, y) of those points (n, 2) that are known, on a reduced picture."""
    known = (points[np.isfinite(points[:, 0])] + 0.5) * scale - 0.5
    return [(column, row) for row, column in known.tolist()]


def _page(subject: object, pictures: Iterable[tuple[Image.Image, str]]) -> str:
    tags = []
    for picture, title in pictures:
        file = io.BytesIO()
        picture.save(file, "JPEG", quality=90)
        data = base64.b64encode(file.getvalue()).decode()
        tags.append(
            f'<img src="data:image/jpeg;base64,{data}" alt="{html.escape(title)}" style="display:inline">'
        )
    return f"<pre>{html.escape(repr(subject))}</pre>{' '.join(tags)}"
