"""TIFF, through tifffile and imagecodecs. Each page is a frame."""

import math
import re
import struct
from array import array
from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench.data.decoders import ome
from workbench.data.decoders.common import (
    Header,
    Hyperstack,
    Spacing,
    check_frame,
    check_size,
    file_version,
)

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_RESOLUTION_UNITS = {2: "inch", 3: "cm"}
_YCBCR = 6  # as a photometric interpretation
_JPEG = (6, 7, 33007, 34892)  # the compressions whose decoder turns YCbCr into RGB itself
_SCREEN_DPI = 72  # what programs write when they know no resolution
_MICRONS = ("um", "micron", "microns", "μm")
_SECONDS = {"sec": 1, "s": 1, "ms": 1e-3, "msec": 1e-3, "min": 60, "h": 3600, "hour": 3600}  # in each unit
_OPACITY = {1: "premultiplied", 2: "plain"}  # the kinds of extra sample that are an opacity


def is_tiff(path: Path) -> bool:
    """Whether a file starts as a TIFF does, whatever it is called."""
    with path.open("rb") as file:
        return file.read(4) in _SIGNATURES


class Tiff:
    """A picture or a stack. A hyperstack's channels are frames too."""

    def count(self, path: Path) -> int:
        """How many frames the file holds."""
        return len(_index(*file_version(path)).offsets)

    def header(self, path: Path) -> Header:
        """The first page's size and orientation, with the calibration and layout that ImageJ or OME gives."""
        with _open(path) as tiff:
            page = tiff.pages.first
            imagej = tiff.imagej_metadata or {}
            described = ome.description(tiff.ome_metadata)
            spacing = ome.spacing(described) or _spacing(page, imagej)
            layout = _hyperstack(imagej) or ome.hyperstack(described, page.samplesperpixel)
            return Header(page.imagelength, page.imagewidth, _orientation(page), spacing, layout)

    def times(self, path: Path) -> np.ndarray | None:
        """From the interval that ImageJ or OME states, where each frame is a time of its own."""
        with _open(path) as tiff:
            imagej = tiff.imagej_metadata or {}
            described = ome.description(tiff.ome_metadata)
        interval = float(imagej.get("finterval") or described.get("TimeIncrement") or 0)
        interval *= _SECONDS.get(imagej.get("tunit") or described.get("TimeIncrementUnit") or "s", 0)
        layout = self.header(path).hyperstack
        count = self.count(path)
        # A plain stack calls its frames slices, whatever they are.
        is_series = layout is not None and count in (layout.times, layout.slices)
        return np.arange(count) * interval if is_series and 0 < interval < math.inf else None

    def read(self, path: Path, frame: int) -> tuple[np.ndarray, int]:
        """One frame, in a time that does not depend on its place once the file has been indexed."""
        with _open(path) as tiff:
            page = tiff.pages.first
            start = None
            if frame:
                index = _index(*file_version(path))
                check_frame(frame, len(index.offsets))
                if index.one_directory:
                    start = index.offsets[frame]
                else:
                    tiff.filehandle.seek(index.offsets[frame])
                    page = import_module("tifffile").TiffPage(tiff, index=frame)
            # Four samples count as one pixel, so that the limit bounds the memory of any page.
            check_size(
                page.imagelength, page.imagewidth * page.imagedepth * math.ceil(page.samplesperpixel / 4)
            )
            if page.photometric == _YCBCR and page.compression not in _JPEG:
                return _from_ycbcr(path, frame, page), 1
            if start is None:
                samples = page.asarray()
            else:
                samples = tiff.filehandle.read_array(tiff.byteorder + page.dtype.char, page.size, start)
                samples = samples.reshape(page.shape)
            if page.axes[0] == "S":
                samples = np.moveaxis(samples, 0, -1)
            return _as_seen(samples, page), _orientation(page)


class _TiffIndex(NamedTuple):
    offsets: Sequence[int]  # of each frame's directory; or of its pixels, if there is only one directory
    one_directory: bool = False


def _open(path: Path) -> Any:
    # Left to recognise these microscopes' files, tifffile would read every page on opening.
    return import_module("tifffile").TiffFile(path, is_lsm=False, is_ndpi=False, is_scanimage=False)


@lru_cache(maxsize=16)
def _index(path: Path, *_version: int) -> _TiffIndex:
    """Where each frame is. Directories form a chain, so finding the last means visiting them all."""
    with _open(path) as tiff:
        first = tiff.pages.first
        count = len(tiff.pages)
        if count == 1 and first.is_final:
            # Past 4 GB, ImageJ writes one directory and then the frames end to end.
            stated = (tiff.imagej_metadata or {}).get("images", 1)
            start = first.dataoffsets[0]
            present = min(stated, (tiff.filehandle.size - start) // first.nbytes)
            if present > 1:
                return _TiffIndex(
                    range(start, start + present * first.nbytes, first.nbytes), one_directory=True
                )
        if count == 1 or tiff.pages[1].is_reduced:  # the others are thumbnails or a pyramid
            return _TiffIndex([first.offset])
        return _TiffIndex(array("Q", islice(_directories(tiff), count)))


def _directories(tiff: Any) -> Iterator[int]:
    """The offset of each page's directory. tifffile gives these only by parsing every page, which is slow."""
    file = tiff.filehandle
    layout = tiff.tiff
    offset = tiff.pages.first.offset
    while offset:
        yield offset
        file.seek(offset)
        [tags] = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
        file.seek(offset + layout.tagnosize + tags * layout.tagsize)
        [offset] = struct.unpack(layout.offsetformat, file.read(layout.offsetsize))


def _orientation(page: Any) -> int:
    return int(page.tags.valueof("Orientation", 1))


def _from_ycbcr(path: Path, frame: int, page: Any) -> np.ndarray:
    """RGB by libtiff, as tifffile neither converts these colours nor undoes their subsampling."""
    if _orientation(page) != 1:  # libtiff would do half of the turn
        raise ValueError("it is both turned and in YCbCr; save it as RGB")
    return import_module("imagecodecs").tiff_decode(path.read_bytes(), index=frame, asrgb=True)


def _as_seen(samples: np.ndarray, page: Any) -> np.ndarray:
    """A page's samples as grey or RGB values in which zero is black, perhaps with their opacity."""
    kind = getattr(page.photometric, "name", "")  # an unknown code stays a number
    if kind == "PALETTE":
        # A palette has 16 bits, of which programs fill the high byte or both.
        palette = (page.colormap.T >> 8).astype(np.uint8)
        return palette.take(samples if samples.ndim == 2 else samples[..., 0], axis=0)
    if samples.dtype.kind == "u" and page.bitspersample in (2, 4):
        samples = samples * np.uint8(255 // (2**page.bitspersample - 1))
    if kind == "MINISWHITE":
        samples = samples if samples.ndim == 2 else samples[..., 0]
        if samples.dtype.kind == "f":
            return 1 - samples  # not from each frame's own maximum, which would make a stack flicker
        if samples.dtype.kind == "u" and page.bitspersample > 8:
            return (2**page.bitspersample - 1) - samples
        return ~samples
    if kind == "SEPARATED":
        white = np.iinfo(samples.dtype).max
        light = (white - samples[..., :3]) * ((white - samples[..., 3:4]) / np.float32(white))
        return np.rint(light).astype(samples.dtype)
    return _without_other_samples(samples, page) if samples.ndim == 3 and page.extrasamples else samples


def _without_other_samples(samples: np.ndarray, page: Any) -> np.ndarray:
    """Grey or RGB, with the opacity if there is one. Any other extra sample is a channel that is not shown."""
    colours = 3 if samples.shape[2] >= 3 else 1
    if samples.shape[2] != colours + 1 or page.extrasamples[-1] not in _OPACITY:
        return samples[..., :colours]
    if _OPACITY[page.extrasamples[-1]] == "premultiplied" and samples.dtype.kind == "u":
        full = np.iinfo(samples.dtype).max
        plain = samples[..., :colours] * (np.float32(full) / np.maximum(samples[..., colours:], 1))
        return np.dstack([np.rint(np.minimum(plain, full)).astype(samples.dtype), samples[..., colours]])
    return samples


def _spacing(page: Any, imagej: dict[str, Any]) -> Spacing | None:
    """The calibration in which ImageJ would measure."""
    across = _resolution(page, "XResolution")
    down = _resolution(page, "YResolution") or across
    # ImageJ writes letters outside ASCII as Java escapes.
    unit = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), str(imagej.get("unit", "")))
    nominal = not unit
    unit = unit or _RESOLUTION_UNITS.get(page.tags.valueof("ResolutionUnit"), "")
    if (
        not across
        or unit in ("", "pixel", "pixels")
        or (nominal and unit == "inch" and across == _SCREEN_DPI)
    ):
        return None
    origin = (float(imagej.get("yorigin", 0)), float(imagej.get("xorigin", 0)))
    return Spacing(1 / down, 1 / across, "µm" if unit in _MICRONS else unit, nominal, origin)


def _resolution(page: Any, tag: str) -> float:
    """Pixels a unit, or 0 if the tag gives none."""
    match page.tags.valueof(tag):
        case (pixels, units) if pixels > 0 and units > 0:
            return pixels / units
    return 0.0


def _hyperstack(imagej: dict[str, Any]) -> Hyperstack | None:
    count = int(imagej.get("images", 1))
    if count < 2:
        return None
    channels, slices, times = (int(imagej.get(axis, 1)) for axis in ("channels", "slices", "frames"))
    return (
        Hyperstack(channels, slices, times) if channels * slices * times == count else Hyperstack(1, count, 1)
    )
