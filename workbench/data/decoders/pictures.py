"""JPEG, PNG and other files of one picture, through Pillow; and HEIC, through libheif."""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile

from workbench.data.decoders.common import MAX_PIXELS, Header, check_frame, check_size
from workbench.data.decoders.tiff import Tiff, is_tiff

Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Pillow's own limit is below what cameras now take

# Whatever a file is called, Pillow may not hand it to an outside program, as it would PostScript.
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "WEBP", "JPEG2000")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_PNG_DEPTH_OFFSET = 24  # of the byte that gives the bits of a sample
_LARGEST_16_BIT = 65535


class Picture:
    """One frame, known by its content rather than its suffix."""

    def count(self, path: Path) -> int:
        """Always one, so that listing a folder opens no picture."""
        return 1

    def header(self, path: Path) -> Header:
        """The size as stored, and the EXIF orientation."""
        if is_tiff(path):
            return Tiff().header(path)
        if _is_heic(path):
            return Header(*_open_heic(path).size[::-1])
        with Image.open(path, formats=_FORMATS) as image:
            return Header(image.height, image.width, _orientation(image))

    def read(self, path: Path, frame: int) -> tuple[np.ndarray, int]:
        """The pixels at their full depth, and the EXIF orientation."""
        check_frame(frame, 1)
        if is_tiff(path):
            return Tiff().read(path, frame)
        if _is_heic(path):
            photograph = _open_heic(path)
            check_size(*photograph.size[::-1])
            return np.array(photograph), 1
        with Image.open(path, formats=_FORMATS) as image:
            check_size(image.height, image.width)
            orientation = _orientation(image)
            return _pixels(image, path), orientation

    def times(self, path: Path) -> None:
        """A picture has no timing."""


def _is_heic(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(12)
    return start[4:8] == b"ftyp" and start[8:] in _HEIC_BRANDS


def _open_heic(path: Path) -> Any:
    """A phone's photograph, not yet decoded. libheif turns it upright, so its EXIF orientation is ignored."""
    return import_module("pi_heif").open_heif(path, convert_hdr_to_8bit=False)


def _orientation(image: Image.Image) -> int:
    # Asked of a PNG that has shown no EXIF block, Pillow would decode it all to look further.
    code = image.getexif().get(ExifTags.Base.Orientation) if "exif" in image.info else 1
    return code if isinstance(code, int) and 1 <= code <= 8 else 1


def _pixels(image: ImageFile.ImageFile, path: Path) -> np.ndarray:
    if image.mode in ("P", "PA"):
        return np.asarray(image.convert("RGBA"))
    if image.mode in ("CMYK", "YCbCr"):
        return np.asarray(image.convert("RGB"))
    # Pillow keeps only 8 bits of colour, which leaves a 12-bit picture 16 levels.
    if image.format == "PNG" and image.mode in ("RGB", "RGBA") and _png_depth(path) == 16:
        return import_module("imagecodecs").png_decode(path.read_bytes())
    if image.format == "PPM" and image.mode == "RGB" and (deep := _deep_ppm(image, path)) is not None:
        return deep
    if image.mode in ("L", "RGB") and "transparency" in image.info:  # one colour stands for clear
        return np.asarray(image.convert(image.mode + "A"))
    return np.asarray(image)


def _png_depth(path: Path) -> int:
    with path.open("rb") as file:
        return file.read(_PNG_DEPTH_OFFSET + 1)[_PNG_DEPTH_OFFSET]


def _deep_ppm(image: ImageFile.ImageFile, path: Path) -> np.ndarray | None:
    """The (rows, columns, 3) values of a PPM of more than 8 bits; None for any other."""
    decoder, _, offset, arguments = image.tile[0]
    largest = arguments[-1] if isinstance(arguments, tuple) and decoder != "raw" else 255
    if largest <= 255:
        return None
    count = image.height * image.width * 3
    if decoder == "ppm_plain":
        values = np.array(path.read_bytes()[offset:].split(), np.uint16)
    else:
        values = np.fromfile(path, ">u2", count, offset=offset)
    if largest != _LARGEST_16_BIT:  # the file's own white, stretched as Pillow does for a PGM
        values = np.rint(np.minimum(values, largest) * (_LARGEST_16_BIT / largest))
    return values[:count].astype(np.uint16).reshape(image.height, image.width, 3)
