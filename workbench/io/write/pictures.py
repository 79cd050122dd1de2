"""Annotated frames as pictures, for the formats that cannot name a frame of a video."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from workbench.data.example import Example
from workbench.data.files import explaining_write, replacing
from workbench.data.images import as_8_bit, frame_count, is_package, load_image
from workbench.data.names import file_names
from workbench.errors import WorkbenchError
from workbench.io.outputs import OverwriteError

Pictures = dict[tuple[str, int], Path]
"""The picture's file for each image and frame."""


def plan_pictures(root: Path, examples: Sequence[Example], folder: Path) -> Pictures:
    """A file in `folder` for each frame that the examples have in a video or stack, under its video's name."""
    later = {each.key.image for each in examples if each.key.frame}
    images = dict.fromkeys(each.key.image for each in examples)
    videos = [image for image in images if image in later or is_package(image) or _has_frames(root / image)]
    names = dict(zip(videos, file_names(Path(image).stem for image in videos), strict=True))
    return {
        (image, frame): folder / names[image] / f"{names[image]}_{frame:06}.png"
        for image, frame, _ in (each.key for each in examples)
        if image in names
    }


def write_pictures(root: Path, pictures: Pictures, overwrite: bool) -> None:
    """Write the frames as 8-bit PNG. Unless `overwrite`, nothing is written if another picture is in the way."""
    for (image, frame), path in pictures.items():
        if overwrite or not path.exists():
            continue
        if not np.array_equal(load_image(path), as_8_bit(load_image(root / image, frame))):
            raise OverwriteError(f"{path} exists, and is not frame {frame} of {image}")
    for (image, frame), path in pictures.items():
        pixels = as_8_bit(load_image(root / image, frame))
        with explaining_write(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            Image.fromarray(pixels).save(draft, compress_level=1)


def _has_frames(path: Path) -> bool:
    with suppress(WorkbenchError):  # a table can be written without its images
        return frame_count(path) > 1
    return False
