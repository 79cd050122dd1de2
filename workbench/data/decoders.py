"""One library for each kind of image file. All but Pillow are imported on first use."""

import sys
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import ExifTags, Image, ImageFile

MAX_PIXELS = 250_000_000
Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Pillow's own limit is below what cameras now take


class Header(NamedTuple):
    """The size of the pixels as stored, and the EXIF code of the turn that makes them upright."""

    rows: int
    columns: int
    orientation: int = 1


class Decoder(Protocol):
    def count(self, path: Path) -> int: ...

    def header(self, path: Path) -> Header: ...

    def read(self, path: Path, frame: int) -> tuple[np.ndarray, int]:
        """The pixels, channels last, and the orientation that has yet to be applied."""


def _check(rows: int, columns: int, frame: int = 0, count: int = 1) -> None:
    if rows * columns > MAX_PIXELS:
        raise ValueError(f"{columns} × {rows} is past the limit of {MAX_PIXELS // 10**6} megapixels")
    if not 0 <= frame < count:
        raise ValueError(f"it has no frame {frame}")


def _extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ValueError(f"it needs the {extra} extra (pip install 'aam-workbench[{extra}]')") from error


def _array(image: ImageFile.ImageFile, path: Path) -> np.ndarray:
    if image.mode in ("P", "PA", "CMYK", "YCbCr"):
        return np.asarray(image.convert("RGBA" if image.mode[0] == "P" else "RGB"))
    low_tiles = [tile._replace(args=args) for tile in image.tile if (args := _low_bytes(tile.args))]
    if not low_tiles:
        return np.asarray(image)
    # Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit pictures 16 levels.
    with Image.open(path, formats=Picture.FORMATS) as again:
        again.seek(image.tell())
        again.tile = low_tiles
        return np.asarray(image).astype(np.uint16) << 8 | np.asarray(again)


def _low_bytes(args: Any) -> Any:
    """A tile's decoder arguments with the byte order reversed, if it holds 16-bit colour."""
    if isinstance(args, tuple) and args:
        return (layout := _low_bytes(args[0])) and (layout, *args[1:])
    if isinstance(args, str) and args[:-1] in ("RGB;16", "RGBA;16"):
        big = args[-1] == "B" or (args[-1] == "N" and sys.byteorder == "big")
        return args[:-1] + ("L" if big else "B")
    return None


class Picture:
    """JPEG, PNG and the like: one frame."""

    # Whatever a file is called, Pillow may not hand it to an outside program, as it would PostScript.
    FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP")

    def count(self, path: Path) -> int:
        return 1

    def header(self, path: Path) -> Header:
        with Image.open(path, formats=self.FORMATS) as image:
            return Header(image.height, image.width, self._orientation(image))

    def read(self, path: Path, frame: int) -> tuple[np.ndarray, int]:
        with Image.open(path, formats=self.FORMATS) as image:
            _check(image.height, image.width, frame)
            orientation = self._orientation(image)
            return _array(image, path), orientation

    @staticmethod
    def _orientation(image: Image.Image) -> int:
        # Asked of a PNG that has shown no EXIF block, Pillow would decode it all to look further.
        code = image.getexif().get(ExifTags.Base.Orientation) if "exif" in image.info else 1
        return code if isinstance(code, int) and 1 <= code <= 8 else 1


PICTURE = Picture()


class Tiff:
    """Each page is a frame."""

    def count(self, path: Path) -> int:
        with import_module("tifffile").TiffFile(path) as tiff:
            count = len(tiff.pages)
            return 1 if count > 1 and tiff.pages[1].is_reduced else count

    def header(self, path: Path) -> Header:
        with import_module("tifffile").TiffFile(path) as tiff:
            page = tiff.pages.first
            return Header(page.imagelength, page.imagewidth, int(page.tags.valueof("Orientation", 1)))

    def read(self, path: Path, frame: int) -> tuple[np.ndarray, int]:
        tifffile = import_module("tifffile")
        with tifffile.TiffFile(path) as tiff:
            _check(0, 0, frame, len(tiff.pages) if frame else 1)
            page = tiff.pages[frame].aspage()
            _check(page.imagelength, page.imagewidth * page.imagedepth * -(-page.samplesperpixel // 4))
            plain = page.photometric in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
            if plain and page.compression in tifffile.TIFF.DECOMPRESSORS and page.bitspersample % 8 == 0:
                pixels = page.asarray()
                pixels = np.moveaxis(pixels, 0, -1) if page.axes[0] == "S" else pixels
                return pixels, int(page.tags.valueof("Orientation", 1))
        # Pillow knows LZW, JPEG and palettes, and turns a TIFF upright itself.
        with Image.open(path, formats=["TIFF"]) as image:
            image.seek(frame)
            return _array(image, path), 1


class Dicom:
    def count(self, path: Path) -> int:
        return int(self._tags(path).get("NumberOfFrames") or 1)

    def header(self, path: Path) -> Header:
        tags = self._tags(path)
        return Header(tags.Rows, tags.Columns)

    def read(self, path: Path, frame: int) -> tuple[np.ndarray, int]:
        tags, tools = self._tags(path), _extra("pydicom.pixels", "dicom")
        _check(tags.Rows, tags.Columns, frame, int(tags.get("NumberOfFrames") or 1))
        pixels = tools.pixel_array(path, index=frame)
        if tags.PhotometricInterpretation == "PALETTE COLOR":
            return tools.apply_color_lut(pixels, tags), 1
        pixels = tools.apply_modality_lut(pixels, tags)
        return (pixels.max() - pixels if tags.PhotometricInterpretation == "MONOCHROME1" else pixels), 1

    @staticmethod
    def _tags(path: Path) -> Any:
        return _extra("pydicom", "dicom").dcmread(path, stop_before_pixels=True)


class Video:
    def count(self, path: Path) -> int:
        return len(_player(path, path.stat().st_mtime_ns).times)

    def header(self, path: Path) -> Header:
        return Header(*self.read(path, 0)[0].shape[:2])

    def read(self, path: Path, frame: int) -> tuple[np.ndarray, int]:
        return _player(path, path.stat().st_mtime_ns).read(frame), 1


class _Player:
    """An open video that keeps its place, so that the next frame costs one decode."""

    def __init__(self, path: Path, _modified: int) -> None:
        # Only true containers: a playlist under a video's name would open other files or addresses.
        options = {"format_whitelist": "mov,avi,matroska"}
        self._container = _extra("av", "video").open(str(path.absolute()), container_options=options)
        if not self._container.streams.video:
            raise ValueError("it holds no video")
        self._stream = self._container.streams.video[0]
        packets = [
            (packet.pts, packet.is_keyframe)
            for packet in self._container.demux(self._stream)
            if packet.pts is not None and not packet.is_discard
        ]
        self.times = sorted(time for time, _ in packets)
        self._keyframes = sorted({0, *(bisect_left(self.times, time) for time, key in packets if key)})
        self._frames: Iterator[Any] = iter(())
        self._next = -1  # the frame that `_frames` yields next, if known
        self._lock = threading.Lock()

    def read(self, frame: int) -> np.ndarray:
        _check(self._stream.height, self._stream.width, frame, len(self.times))
        with self._lock:
            place = bisect_right(self._keyframes, frame) - 1
            position, self._next = self._next, -1
            if not self._keyframes[place] <= position <= frame:
                position = self._seek(place)
            # Frames are counted from a keyframe, since the times of the others are wrong in some files.
            picture = next(islice(self._frames, frame - position, None), None)
            if picture is None:
                raise ValueError(f"frame {frame} is damaged")
            self._next = frame + 1
            return np.rot90(picture.to_ndarray(format="rgb24"), round(picture.rotation / 90))

    def _seek(self, place: int) -> int:
        keyframe = self._keyframes[place]
        self._container.seek(self.times[keyframe], stream=self._stream)
        frames = self._container.decode(self._stream)
        self._frames = dropwhile(lambda each: keyframe > 0 and each.pts < self.times[keyframe], frames)
        return keyframe


_player = lru_cache(maxsize=4)(_Player)
