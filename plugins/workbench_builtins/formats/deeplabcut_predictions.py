"""DeepLabCut's table of predictions: x, y and likelihood for each frame of one video."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from workbench.api import Holds, Record, Scheme, State, WorkbenchError, object_size, write_rows
from workbench_builtins.formats.deeplabcut import DeepLabCut, animals_of, is_named_as_labels

_AXES = ("x", "y", "likelihood")
_SCORER = "DLC_workbench"  # a name that begins so is a network's, to DeepLabCut's readers and to ours
_NEAR = 0.1  # of the object's size: a likelihood is the chance that the point is this near to the truth
_UNSTATED = 0.5  # the likelihood of a proposal that has no doubt


class DeepLabCutPredictions(DeepLabCut):
    """DeepLabCut's table of predictions, with a row for each frame of a video, or for each of some pictures."""

    name = "dlc-predictions"
    holds = DeepLabCut.holds | Holds.STATES | Holds.FRAMES
    folder_form = ""
    frame_folder = ""
    streams = True

    def check_target(self, path: Path, videos: int, images: int) -> None:
        """Refuse the name of a person's table, and a video among other images."""
        if is_named_as_labels(path):
            raise WorkbenchError(
                f"{path.name} is a name for a person's labels, which predictions would pass for."
            )
        if videos and images > 1:
            raise WorkbenchError(
                f"A table of DeepLabCut's predictions holds one video, and {path.name} would have {images} files."
                " Write one for each video, or use the native table."
            )

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> list[str]:
        """Write a row for every frame up to the last that has points. A person's points have a likelihood of 1."""
        images: dict[str, int] = {}
        videos = set()
        places = np.empty(len(records), np.int64)  # each record's row
        is_reviewed = False
        for index, record in enumerate(records):
            places[index] = images.setdefault(record.image, len(images)) + record.frame
            videos |= {record.image} if record.frame else set()
            is_reviewed |= not {State.PLACED, State.ACCEPTED}.isdisjoint(record.states or ())
        self.check_target(path, len(videos), len(images))
        animals = animals_of(records)
        names = [] if videos else list(images)

        def rows() -> Iterator[list[object]]:
            columns = [(animal, part, axis) for animal in animals for part in scheme.names for axis in _AXES]
            yield ["scorer", *[_SCORER] * len(columns)]
            for level, title in enumerate(("individuals", "bodyparts", "coords")):
                if level or any(animals):
                    yield [title, *(column[level] for column in columns)]
            written = 0
            for place, indices in groupby(np.argsort(places, kind="stable"), places.__getitem__):
                yield from ([frame, *[""] * len(columns)] for frame in range(written, place))
                values = np.full((len(animals), len(scheme), len(_AXES)), np.nan)
                for record in (records[index] for index in indices):
                    animal = animals.index(record.object or "unnamed") if any(animals) else 0
                    values[animal] = np.column_stack([record.points, _likelihoods(record)])
                yield [names[place] if names else int(place), *values.round(4).ravel().tolist()]
                written = int(place) + 1

        write_rows(path, rows())
        if is_reviewed:
            return ["A person's points were written with a likelihood of 1, and will read back as proposals."]
        return []


def _likelihoods(record: Record) -> np.ndarray:
    """For each point (n,), the chance that it is near the truth, if its error is Gaussian with its radius90."""
    points = np.array(record.points)
    if "radius90" in record.columns:
        shares = np.array(record.columns["radius90"]) / max(object_size(points), 1)
    else:
        shares = np.full(len(points), np.nan if record.doubt is None else record.doubt / 100)
    chances = np.nan_to_num(1 - 0.1 ** np.square(_NEAR / np.maximum(shares, 1e-6)), nan=_UNSTATED)
    is_proposed = np.array(record.states or [State.PLACED] * len(points)) == State.PROPOSED
    return np.where(np.isnan(points[:, 0]), np.nan, np.where(is_proposed, chances, 1))
