"""The pictures that SLEAP keeps inside a .pkg.slp, as the frames of one stack."""

import io
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from workbench.data.decoders.common import Header, check_frame, check_size, file_version, import_extra
from workbench.data.hdf5 import checked_member

_RGB_SINCE = 1.4  # the version of the file from which pictures are in RGB unless they say otherwise


class PackedFrame(NamedTuple):
    """One picture of a package."""

    group: str  # of the video that it came from, such as video0
    frame: int  # in that video
    row: int  # in the group's array of pictures


class SleapPackage:
    """The pictures of all the package's videos, one video after another."""

    def count(self, path: Path) -> int:
        """How many pictures the package holds."""
        return len(packed_frames(path))

    def header(self, path: Path) -> Header:
        """The size of the first picture. Those of another video may differ."""
        return Header(*self.read(path, 0)[0].shape[:2])

    def read(self, path: Path, frame: int) -> tuple[np.ndarray, int]:
        """One picture, as SLEAP shows it."""
        frames = packed_frames(path)
        check_frame(frame, len(frames))
        with import_extra("h5py", "sleap").File(path, "r") as store:
            pictures = checked_member(checked_member(store, frames[frame].group), "video")
            if pictures.ndim == 4:  # plain arrays, and not PNG or JPEG
                check_size(*pictures.shape[1:3])
                return pictures[frames[frame].row], 1
            with Image.open(io.BytesIO(pictures[frames[frame].row]), formats=("PNG", "JPEG")) as image:
                check_size(image.height, image.width)
                pixels = np.asarray(image if image.mode in ("L", "I;16") else image.convert("RGB"))
            return (pixels[..., ::-1] if pixels.ndim == 3 and _is_reversed(store, pictures) else pixels), 1

    def times(self, path: Path) -> None:
        """The pictures were picked from their videos, so they have no timing."""


def packed_frames(path: Path) -> list[PackedFrame]:
    """Where each frame of a package came from."""
    return _packed_frames(*file_version(path))


@lru_cache(maxsize=4)
def _packed_frames(path: Path, *_version: int) -> list[PackedFrame]:
    frames = []
    with import_extra("h5py", "sleap").File(path, "r") as store:
        groups = [name for name in store if name.removeprefix("video").isdecimal()]
        for name in sorted(groups, key=lambda name: (len(name), name)):
            group = checked_member(store, name)
            numbers = checked_member(group, "frame_numbers")[()] if "frame_numbers" in group else []
            rows = np.argsort(numbers, kind="stable").tolist()
            frames += [PackedFrame(name, int(numbers[row]), row) for row in rows]
    return frames


def _is_reversed(store: Any, pictures: Any) -> bool:
    """Whether the pictures were encoded with red and blue exchanged, as OpenCV does to an RGB array."""
    is_old = store["metadata"].attrs.get("format_id", 0) < _RGB_SINCE
    return pictures.attrs.get("channel_order", "BGR" if is_old else "RGB") == "BGR"
