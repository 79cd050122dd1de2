"""A video with its points drawn on it."""

from collections import defaultdict
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from workbench.data.colours import COLOURS
from workbench.data.decoders.common import import_extra
from workbench.data.decoders.video import close_videos, frame_rate
from workbench.data.example import Example
from workbench.data.files import check_replaceable, replacing
from workbench.data.image_set import ImageSet
from workbench.data.images import (
    as_8_bit,
    frame_count,
    frame_times,
    is_video,
    load_image,
    natural_order,
    read_header,
)
from workbench.errors import WorkbenchError
from workbench.geometry.pose import object_size
from workbench.io.outputs import check_unchanged
from workbench.parallel import Progress, silent

SUFFIX = ".mp4"
_STACK_RATE = Fraction(25)  # frames a second for a stack, whose frames may be minutes apart
_TICK = Fraction(1, 90_000)  # seconds to which a frame's time is rounded, as in MPEG
_DOT_SHARE = 0.025  # a point's radius, as a share of the object's size
_LEAST_DOT = 2.0  # pixels of radius; a smaller dot is lost in the compression
_QUALITY = {"crf": "20", "preset": "veryfast"}


def individual_colour(name: str, names: list[str]) -> str:
    """The colour of one of a video's individuals, which is the same in the window and in a drawn video."""
    return COLOURS[names.index(name) % len(COLOURS) if name in names else 0]


def write_movie(
    images: ImageSet,
    path: Path,
    video: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> None:
    """Write an H.264 copy of one of a set's videos or stacks, with each individual in its own colour.

    `video` is its name in the set, and may be left out if only one has points. The copy keeps the video's
    timing and the aspect of its pixels. Points that are probably hidden are not drawn.
    """
    video = _chosen(images, video)
    try:
        av = import_extra("av", "video")
    except ValueError as error:
        raise WorkbenchError(f"{path.name} cannot be written: {error}.") from error
    _check_output(images, path, overwrite)
    by_frame = defaultdict(list)
    for example in images:
        if example.key.image == video:
            by_frame[example.key.frame].append(example)
    names = sorted({each.key.object for own in by_frame.values() for each in own}, key=natural_order)
    colours = {name: individual_colour(name, names) for name in names}
    source = images.root / video
    count = frame_count(source)
    rate = (frame_rate(source) if is_video(source) else None) or _STACK_RATE
    times = frame_times(source) if is_video(source) else None
    if times is None:
        times = np.arange(count) / float(rate)
    rows, columns = load_image(source).shape[:2]
    with replacing(path) as draft, av.open(str(draft), "w") as container:
        stream = container.add_stream("libx264", rate.limit_denominator(1001), options=_QUALITY)
        # Players need colour at half the resolution, and so even sides.
        stream.width = columns + columns % 2
        stream.height = rows + rows % 2
        stream.pix_fmt = "yuv420p"
        stream.codec_context.time_base = _TICK
        pixel_width = Fraction(1 / read_header(source).aspect)
        stream.codec_context.sample_aspect_ratio = pixel_width.limit_denominator(1000)
        for frame in range(count):
            progress(frame / count, f"Drawing frame {frame}")
            picture = Image.new("RGB", (stream.width, stream.height))
            picture.paste(Image.fromarray(as_8_bit(load_image(source, frame))))
            for example in by_frame.get(frame, ()):
                _draw(ImageDraw.Draw(picture), example, images.scheme.edges(), colours[example.key.object])
            drawn = av.VideoFrame.from_image(picture)
            drawn.pts = round(times[frame] / _TICK)
            drawn.time_base = _TICK
            container.mux(stream.encode(drawn))
        container.mux(stream.encode())
        close_videos()  # the earlier output may be among them


def _chosen(images: ImageSet, video: str | None) -> str:
    marked = dict.fromkeys(each.key.image for each in images if each.states.any())
    videos = [name for name in marked if frame_count(images.root / name) > 1]
    if not videos:
        raise WorkbenchError(f"{images.name or 'The set'} has no points on a video or stack.")
    matches = [name for name in videos if video in (None, name, Path(name).name)]
    if len(matches) != 1:
        raise WorkbenchError(f"Choose one of the videos that have points, with --video: {', '.join(videos)}.")
    return matches[0]


def _check_output(images: ImageSet, path: Path, overwrite: bool) -> None:
    if path.suffix.lower() != SUFFIX:
        raise WorkbenchError(f"{path.name} must end in {SUFFIX}.")
    check_replaceable(path)
    if not path.exists():
        return
    sources = {images.path(each.key) for each in images if each.states.any()}
    if any(each.exists() and path.samefile(each) for each in sources):
        raise WorkbenchError(f"{path} is an annotated video; choose another name.")
    if not overwrite:
        check_unchanged(path)


def _draw(pen: ImageDraw.ImageDraw, example: Example, edges: np.ndarray, colour: str) -> None:
    shown = np.isfinite(example.points[:, 0]) & ~example.unlikely
    if not shown.any():
        return
    places = example.points[:, ::-1]
    dot = max(_DOT_SHARE * object_size(example.points), _LEAST_DOT)
    for start, end in edges:
        if shown[start] and shown[end]:
            pen.line([*places[start], *places[end]], colour, round(dot / 2))
    for place in places[shown]:
        pen.circle(place.tolist(), dot, colour, "black")
    if example.key.object:
        corner = places[shown].min(axis=0) - dot
        pen.text(
            corner.tolist(),
            example.key.object,
            colour,
            anchor="rb",
            font_size=max(5 * dot, 12),
            stroke_width=1,
            stroke_fill="black",
        )
