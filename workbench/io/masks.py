"""Closed outlines as label masks, and label masks as closed outlines."""

import csv
import os
import posixpath
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageOps

from workbench.data.example import Example, Key, State
from workbench.data.files import read_bytes, relative_path, replacing_in
from workbench.data.image_set import ImageSet
from workbench.data.images import find_files, frame_count, load_image, read_header, suffix_of, upright_size
from workbench.data.tables import decode, text_rows, write_rows
from workbench.errors import WorkbenchError
from workbench.geometry.outlines import filled, outline_of, started_like
from workbench.geometry.polylines import signed_area
from workbench.io.outputs import check_unchanged
from workbench.io.write.earlier_work import same_bytes
from workbench.morphometrics.curves import add_curve, with_trace
from workbench.morphometrics.specimens import some_of

LEGEND = "labels.csv"
MOST_LABELS = 32  # a picture with more values than this is a photograph, or has been smoothed
SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif")  # those that keep every value exactly
# What a mask's name may add to its image's.
ENDINGS = ("", "_mask", "-mask", "_label", "_labels", "_seg", "_gt")

_HEADER = ["value", "name"]
_BACKGROUND = "background"  # in a legend, the name of the value that is no object
# The share of a mask's border above which a value is the background. With less, an object that fills most of a close
# crop would be taken for it; with more, one that touches the border would hide it.
_BACKGROUND_SHARE = 0.85

Plane = tuple[str, int]  # an image, and a frame of it


def _stem(image: str, frame: int) -> str:
    return posixpath.splitext(image)[0] + (f"_frame{frame}" if frame else "")


def _short_names(images: ImageSet) -> tuple[Path, dict[str, str]]:
    """The innermost folder that holds all the images, and each one's path from there."""
    places = {each.key.image: images.path(each.key).parent.resolve() for each in images}
    home = Path(os.path.commonpath(list(places.values()) or [images.root.resolve()]))
    return home, {image: relative_path(images.root / image, home) for image in places}


def _by_plane(images: ImageSet) -> dict[Plane, list[Example]]:
    planes = defaultdict(list)
    for example in images:
        planes[example.key[:2]].append(example)
    return planes


def write_masks(images: ImageSet, folder: str | Path, overwrite: bool = False) -> list[str]:
    """Write a PNG for each image whose closed outlines a person has finished, and a legend. Returns notes.

    A pixel has the number of the smallest outline round its centre, counting from 1, or else 0.
    """
    folder = Path(folder)
    scheme = images.scheme
    outlines = scheme.outlines
    if not 0 < len(outlines) <= MOST_LABELS:
        raise WorkbenchError(
            f"Masks need from 1 to {MOST_LABELS} closed outlines; there are {len(outlines)}."
        )
    home, names = _short_names(images)
    if folder.resolve().is_relative_to(home):
        raise WorkbenchError(f"Masks in {folder} would be taken for images; choose a folder outside {home}.")
    rings = [scheme.indices(path.landmarks) for path in outlines]
    unfinished = []
    with replacing_in(folder) as draft:
        for (image, frame), examples in _by_plane(images).items():
            runs = [(value, each, ring) for each in examples for value, ring in enumerate(rings, 1)]
            runs = [run for run in runs if (run[1].states[run[2]] != State.MISSING).any()]
            if not all(each.confirmed[ring].all() for _, each, ring in runs):
                if any(each.states.any() for each in examples):
                    unfinished.append(Key(image, frame))
                continue
            size = upright_size(read_header(images.root / image))
            mask = np.zeros(size, np.uint8)
            drawn = [(value, each.points[ring]) for value, each, ring in runs]
            for value, points in sorted(drawn, key=lambda pair: -abs(signed_area(pair[1]))):
                mask[filled(points, size)] = value
            file = draft / f"{_stem(names[image], frame)}.png"
            if file.exists():
                raise WorkbenchError(f"{image} and another image would have the one mask {file.name}.")
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(mask).save(file)
        if not any(draft.iterdir()):
            raise WorkbenchError(f"No image of {images.name} has all its outlines placed or accepted.")
        titles = [path.name or f"outline {value}" for value, path in enumerate(outlines, 1)]
        write_rows(draft / LEGEND, [_HEADER, *enumerate(titles, 1)])
        _guard(images, folder, draft, overwrite)
    if not unfinished:
        return []
    return [f"Images with an unfinished or unreviewed outline have no mask: {some_of(unfinished)}."]


def _guard(images: ImageSet, folder: Path, draft: Path, overwrite: bool) -> None:
    """Refuse to replace an image or a source, or without `overwrite` a person's file."""
    inputs = {path.resolve() for path in (*images.sources, *(images.path(each.key) for each in images))}
    for new in draft.rglob("*"):
        old = folder / new.relative_to(draft)
        if new.is_dir() or not old.exists():
            continue
        if old.resolve() in inputs:
            raise WorkbenchError(f"{old} is an input; choose another folder for the masks.")
        if not (overwrite or same_bytes(old, new)):
            check_unchanged(old)


def read_masks(images: ImageSet, folder: str | Path, count: int = 32) -> tuple[ImageSet, list[str]]:
    """The set with an outline of `count` semilandmarks for each value in a folder's masks, and notes.

    An outline that the scheme has under the same name is filled in, where no person has placed it.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise WorkbenchError(f"{folder} is not a folder of masks.")
    remarks: dict[str, list[Key]] = defaultdict(list)
    legend = _legend(folder / LEGEND)
    traces = _traces(images, folder, legend, remarks)
    for number, value in enumerate(sorted({value for found in traces.values() for value in found}), 1):
        name = legend.get(value) or f"outline {number}"
        if any(
            path.name == name and not (path.closed and path.semilandmarks) for path in images.scheme.paths
        ):
            name += " outline"
        if all(path.name != name for path in images.scheme.paths):
            images = add_curve(images, name, count, closed=True)
        images = _outlined(images, name, {key: found.get(value) for key, found in traces.items()}, remarks)
    notes = [f"{remark}: {some_of(dict.fromkeys(keys))}." for remark, keys in remarks.items()]
    return images, [f"{len(traces)} mask(s) were read.", *notes]


def _outlined(
    images: ImageSet, name: str, traces: dict[Key, np.ndarray | None], remarks: dict[str, list[Key]]
) -> ImageSet:
    """The set with one outline placed along each example's trace, or missing where its mask has none."""
    scheme = images.scheme
    curve = scheme.path_named(name)
    ring = scheme.indices(curve.landmarks)
    own = ring[curve.own]
    like = next((each for each in images if each.confirmed[ring].all()), None)
    examples = []
    for example in images:
        trace = traces.get(example.key)
        if example.key in traces and example.confirmed[own].any():
            remarks["Outlines that a person had placed were kept"].append(example.key)
        elif trace is not None:
            if like is not None:
                flip = (1, -1) if like.mirrored != example.mirrored else (1, 1)
                trace = started_like(trace, like.points[ring] * flip)
            example = with_trace(example, scheme, name, trace, like=like)
            like = like or example
        elif example.key in traces:
            example = example.with_points(own, np.nan, State.MISSING)
        examples.append(example)
    return replace(images, examples=tuple(examples))


def _mask_files(images: ImageSet, folder: Path) -> tuple[dict[Plane, tuple[Path, int]], list[str]]:
    """The file and page of each mask that belongs to an image, and the names of those that do not."""
    names = _short_names(images)[1]
    itself = {images.path(example.key).resolve(): example.key.image for example in images}
    files = [name for name in find_files(folder) if suffix_of(name) in SUFFIXES]
    # A mask is known by its path, or by its name alone if that is of one mask and one image.
    bare = Counter(PurePosixPath(name).stem.casefold() for name in files)
    sharing = Counter(PurePosixPath(name).stem.casefold() for name in names.values())
    by_name = {stem: name for name in files if bare[stem := PurePosixPath(name).stem.casefold()] == 1}
    by_path = {_stem(name, 0).casefold(): name for name in files}

    def mask_of(image: str, frame: int) -> str | None:
        stem = _stem(names[image], frame).casefold()
        found = [by_path.get(stem + ending) for ending in ENDINGS]
        if sharing[PurePosixPath(image).stem.casefold()] == 1:
            found += [by_name.get(posixpath.basename(stem) + ending) for ending in ENDINGS]
        return next((name for name in found if name and itself.get((folder / name).resolve()) != image), None)

    masks = {}
    for image, frame in _by_plane(images):
        if name := mask_of(image, frame):
            masks[image, frame] = (folder / name, 0)
        elif (stack := mask_of(image, 0)) and frame < frame_count(folder / stack):
            masks[image, frame] = (folder / stack, frame)
    used = {file for file, _ in masks.values()}
    return masks, [
        name for name in files if folder / name not in used and (folder / name).resolve() not in itself
    ]


def _traces(
    images: ImageSet, folder: Path, legend: dict[int, str], remarks: dict[str, list[Key]]
) -> dict[Key, dict[int, np.ndarray]]:
    """For each example that has a mask, the boundary of each value in it."""
    masks, unused = _mask_files(images, folder)
    if unused:
        remarks["Masks of no image were passed over"] = list(map(Key, unused))
    planes = _by_plane(images)
    traces: dict[Key, dict[int, np.ndarray]] = {}
    for plane, (file, page) in masks.items():
        if len(planes[plane]) > 1:
            remarks["Images with several objects were passed over"].append(Key(*plane))
            continue
        key = planes[plane][0].key
        mask = _labels(file, page, upright_size(read_header(images.path(key))), legend)
        background = _background(file, mask, legend)
        if background:
            remarks["The value along the border, and not 0, was taken as the background"].append(key)
        traces[key] = {}
        for value in np.unique(mask[mask != background]).tolist():
            # Black on white is the same label as white on black.
            label = value if value or legend.get(0, _BACKGROUND).casefold() != _BACKGROUND else background
            traces[key][label], pieces = outline_of(mask == value)
            if pieces > 1:
                remarks["A label in several pieces was outlined round its largest"].append(key)
    if not any(traces.values()):
        raise WorkbenchError(
            f"{folder} has no mask to outline: a PNG or TIFF with an image's name, and an object on a plain background."
        )
    return traces


def _labels(file: Path, page: int, size: tuple[int, int], legend: dict[int, str]) -> np.ndarray:
    """A mask as (rows, columns) of whole numbers: a palette's indices, or one number for each colour, with black as 0."""
    pixels = load_image(file, page)
    if pixels.shape[:2] != size:
        found = f"{pixels.shape[1]} × {pixels.shape[0]}"
        raise WorkbenchError(f"{file.name} is {found} pixels, but its image is {size[1]} × {size[0]}.")
    mask = np.rint(pixels).astype(np.int64)
    if mask.ndim == 3:
        mask = mask[..., 0] if (mask == mask[..., :1]).all() else mask @ (1 << 32, 1 << 16, 1)
    values = np.unique(mask)
    if len(values) > MOST_LABELS + 1:
        raise WorkbenchError(f"{file.name} has {len(values)} values, so it is not a label mask.")
    indices = _palette_indices(file, page)
    if indices is None:
        return mask
    if legend.keys() >= set(np.unique(indices).tolist()) - {0} and not legend.keys() >= set(
        values.tolist()
    ) - {0}:
        return indices
    # A program that only saves space with a palette numbers its colours in any order, and its greys are the labels.
    is_grey = values.max() < 256
    return mask if is_grey or _border_value(indices)[0] else indices


def _palette_indices(file: Path, page: int) -> np.ndarray | None:
    """The numbers (rows, columns) that a picture with a palette stores; None for any other picture."""
    try:
        with Image.open(file, formats=("PNG", "TIFF", "BMP", "GIF")) as picture:
            picture.seek(page)
            return np.asarray(ImageOps.exif_transpose(picture), np.int64) if picture.mode == "P" else None
    except (OSError, EOFError):  # a kind of TIFF that Pillow does not read
        return None


def _border_value(mask: np.ndarray) -> tuple[int, float]:
    """The commonest value along a mask's border, and its share of the border."""
    border = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    values, counts = np.unique(border, return_counts=True)
    return int(values[counts.argmax()]), counts.max() / len(border)


def _background(file: Path, mask: np.ndarray, legend: dict[int, str]) -> int:
    """The value of a mask that is no object: what the legend says, or else the one along its border."""
    value, share = _border_value(mask)
    named = [each for each, name in legend.items() if name.casefold() == _BACKGROUND]
    if named or value in legend or not value:
        return named[0] if named else 0
    if share < _BACKGROUND_SHARE and not mask.all():
        raise WorkbenchError(
            f"In {file.name}, {value} and not 0 lies along most of the border, so either may be the background."
            f" Put a {LEGEND} beside it with the row '0,{_BACKGROUND}' or '{value},{_BACKGROUND}'."
        )
    return value


def _legend(path: Path) -> dict[int, str]:
    """The name of each value, if the folder has a table of them."""
    if not path.is_file():
        return {}
    try:
        rows = [row.cells for row in text_rows(decode(read_bytes(path)))]
    except (UnicodeError, csv.Error) as error:
        raise WorkbenchError(f"{path} cannot be read as a table: {error}.") from error
    return {int(row[0]): row[1] for row in rows if len(row) > 1 and row[0].isdecimal() and len(row[0]) < 19}
