"""A whole DeepLabCut project: config.yaml, and a folder of labelled frames for each video."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from workbench.api import (
    AnnotationFile,
    Format,
    Holds,
    Record,
    Scheme,
    WorkbenchError,
    file_names,
    natural_order,
)
from workbench_builtins.formats import deeplabcut
from workbench_builtins.formats.deeplabcut import LABELS
from workbench_builtins.formats.deeplabcut_reading import UNIQUE, read_csv, read_store
from workbench_builtins.formats.documents import read_yaml, write_yaml
from workbench_builtins.formats.specimens import copy_picture, is_still, source_of

SCORER = "workbench"
# What DeepLabCut derives from the labels, and may have derived before they were last corrected.
DERIVED = (
    "training-datasets",
    "dlc-models",
    "dlc-models-pytorch",
    "evaluation-results",
    "evaluation-results-pytorch",
)
# The settings that DeepLabCut requires, at the values that it gives a new project.
DEFAULTS = {
    "start": 0,
    "stop": 1,
    "numframes2pick": 20,
    "skeleton_color": "black",
    "pcutoff": 0.6,
    "dotsize": 12,
    "alphavalue": 0.7,
    "colormap": "rainbow",
    "TrainingFraction": [0.95],
    "iteration": 0,
    "default_net_type": "resnet_50",
    "default_augmenter": "default",
    "snapshotindex": -1,
    "detector_snapshotindex": -1,
    "batch_size": 8,
    "detector_batch_size": 1,
    "cropping": False,
    "x1": 0,
    "x2": 640,
    "y1": 277,
    "y2": 624,
    "corner2move2": [50, 50],
    "move2corner": True,
}


class DeepLabCutProject(Format):
    """A DeepLabCut project, with its skeleton. It is written as a folder that has copies of the frames."""

    name = "dlc-project"
    display_name = "DeepLabCut project folder"
    suffixes = (".yaml",)
    holds = Holds.NAMES | Holds.PATHS | Holds.MISSING | Holds.FRAMES | Holds.OBJECTS | Holds.OBJECT_NAMES
    bundle = True
    partial = True

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the file has the settings of a config.yaml."""
        return all(
            re.search(rf"(?m)(^|\r){key}\s*:", file.text) for key in ("scorer", "bodyparts", "video_sets")
        )

    def read(self, file: AnnotationFile) -> list[Record]:
        """The labels of one scorer, from every folder in labeled-data."""
        settings = read_yaml(file)
        labelled = file.path.parent / "labeled-data"
        tables = sorted(labelled.glob(f"*/{LABELS}*"), key=lambda path: natural_order(str(path)))
        tables = [path for path in tables if path.suffix in (".h5", ".csv")]
        scorers = {path.stem.removeprefix(LABELS) for path in tables}
        if not scorers:
            raise file.unrelated("has no tables of labels in a folder labeled-data beside it")
        file.covers += [labelled, *(file.path.parent / name for name in DERIVED)]
        choices = sorted(scorers, key=lambda name: (name != settings.get("scorer"), name))
        scorer = choices[0] if file.options.point_set == UNIQUE else file.choose_point_set(choices)
        records = []
        for folder in dict.fromkeys(path.parent for path in tables if path.stem == LABELS + scorer):
            for record in _read_labels(file, folder / f"{LABELS}{scorer}.h5"):
                # The image beside the table is the one meant, even if its folder has been renamed.
                beside = f"labeled-data/{folder.name}/" + record.image.replace("\\", "/").rpartition("/")[2]
                if file.has_image(beside) or not file.has_image(record.image):
                    record.image = beside
                record.where = f"{folder.name}, {record.where}"
                records.append(record)
        found = dict.fromkeys(name for record in records for name in record.names or ())
        listed = settings.get("multianimalbodyparts") or settings.get("bodyparts")
        declared = [name for name in listed if isinstance(name, str)] if isinstance(listed, list) else []
        names = tuple(dict.fromkeys([*declared, *found]) if found.keys() & declared else found)
        file.scheme = Scheme(names=names, paths=deeplabcut.skeleton_paths(settings, names))
        return records

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> list[str]:
        """Write config.yaml, and the frames and tables of each video or folder of pictures."""
        by_source = defaultdict(list)
        for record in records:
            source = source_of(record).resolve()
            by_source[source.parent if is_still(record) else source].append(record)
        # DeepLabCut takes what follows a dot in a video's name for its suffix.
        videos = file_names(
            (each.name if each.is_dir() else each.stem).replace(".", "_") or "images" for each in by_source
        )
        animals = deeplabcut.animals_of(records)
        crops = {}
        for video, own in zip(videos, by_source.values(), strict=True):
            folder = path / "labeled-data" / video
            pictures = {(record.image, record.frame): record for record in own}
            stems = file_names(
                Path(each.image).stem if is_still(each) else f"img{each.frame:06}"
                for each in pictures.values()
            )
            names = {
                place: copy_picture(pictures[place], folder, stem)
                for place, stem in zip(pictures, stems, strict=True)
            }
            rows = [(("labeled-data", video, names[each.image, each.frame]), each) for each in own]
            frame = deeplabcut.to_frame(scheme, rows, SCORER, animals)
            for format in (deeplabcut.DeepLabCut(), deeplabcut.DeepLabCutStore()):
                format.save(folder / f"{LABELS}{SCORER}{format.suffixes[0]}", frame)
            width, height = own[0].size or (0, 0)
            crops[f"videos/{video}.mp4"] = {"crop": f"0, {width}, 0, {height}"}
        write_yaml(path / "config.yaml", _settings(scheme, animals, crops))
        if any(" " in name for name in (*scheme.names, *animals)):
            return ["DeepLabCut asks for names without spaces, and some of these have them."]
        return []


def _read_labels(project: AnnotationFile, store: Path) -> list[Record]:
    """A folder's labels from its .h5, which DeepLabCut trains on, or else from its CSV copy."""
    table = store.with_suffix(".csv")
    if not table.is_file():
        return read_store(project.open(store))
    copied = read_csv(project.open(table))
    try:
        stored = read_store(project.open(store)) if store.is_file() else copied
    except WorkbenchError:
        return copied
    one, other = ([point for record in each for point in record.points] for each in (stored, copied))
    agree = len(one) == len(other) and np.allclose(one, other, atol=Format.precision, equal_nan=True)
    if not agree:
        cause = "disagree; the .h5 was read, as DeepLabCut reads it (open the CSV by name for its points)"
        project.notes.append(f"{store.name} and its CSV copy in {store.parent.name} {cause}.")
    return stored


def _settings(scheme: Scheme, animals: list[str], crops: dict[str, dict[str, str]]) -> dict[str, Any]:
    """The contents of config.yaml. DeepLabCut corrects `project_path` when it first reads the file."""
    settings: dict[str, Any] = {
        "Task": "landmarks",
        "scorer": SCORER,
        "date": "Export",
        "multianimalproject": any(animals),
        "identity": False,
        "project_path": ".",
        "video_sets": crops,
        "bodyparts": list(scheme.names),
        "skeleton": [[scheme.names[start], scheme.names[end]] for start, end in scheme.edges()],
        **DEFAULTS,
    }
    if any(animals):
        settings.update(
            individuals=animals,
            uniquebodyparts=[],
            multianimalbodyparts=list(scheme.names),
            bodyparts="MULTI!",
            default_augmenter="multi-animal-imgaug",
            default_track_method="ellipse",
        )
    return settings
