"""One library for each kind of image file. All but Pillow are imported on first use."""

import threading
from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import ExifTags, Image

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


def _array(image: Image.Image) -> np.ndarray:
    if image.mode in ("P", "PA"):
        image = image.convert("RGBA")
    elif image.mode in ("CMYK", "YCbCr"):
        image = image.convert("RGB")
    return np.asarray(image)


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
            return _array(image), orientation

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
        # Pillow knows LZW, JPEG and palettes, and turns a TIFF upright itself, but has no 16-bit colour.
        with Image.open(path, formats=["TIFF"]) as image:
            image.seek(frame)
            return _array(image), 1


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

    NEAR = 16  # frames ahead that are quicker to decode than to seek to

    def __init__(self, path: Path, _modified: int) -> None:
        # Only true containers: a playlist under a video's name would open other files or addresses.
        options = {"format_whitelist": "mov,avi,matroska"}
        self._container = _extra("av", "video").open(str(path.absolute()), container_options=options)
        if not self._container.streams.video:
            raise ValueError("it holds no video")
        self._stream = self._container.streams.video[0]
        packets = self._container.demux(self._stream)
        self.times = sorted(each.pts for each in packets if each.pts is not None and not each.is_discard)
        self._frames: Iterator[Any] = iter(())
        self._next = -self.NEAR
        self._lock = threading.Lock()

    def read(self, frame: int) -> np.ndarray:
        _check(self._stream.height, self._stream.width, frame, len(self.times))
        with self._lock:
            picture = self._advance(frame) if 0 <= frame - self._next < self.NEAR else None
            # Where frames are stored out of order a seek can land late, so try further back too.
            for start in (frame, max(frame - self.NEAR, 0), 0):
                if picture is None:
                    self._container.seek(self.times[start] - (start == 0), stream=self._stream)
                    self._frames = self._container.decode(self._stream)
                    picture = self._advance(frame)
            if picture is None:
                raise ValueError(f"frame {frame} is damaged")
            self._next = frame + 1
            return np.rot90(picture.to_ndarray(format="rgb24"), round(picture.rotation / 90))

    def _advance(self, frame: int) -> Any:
        picture = next((each for each in self._frames if each.pts >= self.times[frame]), None)
        return picture if picture is not None and picture.pts == self.times[frame] else None


_player = lru_cache(maxsize=4)(_Player)
