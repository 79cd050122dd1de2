"""Between the workbench and napari's own layers: an image layer comes in, and points and tracks go out."""

import re
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

import napari
import numpy as np
import tifffile
from napari.layers import Image, Layer, Points, Tracks

from workbench.data.example import LIKELY
from workbench.data.files import replacing
from workbench.data.image_set import ImageSet
from workbench.data.images import frame_count, is_image_file, load_image
from workbench.data.project import Project
from workbench.errors import WorkbenchError
from workbench.gui.canvas.drawing import point_features
from workbench.gui.canvas.layers import is_ours


def chosen_image(viewer: napari.Viewer) -> Image:
    """The selected image layer, or else the topmost. The workbench's own layers do not count."""
    layers = [each for each in viewer.layers if isinstance(each, Image) and not is_ours(each)]
    if not layers:
        raise WorkbenchError("There is no image layer in this viewer to annotate.")
    return max(reversed(layers), key=lambda each: each in viewer.layers.selection)


def pixels_of(layer: Image) -> Any:
    """A layer's array at full size, which may be lazy: a picture, or a stack of them."""
    if layer.ndim > 3:
        raise WorkbenchError(
            f"The layer '{layer.name}' has {layer.ndim} axes. Split it into pictures or stacks first."
        )
    return layer.data[0] if layer.multiscale else layer.data


def file_of(layer: Image) -> Path | None:
    """The file that a layer was read from, if the workbench reads the same pixels from it."""
    pixels = pixels_of(layer)
    path = Path(layer.source.path or "")
    if not (path.is_file() and is_image_file(path)):
        return None
    frames = pixels if layer.ndim == 3 else pixels[None]
    try:
        is_same = frame_count(path) == len(frames) and np.array_equal(load_image(path), frames[0])
    except WorkbenchError:
        return None
    return path if is_same else None


def save_as_image(layer: Image, folder: Path) -> Path:
    """Write a layer's pixels to a new TIFF in a folder, since a project refers to files."""
    pixels = np.asarray(pixels_of(layer))
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32)
    stem = re.sub(r"[^\w -]", "_", layer.name).strip() or "image"
    names = chain([stem], (f"{stem} {number}" for number in count(2)))
    path = next(path for name in names if not (path := folder / f"{name}.tif").exists())
    with replacing(path) as draft:
        tifffile.imwrite(draft, pixels, photometric="rgb" if layer.rgb else "minisblack")
    return path


def plain_layers(images: ImageSet) -> list[Layer]:
    """The first annotated picture of a set and its points, for a viewer that has no window to annotate in."""
    first = next((each for each in images if each.states.any()), images[0])
    own = [each for each in images if each.key[:2] == first.key[:2]]
    pixels = images.pixels(first)
    points = np.vstack([each.points for each in own])
    shown = np.isfinite(points[:, 0])
    features = {name: values[shown] for name, values in point_features(images.scheme, own).items()}
    return [
        Image(pixels, name=first.key.image, rgb=pixels.ndim == 3),
        Points(points[shown], name="Landmarks", features=features),
    ]


def tracks_layer(project: Project, video: str, individuals: Sequence[str]) -> Tracks:
    """A track for each landmark of each of a video's individuals. Points that probably do not show are left out."""
    names = np.array(project.scheme.names)
    data = []
    owners = []
    aspect = 1.0
    for number, individual in enumerate(individuals):
        if track := project.examples.track(video, individual):
            rows, landmarks = np.nonzero(np.isfinite(track.points[..., 0]) & ~(track.likelihood < LIKELY))
            numbers = number * len(names) + landmarks
            data.append(np.column_stack([numbers, track.frames[rows], track.points[rows, landmarks]]))
            owners.append(np.full(len(rows), individual))
            aspect = track.templates[0].aspect
    if not sum(map(len, data)):
        raise WorkbenchError("This video has no tracks yet.")
    table = np.vstack(data)
    features = {"individual": np.concatenate(owners), "label": names[table[:, 0].astype(int) % len(names)]}
    return Tracks(table, features=features, name="Tracks", scale=(1, aspect, 1))
