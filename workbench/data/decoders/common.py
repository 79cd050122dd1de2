"""What every decoder gives, and the limits that they share."""

from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

MAX_PIXELS = 250_000_000


class Spacing(NamedTuple):
    """The size of one pixel of the upright image, in `unit`, as the file states it and ImageJ measures."""

    height: float
    width: float
    unit: str
    nominal: bool = False  # from dots per inch or centimetre alone, which is often only a size to print at
    origin: tuple[float, float] = (0.0, 0.0)  # the (row, column) from which ImageJ measures
    magnification: float = 1.0  # a radiograph shows the patient this many times too large

    @property
    def aspect(self) -> float:
        """A pixel's height over its width."""
        return self.height / self.width


class Hyperstack(NamedTuple):
    """How a stack's frames are arranged in channels, slices and times."""

    channels: int
    slices: int
    times: int
    order: str = "CZT"  # of channels, slices (Z) and times, from the one that varies fastest

    def frame(self, channel: int = 0, slice: int = 0, time: int = 0) -> int:
        """The frame at a position. All four count from 0."""
        axes = {"C": (channel, self.channels), "Z": (slice, self.slices), "T": (time, self.times)}
        frame = 0
        for place, length in (axes[name] for name in reversed(self.order)):
            frame = frame * length + place
        return frame


class Header(NamedTuple):
    """What a file says of its pixels. The size is as stored, before `orientation` is applied."""

    rows: int
    columns: int
    orientation: int = 1  # the EXIF code of the turn that makes the pixels upright
    spacing: Spacing | None = None
    hyperstack: Hyperstack | None = None
    aspect: float = 1.0  # a pixel's height over its width, which a file may state without any spacing


class Decoder(Protocol):
    """Reads one kind of file. It may raise any error; `images` turns them into sentences."""

    def count(self, path: Path) -> int:
        """How many frames the file holds."""

    def header(self, path: Path) -> Header:
        """The header of the first frame."""

    def read(self, path: Path, frame: int) -> tuple[np.ndarray, int]:
        """The pixels as (rows, columns[, channels]), and the orientation that has yet to be applied.

        A second channel after grey, or a fourth after colour, is the opacity.
        """

    def times(self, path: Path) -> np.ndarray | None:
        """The seconds (frames,) from the first frame to each, or None if the file does not tell."""


def check_size(rows: int, columns: int) -> None:
    """Refuse an image past the limit, before memory is taken for it."""
    if rows * columns > MAX_PIXELS:
        raise ValueError(f"{columns} × {rows} is past the limit of {MAX_PIXELS // 10**6} megapixels")


def check_frame(frame: int, count: int) -> None:
    """Refuse a frame that a file of `count` frames lacks."""
    if not 0 <= frame < count:
        raise ValueError(f"it has no frame {frame}")


def import_extra(module: str, extra: str) -> Any:
    """A module of an optional dependency, or an error that says how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ValueError(f"it needs the {extra} extra (pip install 'aam-workbench[{extra}]')") from error


def file_version(path: Path) -> tuple[Path, int, int, int]:
    """A key for caches, which changes when the file does."""
    status = path.stat()
    return path.absolute(), status.st_ino, status.st_mtime_ns, status.st_size
