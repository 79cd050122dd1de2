"""SLEAP's .slp projects, through sleap-io."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from workbench.api import AnnotationFile, BadRecord, Format, Holds, Record, Scheme, State
from workbench_builtins.formats.documents import import_extra
from workbench_builtins.formats.edges import paths_from_edges
from workbench_builtins.formats.specimens import is_still


class Sleap(Format):
    """A SLEAP project, with its skeleton and tracks. Predictions are proposals."""

    name = "slp"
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

    def read(self, file: AnnotationFile) -> Iterator[Record]:
        """A record for each person's instance, and each prediction that nobody has corrected."""
        sleap_io = import_extra("sleap_io", "sleap", file.path)
        try:
            # A video may be named by an address, so none is opened.
            labels = sleap_io.load_slp(str(file.path.absolute()), open_videos=False)
        except Exception as error:  # HDF5, JSON and sleap-io each have their own
            raise file.refusal(f"cannot be read as a SLEAP project: {error}") from error
        if not labels.skeletons:
            return
        skeletons = {each.name or str(number): each for number, each in enumerate(labels.skeletons, 1)}
        skeleton = skeletons[file.choose_point_set(list(skeletons))]
        names = tuple(skeleton.node_names)
        pairs = (tuple(sorted(pair, key=names.index)) for pair in skeleton.symmetry_names)
        file.scheme = Scheme(
            names=names,
            paths=paths_from_edges(names, skeleton.edge_inds),
            mirror_pairs=tuple(dict.fromkeys(pairs)),
        )
        file.states_stated = True
        for frame in labels.labeled_frames:
            with file.record(where := f"frame {frame.frame_idx}"):
                image, number, size = _place(file, frame.video, int(frame.frame_idx))
                current = set(map(id, (*frame.user_instances, *frame.unused_predictions)))
                for instance in (each for each in frame.instances if id(each) in current):
                    points, states = _points(instance, isinstance(instance, sleap_io.PredictedInstance))
                    if instance.skeleton is skeleton and not np.isnan(points).all():
                        track = instance.track.name if instance.track else ""
                        yield Record(
                            image,
                            points.tolist(),
                            where,
                            states=states,
                            frame=number,
                            object=track,
                            size=size,
                        )

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> list[str]:
        """Write a project that refers to the images, with a track for each object's name."""
        sleap_io = import_extra("sleap_io", "sleap", path)
        edges = dict.fromkeys((scheme.names[start], scheme.names[end]) for start, end in scheme.edges())
        skeleton = sleap_io.Skeleton(
            list(scheme.names), list(edges), list(scheme.mirror_pairs), name="skeleton"
        )
        tracks = {record.object: sleap_io.Track(record.object) for record in records if record.object}
        videos = _videos(sleap_io, records)
        frames: dict[tuple[str, int], Any] = {}
        for record in records:
            video, first = videos[record.image]
            if (record.image, record.frame) not in frames:
                frames[record.image, record.frame] = sleap_io.LabeledFrame(video, first + record.frame)
            instances = _instances(sleap_io, record, skeleton, tracks.get(record.object))
            frames[record.image, record.frame].instances.extend(instances)
        sleap_io.save_slp(
            sleap_io.Labels(list(frames.values()), skeletons=[skeleton]), str(path), verbose=False
        )
        states = [set(record.states or ()) for record in records]
        lost = {
            "which points were accepted from a model": any(State.ACCEPTED in each for each in states),
            "which gaps are unplaced rather than missing": any(
                {State.UNPLACED, State.PLACED} <= each for each in states
            ),
        }
        return [f"The format 'slp' cannot hold {what}." for what, there in lost.items() if there]


def _place(file: AnnotationFile, video: Any, frame: int) -> tuple[str, int, tuple[int, int] | None]:
    """The image that a frame of a SLEAP video is in, its frame there, and the (width, height) stated."""
    if isinstance(video.filename, str) and video.filename.endswith(".slp"):
        video = video.source_video
        name = video and (video.filename if isinstance(video.filename, str) else video.filename[0])
        if not name or (file.on_images and not file.has_image(name)):
            cause = (
                "has its frames inside it, which are not read; --images names the videos that they came from"
            )
            raise file.refusal(cause, "images")
    if isinstance(video.filename, str):
        shape = list(video.backend_metadata.get("shape") or ())
        is_stated = len(shape) == 4 and all(isinstance(length, int) for length in shape)
        return video.filename, frame, (shape[2], shape[1]) if is_stated else None
    if not 0 <= frame < len(video.filename):
        raise BadRecord("its list of images is not that long")
    return str(video.filename[frame]), 0, None


def _points(instance: Any, predicted: bool) -> tuple[np.ndarray, list[State]]:
    """An instance's (n, 2) points, NaN where hidden, and their states."""
    points = instance.numpy()
    proposed = np.full(len(points), predicted)
    if not predicted and instance.from_predicted is not None:
        # We write an object that is partly placed and partly proposed as two instances that share no point.
        rest = instance.from_predicted.numpy()
        if rest.shape == points.shape and np.isnan(rest + points).all():
            proposed = np.isfinite(rest[:, 0])
            points = np.where(proposed[:, None], rest, points)
    return points, [State.PROPOSED if each else State.PLACED for each in proposed]


def _videos(sleap_io: Any, records: Sequence[Record]) -> dict[str, tuple[Any, int]]:
    """For each image, its SLEAP video and its first frame there. Pictures of one size share a video."""
    videos = {}
    runs = defaultdict(list)
    for image, record in {record.image: record for record in records}.items():
        # SLEAP looks for a relative path from wherever it was started, so the path is absolute.
        name = record.source.resolve().as_posix() if record.source else image
        if is_still(record):
            runs[record.size].append((image, name))
        else:
            videos[image] = sleap_io.Video(name, backend_metadata={"filename": name}, open_backend=False), 0
    for run in runs.values():
        names = [name for _, name in run]
        video = sleap_io.Video(
            names, backend_metadata={"filename": names[0], "filenames": names}, open_backend=False
        )
        videos.update((image, (video, number)) for number, (image, _) in enumerate(run))
    return videos


def _instances(sleap_io: Any, record: Record, skeleton: Any, track: Any) -> list[Any]:
    """A prediction for the record's proposals, and a person's instance for its other points."""
    points = np.array(record.points)
    proposed = np.equal(record.states or State.PLACED, State.PROPOSED) & np.isfinite(points[:, 0])
    placed = np.where(proposed[:, None], np.nan, points)
    instances = []
    if proposed.any():
        score = 1 / (1 + max(record.doubt or 0, 0))  # SLEAP expects 0 to 1, the higher the surer
        instances.append(
            sleap_io.PredictedInstance.from_numpy(
                np.where(proposed[:, None], points, np.nan),
                skeleton,
                point_scores=np.where(proposed, score, 0),
                score=score,
                track=track,
            )
        )
    if not np.isnan(placed).all():
        prediction = instances[0] if instances else None
        instances.append(
            sleap_io.Instance.from_numpy(placed, skeleton, track=track, from_predicted=prediction)
        )
    return instances
