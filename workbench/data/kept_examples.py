"""The examples that a model file may keep, with their pictures, so that a later training can learn from them too.

They are further members of the model's zip. Pictures are encoded afresh from their pixels, so that nothing else in an
image's file, such as a place or a patient's name, goes with them.
"""

import hashlib
import io
import logging
import posixpath
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import Image
from pydantic import BaseModel

from workbench.data.example import Example, Key, Pass
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError

MODEL_SUFFIX = ".aam"
MOST_BYTES = 2**30  # of all the pictures, which are held in memory while they are learned from

_INDEX = "examples/index.json"
_LARGEST_LOSSLESS = 2_000_000  # pixels; a larger 8-bit picture is kept as a JPEG, at a fifth of the size
_JPEG = {"quality": 95, "subsampling": 0}

log = logging.getLogger("workbench")


class EncodedPicture(NamedTuple):
    """A picture as a PNG, JPEG or TIFF, and the `pixel_digest` of its original."""

    data: bytes
    suffix: str
    digest: str

    @classmethod
    def of(cls, pixels: np.ndarray) -> "EncodedPicture":
        """From (rows, columns) or (rows, columns, 3)."""
        import tifffile  # slow to import

        file = io.BytesIO()
        if pixels.dtype != np.uint8:
            suffix = ".tif"
            tifffile.imwrite(
                file, pixels, compression="zlib", photometric="rgb" if pixels.ndim == 3 else None
            )
        elif pixels.shape[0] * pixels.shape[1] > _LARGEST_LOSSLESS:
            suffix = ".jpg"
            Image.fromarray(pixels).save(file, "JPEG", **_JPEG)
        else:
            suffix = ".png"
            Image.fromarray(pixels).save(file, "PNG", compress_level=3)
        return cls(file.getvalue(), suffix, pixel_digest(pixels))

    def pixels(self) -> np.ndarray:
        """Decode it."""
        import tifffile  # slow to import

        file = io.BytesIO(self.data)
        try:
            if self.suffix != ".tif":
                return np.asarray(Image.open(file, formats=("PNG", "JPEG")))
            with tifffile.TiffFile(file) as tiff:
                if tiff.pages.first.nbytes > MOST_BYTES:
                    raise ValueError("it is too large")
                return tiff.pages.first.asarray()
        except Exception as error:  # each decoder has its own errors
            raise WorkbenchError(
                f"A picture that a model kept is damaged ({type(error).__name__})."
            ) from error


class Pictures(Mapping[str, np.ndarray]):
    """The `arrays` of a set, of which those that are encoded are decoded each time that they are asked for."""

    def __init__(self, stored: Mapping[str, np.ndarray | EncodedPicture]) -> None:
        self.stored = stored

    def __getitem__(self, name: str) -> np.ndarray:
        picture = self.stored[name]
        return picture.pixels() if isinstance(picture, EncodedPicture) else picture

    def __contains__(self, name: object) -> bool:
        return name in self.stored

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)


def stored_pictures(images: ImageSet) -> Mapping[str, np.ndarray | EncodedPicture]:
    """A set's images that have no file, as they are held."""
    return images.arrays.stored if isinstance(images.arrays, Pictures) else images.arrays


def pixel_digest(pixels: np.ndarray) -> str:
    """What tells one picture from another, whatever they are called."""
    return hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest()


class _KeptExample(BaseModel):
    object: str
    points: Pass
    mirrored: bool
    labels: dict[str, str]


class _KeptImage(BaseModel):
    name: str
    member: str  # of the zip, which has its picture
    digest: str
    examples: list[_KeptExample]


class _Index(BaseModel):
    scheme: Scheme
    images: list[_KeptImage]


def append_examples(file: IO[bytes], images: ImageSet) -> None:
    """Add a set's annotated examples to a model that has just been written to `file`, which must be readable too.

    An image that cannot be read is left out, with a warning.
    """
    frames: dict[Key, list[Example]] = {}
    for example in images.annotated():
        frames.setdefault(example.key._replace(object=""), []).append(example)
    index = _Index(scheme=images.scheme, images=[])
    size = 0
    with zipfile.ZipFile(file, "a") as archive:
        for number, (frame, examples) in enumerate(frames.items()):
            picture = stored_pictures(images).get(frame.image)
            try:
                if not isinstance(picture, EncodedPicture):
                    picture = EncodedPicture.of(images.pixels(examples[0]))
            except WorkbenchError as error:
                log.warning("The model does not keep %s. %s", frame, error)
                continue
            if (size := size + len(picture.data)) > MOST_BYTES:
                raise WorkbenchError(
                    f"The pictures of {images.name} are past the limit of {MOST_BYTES >> 20} MB that a model can keep."
                    " Save it without them, and learn from their folder instead."
                )
            member = f"examples/{number}{picture.suffix}"
            archive.writestr(zipfile.ZipInfo(member), picture.data)
            name = str(frame._replace(image=posixpath.basename(frame.image)))
            index.images.append(
                _KeptImage(
                    name=name, member=member, digest=picture.digest, examples=list(map(_kept, examples))
                )
            )
        archive.writestr(zipfile.ZipInfo(_INDEX), index.model_dump_json(), zipfile.ZIP_DEFLATED)


def _kept(example: Example) -> _KeptExample:
    return _KeptExample(
        object=example.key.object,
        points=Pass.of(example),
        mirrored=example.mirrored,
        labels=dict(example.labels),
    )


def read_examples(file: Path | IO[bytes], name: str) -> ImageSet | None:
    """The examples that a model file kept, or None if it kept none. Messages call the file `name`."""
    try:
        with zipfile.ZipFile(file) as archive:
            if _INDEX not in archive.namelist():
                return None
            index = _Index.model_validate_json(_members(archive, [_INDEX])[0])
            members = _members(archive, [each.member for each in index.images])
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, KeyError, ValueError, RuntimeError) as error:
        raise WorkbenchError(f"{name} is not a model, or is damaged ({type(error).__name__}).") from error
    pictures = {}
    examples = []
    for number, (image, data) in enumerate(zip(index.images, members, strict=True), 1):
        # Images of different folders may share a name.
        own = f"{number}/{posixpath.basename(image.name)}"
        pictures[own] = EncodedPicture(data, posixpath.splitext(image.member)[1], image.digest)
        for each in image.examples:
            if not len(each.points.points) == len(each.points.states) == len(index.scheme):
                raise WorkbenchError(
                    f"{name} is damaged: the points of {image.name} do not follow its scheme."
                )
            key = Key(own, 0, each.object)
            examples.append(Example(key, *each.points.arrays(), labels=each.labels, mirrored=each.mirrored))
    sources = (file,) if isinstance(file, Path) else ()
    return ImageSet(Path.cwd(), index.scheme, tuple(examples), name, sources, arrays=Pictures(pictures))


def _members(archive: zipfile.ZipFile, names: list[str]) -> list[bytes]:
    if sum(archive.getinfo(name).file_size for name in names) > MOST_BYTES:
        raise ValueError("its pictures are past the limit")
    return list(map(archive.read, names))
