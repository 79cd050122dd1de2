"""SLEAP's analysis file: the tracks of one video as arrays, in HDF5."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.api import AnnotationFile, Format, Record, RecordRun, checked_array
from workbench_builtins.formats.documents import import_extra
from workbench_builtins.formats.sleap_reading import crop_corner, skeleton_scheme
from workbench_builtins.formats.sleap_table import video_in_name

_WANTED = ("track", "frame", "node", "xy")
_FOR_MATLAB = ("track", "xy", "node", "frame")  # the order of the axes unless the file says otherwise
_UNTRANSPOSED = ("frame", "node", "xy", "track")
_HDF5_START = 1 << 16  # bytes, within which the file names its first arrays


class SleapAnalysis(Format):
    """SLEAP's .analysis.h5. Points that have a score are a network's, and are read as proposals."""

    name = "sleap-h5"
    suffixes = (".h5", ".hdf5")
    seeks_by_time = True

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the file has SLEAP's name for it, or its array of occupancy."""
        with file.path.open("rb") as store:
            return file.path.stem.endswith(".analysis") or b"track_occupancy" in store.read(_HDF5_START)

    def read(self, file: AnnotationFile) -> list[Record]:
        """A run for each track's predictions, and a record for each instance of a person's."""
        h5py = import_extra("h5py", "sleap", file.path)
        try:
            with h5py.File(file.path, "r") as store:
                return list(_records(file, store))
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise file.refusal(f"cannot be read as SLEAP's analysis file: {error}") from error


def _texts(store: Any, name: str) -> list[str]:
    stored = np.ravel(checked_array(store, name)).tolist() if name in store else []
    return [each.decode() if isinstance(each, bytes) else str(each) for each in stored]


def _records(file: AnnotationFile, store: Any) -> Iterator[Record]:
    tracks = checked_array(store, "tracks").astype(float, copy=False)
    stated = store["tracks"].attrs.get("dims")
    axes = (
        json.loads(stated) if stated else _FOR_MATLAB if store.attrs.get("transpose", True) else _UNTRANSPOSED
    )
    tracks = tracks.transpose([axes.index(axis) for axis in _WANTED])
    if tracks.shape[3] == 3:
        raise file.three_dimensional()
    names = _texts(store, "node_names")
    if tracks.shape[2:] != (len(names), 2):
        raise ValueError("its tracks do not match its nodes")
    scores = np.full(tracks.shape[:3], np.nan)
    if has_scores := "point_scores" in store:
        own = [axis for axis in axes if axis != "xy"]
        scores[:] = checked_array(store, "point_scores").transpose([own.index(axis) for axis in _WANTED[:3]])
    edges = (
        checked_array(store, "edge_inds").reshape(-1, 2).astype(int).tolist() if "edge_inds" in store else []
    )
    file.scheme = skeleton_scheme(names, edges, json.loads(store.attrs.get("skeleton_symmetries", "[]")))
    file.states_stated = True
    corner = crop_corner(json.loads(store.attrs.get("video_backend_metadata", "{}")))
    paths = _texts(store, "video_path") or [""]
    is_series = len(paths) > 1  # SLEAP takes a list of pictures for a video
    video = next(filter(file.has_image, (paths[0], video_in_name(file))), paths[0] or video_in_name(file))
    individuals = _texts(store, "track_names")
    for number, points in enumerate(tracks):
        name = individuals[number] if number < len(individuals) else ""
        run = RecordRun(np.arange(len(points)), points + corner, {"likelihood": scores[number]})
        shown = np.isfinite(points[..., 0]).any(axis=1)
        by_person = np.isnan(scores[number]).all(axis=1) & has_scores
        like = Record(video, where=f"track {number + 1}", object=name)
        if (shown & ~by_person).any() and not is_series:
            yield like.with_run(run.take(shown & ~by_person))
        for record in replace(like, run=run.take(shown & (by_person | is_series))).frame_by_frame():
            record.states = None if by_person[record.frame] else record.states
            yield replace(record, image=paths[record.frame], frame=0) if is_series else record
