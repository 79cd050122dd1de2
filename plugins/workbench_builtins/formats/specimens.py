"""For writers: names for specimens where a format has no paths, and copies of their pictures."""

import posixpath
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from PIL import ExifTags, Image

from workbench.api import Record, WorkbenchError, as_8_bit, distinct, load_image


def common_folder(records: Sequence[Record]) -> str:
    """The folder, as the records spell it, that holds all their images; with its last slash, or empty."""
    shared = posixpath.commonprefix([record.image.split("/")[:-1] for record in records])
    return "".join(f"{part}/" for part in shared)


def specimen_names(records: Sequence[Record], with_folders: bool = True) -> list[str]:
    """A name for each record: its image's path from `common_folder`, less the suffix.

    The suffix or the object's name is kept where two would otherwise be alike. Without `with_folders`, the folders
    too are kept only then.
    """
    start = len(common_folder(records))
    paths = {record.image: record.image[start:] for record in records}
    names: dict[str, str] = {}
    spellings: list[Callable[[str], str]] = [lambda path: posixpath.splitext(path)[0]]
    if not with_folders:
        spellings.append(lambda path: Path(path).stem)
    for spell in spellings:  # the shortest spelling that is unique wins
        uses = Counter(spell(path).casefold() for path in paths.values())
        names |= {image: spell(path) for image, path in paths.items() if uses[spell(path).casefold()] == 1}
    crowds = Counter(record.image for record in records)
    own = (names.get(record.image, paths[record.image]) for record in records)
    return distinct(
        f"{name}_{record.object}" if record.object and crowds[record.image] > 1 else name
        for name, record in zip(own, records, strict=True)
    )


def source_of(record: Record) -> Path:
    """The file of a record's image, which must be there."""
    if record.source is None or not record.source.is_file():
        raise WorkbenchError(f"The image {record.image} is absent, and this format needs a copy of it.")
    return record.source


def is_still(record: Record) -> bool:
    """Whether a record is of an ordinary picture, and not of a video, stack or scan."""
    return record.image.lower().endswith(
        (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".pgm", ".ppm", ".heic", ".heif")
    )


def copy_picture(record: Record, folder: Path, stem: str) -> str:
    """Put the record's frame in `folder` as an upright 8-bit JPEG or PNG, and return its name."""
    source = source_of(record)
    folder.mkdir(parents=True, exist_ok=True)
    if _is_plain(source):
        name = stem + source.suffix.lower()
        shutil.copyfile(source, folder / name)
        return name
    pixels = as_8_bit(load_image(source, record.frame))
    Image.fromarray(pixels).save(folder / f"{stem}.png", compress_level=1)
    return f"{stem}.png"


def is_turned(path: Path) -> bool:
    """Whether a JPEG or PNG has an EXIF rotation, which many programs ignore."""
    try:
        with Image.open(path, formats=("JPEG", "PNG")) as image:
            return "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    except OSError:  # loading it will say what is wrong
        return False


def _is_plain(path: Path) -> bool:
    """Whether every program shows a file's pixels as we do."""
    if path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        return False
    try:
        with Image.open(path, formats=("JPEG", "PNG")) as image:
            return image.mode in ("L", "RGB") and "transparency" not in image.info and not is_turned(path)
    except OSError:  # loading it will say what is wrong
        return False
