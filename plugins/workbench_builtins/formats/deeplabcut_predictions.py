"""DeepLabCut's table of predictions: x, y and likelihood for each frame of one video."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from workbench.api import Holds, Record, Scheme, State, WorkbenchError, write_rows
from workbench_builtins.formats.deeplabcut import DeepLabCut, DeepLabCutStore, animals_of, level_names
from workbench_builtins.formats.deeplabcut_reading import OUR_SCORER, Column, is_named_as_labels
from workbench_builtins.formats.pandas_store import write_table

_AXES = ("x", "y", "likelihood")


class DeepLabCutPredictions(DeepLabCut):
    """DeepLabCut's table of predictions, with a row for each frame of a video, or for each of some pictures."""

    name = "dlc-predictions"
    display_name = "DeepLabCut predictions"
    holds = DeepLabCut.holds | Holds.STATES | Holds.FRAMES
    folder_form = ""
    frame_folder = ""
    streams = True

    def proposal_form(self, path: Path) -> str:
        """It is that form already."""
        return ""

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
        owners = [(OUR_SCORER, animal) if animal else (OUR_SCORER,) for animal in animals]
        columns = [(*owner, part, axis) for owner in owners for part in scheme.names for axis in _AXES]

        def rows() -> Iterator[np.ndarray]:
            written = 0
            for place, indices in groupby(np.argsort(places, kind="stable"), places.__getitem__):
                yield from (np.full(len(columns), np.nan) for _ in range(written, place))
                values = np.full((len(animals), len(scheme), len(_AXES)), np.nan)
                for record in (records[index] for index in indices):
                    animal = animals.index(record.object or "unnamed") if any(animals) else 0
                    values[animal] = np.column_stack([record.points, record.likelihoods()])
                yield values.ravel()
                written = int(place) + 1

        self.save_rows(path, range(places.max() + 1) if videos else list(images), columns, rows())
        if is_reviewed:
            return ["A person's points were written with a likelihood of 1, and will read back as proposals."]
        return []

    def save_rows(
        self, path: Path, names: range | list[str], columns: list[Column], rows: Iterator[np.ndarray]
    ) -> None:
        """Write the rows as they come, each under its frame's number or its picture's path."""
        levels = zip(level_names(columns), zip(*columns, strict=True), strict=True)
        body = ([name, *row.round(4).tolist()] for name, row in zip(names, rows, strict=True))
        write_rows(path, chain(([title, *cells] for title, cells in levels), body))


class DeepLabCutPredictionStore(DeepLabCutPredictions, DeepLabCutStore):
    """DeepLabCut's .h5 table of predictions, which movement and other tools of analysis read."""

    name = "dlc-predictions-h5"
    display_name = "DeepLabCut predictions as HDF5"
    suffixes = DeepLabCutStore.suffixes

    def save_rows(
        self, path: Path, names: range | list[str], columns: list[Column], rows: Iterator[np.ndarray]
    ) -> None:
        """Write the rows as they come, in pandas' layout."""
        index = names if isinstance(names, range) else [(name,) for name in names]
        write_table(path, index, columns, level_names(columns), rows)
