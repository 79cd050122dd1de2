"""Finding images, and reading any of them as one of a few kinds of array."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from workbench.data import decoders
from workbench.data.decoders import Header
from workbench.errors import WorkbenchError

_PICTURE = decoders.Picture()
_DICOM = decoders.Dicom()
_VIDEO = decoders.Video()
DECODERS: dict[str, decoders.Decoder] = {
    **dict.fromkeys((".jpg", ".jpeg", ".png", ".bmp", ".webp", ".pgm", ".ppm"), _PICTURE),
    **dict.fromkeys((".jpe", ".jfif", ".jp2", ".gif", ".pbm", ".pnm", ".heic", ".heif", ".hif"), _PICTURE),
    **dict.fromkeys((".tif", ".tiff"), decoders.Tiff()),
    **dict.fromkeys((".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm"), _VIDEO),
    **dict.fromkeys((".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".h264", ".3gp"), _VIDEO),
    **dict.fromkeys((".dcm", ".dicom"), _DICOM),
}
# Files that are listed as images although no decoder reads them, so that each is reported; by what to save as.
UNDECODABLE = {
    **dict.fromkeys((".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".dng", ".orf", ".rw2"), "TIFF or JPEG"),
    **dict.fromkeys(
        (".raf", ".pef", ".srw", ".psd", ".xcf", ".jxl", ".avif", ".exr", ".tga"), "TIFF or JPEG"
    ),
    **dict.fromkeys((".czi", ".nd2", ".lif", ".lsm", ".oib", ".oir", ".zvi", ".vsi", ".ims"), "TIFF"),
    **dict.fromkeys((".svs", ".ndpi", ".dm3", ".dm4", ".mrc", ".nii", ".nrrd", ".mha"), "TIFF"),
    **dict.fromkeys((".seq", ".cine", ".mraw", ".fmf", ".ufmf", ".flv", ".ogv", ".mxf"), "MP4"),
}
MAX_FRAMES = 1_000_000

_STRAY = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "~$")
# How far a frame may lie from its place at an even rate, in frames. One dropped frame moves some by a half.
_STEADY = 0.4
_DIGITS = re.compile(r"([0-9]{1,30})")
# How bright, as a share of white, a drawing must be on average to be laid on black rather than on white.
# If it were lower, cut-out photographs of one kind of specimen would get different grounds.
_WHITE_INK = 0.85


class _Turn(NamedTuple):
    """What makes stored pixels upright, in this order."""

    transpose: bool = False
    flip_rows: bool = False
    flip_columns: bool = False


_TURNS = {  # by EXIF orientation
    2: _Turn(flip_columns=True),
    3: _Turn(flip_rows=True, flip_columns=True),
    4: _Turn(flip_rows=True),
    5: _Turn(transpose=True),
    6: _Turn(transpose=True, flip_columns=True),
    7: _Turn(transpose=True, flip_rows=True, flip_columns=True),
    8: _Turn(transpose=True, flip_rows=True),
}


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `2` before `10`."""
    parts = _DIGITS.split(name.casefold())
    parts[1::2] = map(int, parts[1::2])
    return parts, name


def suffix_of(name: str | Path) -> str:
    """A name's suffix, with its dot, in lower case."""
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 (a Path for each of 50,000 names is slow)


def is_image(name: str | Path) -> bool:
    """Whether a name has the suffix of an image, stack or video, even of a kind that cannot be decoded."""
    return suffix_of(name) in DECODERS or suffix_of(name) in UNDECODABLE


def is_video(name: str | Path) -> bool:
    """Whether a name has the suffix of a video."""
    return DECODERS.get(suffix_of(name)) is _VIDEO


def is_package(name: str | Path) -> bool:
    """Whether a name is a SLEAP project's. That is an annotation file, but it may hold its own pictures."""
    return suffix_of(name) == ".slp"


def is_image_file(path: Path) -> bool:
    """As `is_image`, but also true of a DICOM file that is named as scanners name them, with no suffix."""
    return is_image(path) or _is_bare_dicom(path)


def images_among(folder: Path, names: Iterable[str]) -> list[str]:
    """Those of the paths from `folder` that are images. A raw file gives way to the JPEG of the same name."""
    found = [name for name in names if is_image(name) or (_is_bare(name) and _is_bare_dicom(folder / name))]
    undecodable = {name for name in found if suffix_of(name) in UNDECODABLE}
    if not undecodable:
        return found
    converted = {name.rpartition(".")[0] for name in found if name not in undecodable}
    return [name for name in found if name not in undecodable or name.rpartition(".")[0] not in converted]


def _is_bare(name: str | Path) -> bool:
    """Whether a name is as scanners give them: IM0001, a UID such as 1.2.840.17, or Siemens' 0001.IMA."""
    suffix = suffix_of(name)
    return suffix in ("", ".ima") or suffix[1:].isdigit()


def _is_bare_dicom(path: Path) -> bool:
    return _is_bare(path) and decoders.is_dicom_image(path)


def find_files(folder: Path) -> list[str]:
    """Relative paths of the visible files at any depth, in natural order. Links keep their names."""
    found: list[str] = []
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if not name.startswith(_STRAY) and os.path.realpath(Path(parent, name)) not in visited
        ]
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        found += (prefix + name for name in files if not name.startswith(_STRAY))
    return sorted(found, key=natural_order)


def find_images(folder: Path) -> list[str]:
    """Relative paths of the images, stacks and videos at any depth, in natural order."""
    return images_among(folder, find_files(folder))


def load_image(path: Path, frame: int = 0) -> np.ndarray:
    """One frame, upright, as (rows, columns) or (rows, columns, 3) of uint8, uint16 or finite float32."""
    with _decoding(path) as decoder:
        pixels, orientation = decoder.read(Path(path), frame)
        turn = _TURNS.get(orientation, _Turn())
        pixels = _plain(pixels)
        if turn.transpose:
            pixels = pixels.swapaxes(0, 1)
        if turn.flip_rows:
            pixels = pixels[::-1]
        if turn.flip_columns:
            pixels = pixels[:, ::-1]
        return np.ascontiguousarray(pixels)


def as_8_bit(pixels: np.ndarray) -> np.ndarray:
    """Pixels as uint8. Those of any other type are stretched from their darkest to their brightest."""
    if pixels.dtype == np.uint8:
        return pixels
    return np.interp(pixels, (pixels.min(), pixels.max()), (0, 255)).round().astype(np.uint8)


def frame_count(path: Path) -> int:
    """How many frames a file holds. Ordinary pictures are not opened."""
    with _decoding(path) as decoder:
        if (count := decoder.count(Path(path))) > MAX_FRAMES:
            raise ValueError(f"its {count:,} frames are past the limit of {MAX_FRAMES:,}")
        return count


def frame_times(path: Path) -> np.ndarray | None:
    """The seconds (frames,) from the first frame to each; None for a picture, or a stack with no interval.

    They increase, and are true where the rate varies or frames were dropped.
    """
    with _decoding(path) as decoder:
        return decoder.times(Path(path))


def has_steady_rate(path: Path) -> bool:
    """Whether every program numbers a file's frames alike. Those that seek by time go astray in an uneven video."""
    times = frame_times(path) if is_video(path) else None
    if times is None or len(times) < 3:
        return True
    steady, interval = np.linspace(0, times[-1], len(times), retstep=True)
    return bool(np.abs(times - steady).max() < _STEADY * interval)


def read_header(path: Path, frame: int = 0) -> Header:
    """An image's size as stored and its orientation, with the spacing, aspect and layout that it states.

    The frame matters only in a SLEAP package, whose pictures may come from videos of different sizes.
    """
    with _decoding(path) as decoder:
        if isinstance(decoder, decoders.SleapPackage):
            return Header(*decoder.read(Path(path), frame)[0].shape[:2])
        header = decoder.header(Path(path))
    if header.spacing and _TURNS.get(header.orientation, _Turn()).transpose:
        turned = header.spacing._replace(height=header.spacing.width, width=header.spacing.height)
        return header._replace(spacing=turned, aspect=turned.aspect)
    return header._replace(aspect=header.spacing.aspect) if header.spacing else header


def upright_size(header: Header) -> tuple[int, int]:
    """(rows, columns) of the image as it is shown."""
    turn = _TURNS.get(header.orientation, _Turn())
    return (header.columns, header.rows) if turn.transpose else (header.rows, header.columns)


def upright_points(points: np.ndarray, header: Header) -> np.ndarray:
    """Where (row, column) points on the stored pixels fall in the upright image."""
    turn = _TURNS.get(header.orientation, _Turn())
    points = points[:, ::-1] if turn.transpose else points
    flips = (turn.flip_rows, turn.flip_columns)
    return np.where(flips, np.array(upright_size(header)) - 1 - points, points)


@contextmanager
def _decoding(path: Path) -> Iterator[decoders.Decoder]:
    """The decoder of a file. Whatever goes wrong in the block becomes a sentence that names the file."""
    suffix = suffix_of(path)
    try:
        if suffix in UNDECODABLE:
            Path(path).stat()  # an absent file is reported as that
            raise ValueError(f"{suffix} files cannot be decoded; save it as {UNDECODABLE[suffix]}")
        if is_package(path):
            yield decoders.SleapPackage()
        else:
            yield _DICOM if _is_bare_dicom(Path(path)) else DECODERS.get(suffix, _PICTURE)
    except FileNotFoundError as error:
        raise WorkbenchError(f"The image {path} is absent.") from error
    except Image.DecompressionBombError as error:
        raise WorkbenchError(
            f"{path} is past the limit of {decoders.MAX_PIXELS // 10**6} megapixels."
        ) from error
    except Image.UnidentifiedImageError as error:
        raise WorkbenchError(f"{path} cannot be read: it is damaged, or is not an image.") from error
    except Exception as error:  # each library has its own errors for a damaged file
        cause = " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")
        raise WorkbenchError(f"{path} cannot be read as an image: {cause or 'it is damaged'}.") from error


def _plain(pixels: np.ndarray) -> np.ndarray:
    """Grey or RGB with no opacity, in one of three kinds of number. Values are not rescaled."""
    if pixels.ndim not in (2, 3) or not pixels.size or pixels.dtype.kind not in "buif":
        raise ValueError("it does not hold a plane of grey or colour values")
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        pixels = _on_a_ground(pixels[..., :-1], pixels[..., -1])
    if pixels.ndim == 3:
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    if pixels.dtype.kind == "b":
        return np.where(pixels, np.uint8(255), np.uint8(0))
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        return pixels.astype(np.uint8 if pixels.itemsize == 1 else np.uint16, copy=False)
    with np.errstate(over="ignore"):
        pixels = pixels.astype(np.float32)
    if not (finite := np.isfinite(pixels)).all():
        known = pixels[finite] if finite.any() else np.zeros(1)
        np.nan_to_num(pixels, copy=False, nan=known.min(), neginf=known.min(), posinf=known.max())
    return pixels


def _on_a_ground(colours: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    """The (rows, columns, channels) colours as they show on white, or on black if they are white themselves."""
    full = np.iinfo(opacity.dtype).max if opacity.dtype.kind in "ui" else 1
    solid = np.count_nonzero(opacity == full)
    clear = np.count_nonzero(opacity == 0)
    # A true opacity is mostly clear or solid. Anything else is a microscope's further channel, or padding.
    if opacity.size in (solid, clear) or solid + clear < opacity.size / 2:
        return colours
    shares = opacity[..., None] / np.float32(full)
    ink = colours * shares
    is_white = ink.mean() > _WHITE_INK * full * shares.mean()
    shown = ink if is_white else ink + (1 - shares) * np.float32(full)
    return (shown if colours.dtype.kind == "f" else np.rint(shown)).astype(colours.dtype)
