"""SLEAP's .slp projects, through sleap-io."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from workbench.api import (
    AnnotationFile,
    Format,
    Holds,
    Record,
    Scheme,
    State,
    WorkbenchError,
    as_8_bit,
    has_steady_rate,
    load_image,
)
from workbench_builtins.formats.documents import import_extra
from workbench_builtins.formats.sleap_reading import AS_SHOWN, read_project
from workbench_builtins.formats.specimens import is_turned, source_of

MOST_PACKED = 2000  # frames of one video that are copied into a project; more would make it gigabytes

_ATTRIBUTE_BYTES = 60_000  # HDF5 holds little more in an attribute, so sleap-io also looks for a dataset
# What SLEAP can open. The pictures of anything else are packed into the project.
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp")
_VIDEOS = (".mp4", ".avi", ".mov", ".mkv", ".tif", ".tiff")
# These are packed as JPEG, since PNG would be ten times as large.
_PHOTOGRAPHS = (".jpg", ".jpeg", ".heic", ".heif")


class _SleapVideo(NamedTuple):
    """One of the project's videos, which may be a list of pictures."""

    files: str | list[str]
    frames: dict[tuple[str, int], int]  # the number in SLEAP of each image and frame that has points
    records: dict[int, Record]  # one of each of those frames
    is_packed: bool


class Sleap(Format):
    """A SLEAP project, with its skeleton and tracks. Predictions are proposals."""

    name = "slp"
    display_name = "SLEAP project"
    suffixes = (".slp",)
    holds = (
        Holds.NAMES
        | Holds.PATHS
        | Holds.MIRROR_PAIRS
        | Holds.MISSING
        | Holds.STATES
        | Holds.FRAMES
        | Holds.OBJECTS
        | Holds.OBJECT_NAMES
    )
    seeks_by_time = True

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """A record for each person's instance, and for each prediction that nobody has corrected."""
        return read_project(file)

    def check_video(self, video: Path, frames: int) -> None:
        """Refuse a long stretch of a video that SLEAP would show other pictures of."""
        if frames > MOST_PACKED and _needs_packing(video):
            raise WorkbenchError(
                f"SLEAP cannot open {video.name}, or would number its frames otherwise because their rate is uneven,"
                f" and {frames} frames are too many to copy into a .slp. Write DeepLabCut's table or the native one;"
                f' or work on a steady copy: ffmpeg -i {video.name} -vf "setpts=N/FRAME_RATE/TB" steady.mp4'
            )

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> list[str]:
        """Write a project that refers to the images, with a track for each object's name.

        Where SLEAP would show another picture than ours, or none, the project gets a copy of ours.
        """
        sleap_io = import_extra("sleap_io", "sleap", path)
        edges = dict.fromkeys((scheme.names[start], scheme.names[end]) for start, end in scheme.edges())
        skeleton = sleap_io.Skeleton(
            list(scheme.names), list(edges), list(scheme.mirror_pairs), name="skeleton"
        )
        tracks = {record.object: sleap_io.Track(record.object) for record in records if record.object}
        videos = _videos(records)
        frames: dict[tuple[str, int], Any] = {}
        for number, video in enumerate(videos):
            if isinstance(video.files, str):
                self.check_video(Path(video.files), len(video.frames))
            packed = {
                "type": "HDF5Video",
                "filename": ".",
                "dataset": f"video{number}/video",
                "convert_range": False,
            }
            described = packed | {"input_format": "channels_last"} if video.is_packed else _description(video)
            files = "." if video.is_packed else video.files
            theirs = sleap_io.Video(files, backend_metadata=described, open_backend=False)
            frames |= {place: sleap_io.LabeledFrame(theirs, frame) for place, frame in video.frames.items()}
        for record in records:
            instances = _instances(sleap_io, record, skeleton, tracks.get(record.object))
            frames[record.image, record.frame].instances.extend(instances)
        sleap_io.save_slp(
            sleap_io.Labels(list(frames.values()), skeletons=[skeleton]), str(path), verbose=False
        )
        with import_extra("h5py", "sleap", path).File(path, "a") as store:
            for number, video in enumerate(videos):
                if video.is_packed:
                    _pack(store.create_group(f"video{number}"), video)
        states = [set(record.states or ()) for record in records]
        lost = {
            "which points were accepted from a model": any(State.ACCEPTED in each for each in states),
            "which gaps are unplaced rather than missing": any(
                {State.UNPLACED, State.PLACED} <= each for each in states
            ),
        }
        said = [f"The format 'slp' cannot hold {what}." for what, there in lost.items() if there]
        if count := sum(len(video.frames) for video in videos if video.is_packed):
            said.append(
                f"{count} picture(s) were copied into {path.name}, since SLEAP would not show them as they are here."
            )
        return said


def _needs_packing(path: Path) -> bool:
    """Whether SLEAP cannot open an image, or would show it unturned, or would find other frames by their numbers."""
    with suppress(WorkbenchError):  # what cannot be read here can only be referred to
        if path.suffix.lower() in _PICTURES:
            return is_turned(path)
        return path.is_file() and (path.suffix.lower() not in _VIDEOS or not has_steady_rate(path))
    return False


def _videos(records: Sequence[Record]) -> list[_SleapVideo]:
    """A video for each video or stack, and one for the pictures of each size."""
    by_image: dict[str, dict[int, Record]] = defaultdict(dict)
    for record in records:
        by_image[record.image][record.frame] = record
    videos = []
    pictures = defaultdict(list)
    for image, own in by_image.items():
        first = next(iter(own.values()))
        # SLEAP looks for a relative path from wherever it was started, so the path is absolute.
        path = first.source.resolve() if first.source else Path(image)
        if own.keys() == {0} and path.suffix.lower() in (*_PICTURES, *_PHOTOGRAPHS):
            pictures[first.size, _needs_packing(path)].append((path.as_posix(), first))
        else:
            frames = {(image, frame): frame for frame in own}
            videos.append(_SleapVideo(path.as_posix(), frames, own, _needs_packing(path)))
    for (_, is_packed), series in pictures.items():
        numbered = dict(enumerate(record for _, record in series))
        frames = {(record.image, 0): number for number, record in numbered.items()}
        videos.append(_SleapVideo([name for name, _ in series], frames, numbered, is_packed))
    return videos


def _description(video: _SleapVideo) -> dict[str, Any]:
    """What SLEAP needs to open a video's own files."""
    if isinstance(video.files, str):
        return {"filename": video.files}
    return {"filename": video.files[0], "filenames": video.files}


def _pack(group: Any, video: _SleapVideo) -> None:
    """Copy the annotated frames into a group of the project, as sleap-io does for a .pkg.slp."""
    import h5py

    numbers = sorted(video.records)
    kind = (
        "jpg" if all(each.image.lower().endswith(_PHOTOGRAPHS) for each in video.records.values()) else "png"
    )
    pictures = group.create_dataset("video", (len(numbers),), h5py.vlen_dtype(np.int8))
    for row, record in enumerate(map(video.records.__getitem__, numbers)):
        picture = Image.fromarray(as_8_bit(load_image(source_of(record), record.frame))).convert("RGB")
        picture.save(
            encoded := io.BytesIO(), "JPEG" if kind == "jpg" else "PNG", quality=95, compress_level=1
        )
        pictures[row] = np.frombuffer(encoded.getvalue(), np.int8)
    pictures.attrs.update(format=kind, channel_order="RGB", frames=numbers[-1] + 1, channels=3)
    pictures.attrs.update(height=picture.height, width=picture.width)
    group["frame_numbers"] = numbers
    source = {"filename": video.files, "backend": {**_description(video), AS_SHOWN: True}}
    text = json.dumps(source)
    holder = group.create_group("source_video")
    (holder.attrs if len(text) < _ATTRIBUTE_BYTES else holder)["json"] = text


def _instances(sleap_io: Any, record: Record, skeleton: Any, track: Any) -> list[Any]:
    """A prediction for the record's proposals, and a person's instance for its other points."""
    points = np.array(record.points)
    proposed = np.equal(record.states or State.PLACED, State.PROPOSED) & np.isfinite(points[:, 0])
    placed = np.where(proposed[:, None], np.nan, points)
    instances = []
    if proposed.any():
        scores = np.where(proposed, record.likelihoods(), 0)
        instances.append(
            sleap_io.PredictedInstance.from_numpy(
                np.where(proposed[:, None], points, np.nan),
                skeleton,
                point_scores=scores,
                score=float(scores[proposed].mean()),
                track=track,
            )
        )
    if not np.isnan(placed).all():
        prediction = instances[0] if instances else None
        instances.append(
            sleap_io.Instance.from_numpy(placed, skeleton, track=track, from_predicted=prediction)
        )
    return instances
