"""Records from a SLEAP project. Its tables are read as arrays, since an hour of instances is too many for objects."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from workbench.api import (
    AnnotationFile,
    BadRecord,
    Record,
    RecordRun,
    Scheme,
    State,
    WorkbenchError,
    has_steady_rate,
    packed_frames,
)
from workbench_builtins.formats.documents import import_extra
from workbench_builtins.formats.edges import paths_from_edges

# In the description of a packed video's source: its frames are numbered, and turned, as the workbench has them.
AS_SHOWN = "as_shown_by_workbench"

_PREDICTED = 1  # as an instance's type
_MOST_PACKINGS = 5  # a package may be made from a package; this bounds the search for the first source
_CENTRED_SINCE = 1.1  # the version of the file before which 0, 0 was the first pixel's corner


class _Instances(NamedTuple):
    """Some m instances of one skeleton."""

    videos: np.ndarray  # (m,) the id of each one's video
    frames: np.ndarray  # (m,)
    tracks: np.ndarray  # (m,) places among the project's tracks; -1 for none
    points: np.ndarray  # (m, n, 2) as (x, y); NaN where hidden
    scores: np.ndarray  # (m, n)
    proposed: np.ndarray  # (m, n)


def skeleton_scheme(names: Sequence[str], edges: Any, symmetries: Any) -> Scheme:
    """The scheme of a skeleton, given its edges as pairs of places and its symmetries as pairs of names."""
    pairs = (tuple(sorted(pair, key=names.index)) for pair in symmetries)
    return Scheme(
        names=tuple(names), paths=paths_from_edges(names, edges), mirror_pairs=tuple(dict.fromkeys(pairs))
    )


def crop_corner(description: dict[str, Any]) -> np.ndarray:
    """The (x, y) in a video from which SLEAP's points count, given its description: that of a virtual crop, or 0, 0."""
    return np.array(description.get("crop") or (0, 0), float)[:2]


def read_project(file: AnnotationFile) -> Iterator[Record]:
    """A record for each person's instance, and the predictions that nobody has corrected."""
    import_extra("sleap_io", "sleap", file.path)
    slp = import_module("sleap_io.io.slp")
    path = str(file.path.absolute())
    try:
        skeletons = slp.read_skeletons(path)
        if not skeletons:
            return
        numbers = {each.name or str(number + 1): number for number, each in enumerate(skeletons)}
        chosen = numbers[file.choose_point_set(list(numbers))]
        skeleton = skeletons[chosen]
        instances = _read_instances(path, chosen, len(skeleton))
        tracks = [*(track.name for track in slp.read_tracks(path)), ""]
        videos = _by_id(slp.read_videos(path, open_backend=False))  # a video may be named by an address
        sources = {int(each): _SleapSource(file, videos[each]) for each in np.unique(instances.videos)}
        names = np.array(tracks, object)[instances.tracks]
    except WorkbenchError:
        raise
    except Exception as error:  # HDF5, JSON, numpy and sleap-io each have their own
        raise file.refusal(f"cannot be read as a SLEAP project: {error}") from error
    file.scheme = skeleton_scheme(skeleton.node_names, skeleton.edge_inds, skeleton.symmetry_names)
    file.states_stated = True
    _settle_conventions(file, list(sources.values()))
    for video, source in sources.items():
        own = instances.videos == video
        instances.points[own] += source.corner
        in_runs = own & instances.proposed.all(axis=1) & source.is_a_video
        for name in dict.fromkeys(names[in_runs]):
            run = RecordRun(instances.frames, instances.points, {"likelihood": instances.scores})
            run = run.take(in_runs & (names == name))
            like = Record(source.name, where=f"frame {run.frames[0]}", object=name, size=source.size)
            yield like.with_run(run)
        for index in np.flatnonzero(own & ~in_runs):
            with file.record(f"frame {instances.frames[index]}"):
                record = source.record(int(instances.frames[index]))
                record.object = names[index]
                record.points = instances.points[index].tolist()
                record.states = [
                    State.PROPOSED if each else State.PLACED for each in instances.proposed[index]
                ]
                record.columns = {"likelihood": instances.scores[index].tolist()}
                yield record


def _read_instances(path: str, skeleton: int, count: int) -> _Instances:
    """The instances of one skeleton that have a point, less the predictions that a person has replaced."""
    utils = import_module("sleap_io.io.utils")
    frames, table = (utils.read_hdf5_dataset(path, name) for name in ("frames", "instances"))
    owners = np.full(len(table), -1)  # each instance's row among the frames
    starts, ends = (frames[f"instance_id_{side}"].astype(int).tolist() for side in ("start", "end"))
    for row, (start, end) in enumerate(zip(starts, ends, strict=True)):
        owners[start:end] = row
    is_wanted = (owners >= 0) & (table["skeleton"] == skeleton)
    is_predicted = table["instance_type"] == _PREDICTED
    points = np.full((len(table), count, 2), np.nan)
    scores = np.full((len(table), count), np.nan)
    for name, own in (("points", is_wanted & ~is_predicted), ("pred_points", is_wanted & is_predicted)):
        if own.any():
            stored = utils.read_hdf5_dataset(path, name)
            for node in range(count):
                column = stored[table["point_id_start"][own].astype(int) + node]
                points[own, node] = np.where(column["visible"], [column["x"], column["y"]], np.nan).T
                scores[own, node] = column["score"] if name == "pred_points" else np.nan
    if utils.read_hdf5_attrs(path, "metadata", "format_id") < _CENTRED_SINCE:
        points -= 0.5
    proposed = np.repeat(is_predicted[:, None], count, axis=1)
    tracks = table["track"].astype(int)
    for index in np.flatnonzero(is_wanted & ~is_predicted):
        siblings = slice(starts[owners[index]], ends[owners[index]])
        if tracks[index] >= 0:
            is_wanted[siblings] &= ~is_predicted[siblings] | (tracks[siblings] != tracks[index])
        if (origin := int(table["from_predicted"][index])) >= 0 and is_predicted[origin]:
            is_wanted[origin] = False
            # We write an object that is partly placed and partly proposed as two instances that share no point.
            if np.isnan(points[origin] + points[index]).all():
                proposed[index] = np.isfinite(points[origin, :, 0])
                points[index, proposed[index]] = points[origin, proposed[index]]
                scores[index] = scores[origin]
    is_wanted &= np.isfinite(points[..., 0]).any(axis=1)
    videos, numbers = (frames[name].astype(int)[owners[is_wanted]] for name in ("video", "frame_idx"))
    return _Instances(
        videos, numbers, tracks[is_wanted], points[is_wanted], scores[is_wanted], proposed[is_wanted]
    )


def _group(video: Any) -> str:
    """The group of the project's own file that has a video's pictures, such as video0; or nothing."""
    description = video.backend_metadata
    is_packed = isinstance(video.filename, str) and video.filename.endswith(".slp")
    return str(description.get("dataset") or "").partition("/")[0] if is_packed else ""


def _by_id(videos: list[Any]) -> dict[int, Any]:
    """The videos by the ids that frames refer to. Part of a larger package may have kept the ids of the whole."""
    by_id = dict(enumerate(videos))
    for video in videos:
        if video.backend_metadata.get("filename") == "." and (number := _group(video)[5:]).isdecimal():
            by_id[int(number)] = video
    return by_id


class _SleapSource:
    """Where the frames of one of SLEAP's videos are: in a video, in a list of pictures, or packed in a .slp."""

    def __init__(self, file: AnnotationFile, video: Any) -> None:
        self._file = file
        self.corner = crop_corner(video.backend_metadata)
        self._package = ""
        self._packed: dict[int, int] = {}  # each frame's place among the package's pictures
        if group := _group(video):
            is_own = video.backend_metadata.get("filename") == "."
            self._package = file.path.name if is_own else PureWindowsPath(video.filename).name
            with suppress(OSError, ValueError):  # the other package may be absent
                packed = enumerate(packed_frames(file.path.with_name(self._package)))
                self._packed = {each.frame: place for place, each in packed if each.group == group}
        for _ in range(_MOST_PACKINGS):
            video = video.source_video if _group(video) and video.source_video is not None else video
        description = video.backend_metadata
        self.pictures = [] if isinstance(video.filename, str) else list(map(str, video.filename))
        self.name = "" if self.pictures or _group(video) else video.filename
        self.is_as_shown = bool(description.get(AS_SHOWN))
        self.is_by_sleap_io = "type" in description
        shape = list(description.get("source_shape") or description.get("shape") or ())
        is_stated = len(shape) == 4 and all(isinstance(length, int) for length in shape) and not self.pictures
        self.size = (shape[2], shape[1]) if is_stated else None
        self._uses_package = bool(self._packed) and not self.pictures and not self._is_dependable()
        self.is_a_video = bool(self.name) and not self._uses_package

    def _is_dependable(self) -> bool:
        """Whether the video that was packed is as good as its packed pictures: there, and numbered as SLEAP did."""
        path = self._file.image_path(self.name) if self.name else None
        if path is None:
            return bool(self.name) and not self._file.on_images
        return bool(self._file.frame_count(self.name)) and (self.is_as_shown or has_steady_rate(path))

    def is_uneven(self) -> bool:
        """Whether it is a video that is there, and whose frames programs number differently."""
        path = self._file.image_path(self.name) if self.is_a_video else None
        return path is not None and bool(self._file.frame_count(self.name)) and not has_steady_rate(path)

    def record(self, frame: int) -> Record:
        """A record of one of its frames, with no points yet."""
        where = f"frame {frame}"
        picture = self.pictures[frame] if 0 <= frame < len(self.pictures) else ""
        is_gone = bool(self.pictures) and self._file.on_images and not self._file.has_image(picture)
        if frame in self._packed and (self._uses_package or is_gone):
            return Record(self._package, where=where, frame=self._packed[frame])
        if not (picture or self.name):
            raise BadRecord("the project has no picture for it")
        return (
            Record(picture, where=where)
            if picture
            else Record(self.name, where=where, frame=frame, size=self.size)
        )


def _settle_conventions(file: AnnotationFile, sources: list[_SleapSource]) -> None:
    """Settle how frames are numbered and photographs turned, where the project tells."""
    if any(each.is_as_shown for each in sources):
        if all(each.is_as_shown for each in sources if each.is_uneven()):
            file.settle(frame_numbers="counted")
        if any(each.is_as_shown and each.pictures for each in sources):
            file.settle(exif="upright")
    if all(each.is_by_sleap_io for each in sources):
        file.settle(exif="stored")  # sleap-io ignores EXIF rotation
