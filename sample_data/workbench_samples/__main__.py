"""Redraw the shipped sets: images, tables and schemes."""

import csv
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from workbench.data.scheme import Scheme
from workbench_samples import ROOT
from workbench_samples.drawing import Sample, beetles, faces, heart, leaves, people

JPEG_QUALITY = 86  # keeps the sets under 4.5 MB together
FILM_QUALITY = 70
ANNOTATED_FRAMES = (0, 15, 30, 90, 105)  # in which every beetle is in plain view


def write_table(path: Path, scheme: Scheme, samples: list[Sample], *, labelled: bool) -> None:
    """Write a row for each landmark of each sample, with the samples' labels if `labelled`."""
    labels = list(samples[0].labels) if labelled else []
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["image", "landmark", "x", "y", *labels])
        for sample in samples:
            values = [sample.labels[label] for label in labels]
            for landmark, (y, x) in zip(scheme.names, sample.points, strict=True):
                table.writerow([sample.name, landmark, f"{x:.2f}", f"{y:.2f}", *values])


def write_set(root: Path, name: str, scheme: Scheme, drawn: Iterable[Sample]) -> None:
    """Write one set under `root`, leaving its last quarter for the user to annotate."""
    samples = list(drawn)
    annotated = samples[: len(samples) * 3 // 4]
    folder = root / "sets" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (root / "truth").mkdir(exist_ok=True)
    for sample in samples:
        Image.fromarray(sample.pixels).save(folder / sample.name, quality=JPEG_QUALITY, optimize=True)
    write_table(folder / "landmarks.csv", scheme, annotated, labelled=True)
    write_table(root / "truth" / f"{name}.csv", scheme, samples, labelled=False)
    write_scheme(folder, scheme)


def write_beetles(root: Path) -> None:
    """Write the film as a TIFF stack, which needs no video decoder, with a few of its frames annotated."""
    pictures, tracks = map(np.array, zip(*beetles.frames(), strict=True))
    folder = root / "sets" / "beetles"
    folder.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(
        folder / "beetles.tif", pictures, compression="jpeg", compressionargs={"level": FILM_QUALITY}
    )
    np.save(root / "truth" / "beetles.npy", tracks.astype(np.float32))
    with (folder / "landmarks.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["image", "landmark", "x", "y", "frame", "object"])
        for frame in ANNOTATED_FRAMES:
            for number, points in enumerate(tracks[frame], 1):
                for landmark, (y, x) in zip(beetles.NAMES, points, strict=True):
                    table.writerow(["beetles.tif", landmark, f"{x:.2f}", f"{y:.2f}", frame, number])
    write_scheme(folder, beetles.SCHEME)


def write_scheme(folder: Path, scheme: Scheme) -> None:
    """Write the scheme beside a set's table."""
    description = scheme.model_dump_json(indent=1, exclude_none=True)
    (folder / "landmarks.scheme.json").write_text(description + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_set(ROOT, "leaves", leaves.SCHEME, leaves.samples())
    write_set(ROOT, "faces", people.SCHEME, faces.samples())
    write_set(ROOT, "heart", heart.SCHEME, heart.samples())
    write_beetles(ROOT)
