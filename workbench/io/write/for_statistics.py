"""One export for geomorph and MorphoJ: the shapes as TPS, the table of sliders, and the covariates."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from workbench.contracts.formats import Record
from workbench.data.example import Example
from workbench.data.files import read_bytes, replacing
from workbench.data.image_set import ImageSet
from workbench.data.observers import how_placed
from workbench.data.tables import decode, text_rows, write_table
from workbench.errors import WorkbenchError
from workbench.io.outputs import NOT_ON_IMAGES, check_output, output_format
from workbench.io.write.export import write_records
from workbench.morphometrics.alignment import of_one_hand, with_shape
from workbench.morphometrics.sliding import find_sliders
from workbench.morphometrics.specimens import Specimens
from workbench.morphometrics.units import PIXELS, Lengths, square_points

# Pixels from the axes to the nearest point. Both programs may take a coordinate below zero for a gap.
MARGIN = 1.0


def export_for_statistics(
    images: ImageSet, path: str | Path, overwrite: bool = False
) -> tuple[list[Path], list[str]]:
    """Write NAME.tps, NAME_covariates.csv and, if there are curves, NAME_sliders.csv. Returns them, and notes.

    The specimens are those that an analysis would use, and mirror images are reflected. Semilandmarks are
    written among the landmarks, in the scheme's order, which is how the sliders table counts them.
    """
    path = Path(path)
    if path.suffix.lower() != ".tps":
        raise WorkbenchError(f"{path.name} must end in .tps.")
    specimens = with_shape(Specimens.of(images))
    specimens.require(1)
    notes = [str(specimens.census)]
    shapes, reflected = of_one_hand(specimens, square_points(specimens.examples), True, notes)
    lengths = Lengths.of(specimens.examples)
    scaled = lengths.unit != PIXELS and bool(np.isfinite(lengths.factors).all())
    if lengths.unit != PIXELS and not scaled:
        notes.append("Not every specimen has a scale in one unit, so none was written: sizes are in pixels.")
    names = _identifiers(specimens.examples)
    records = []
    for example, name, shape, factor in zip(specimens.examples, names, shapes, lengths.factors, strict=True):
        xy = shape[:, ::-1] * (1, -1)
        record = Record(example.key.image, (xy - np.nanmin(xy, axis=0) + MARGIN).tolist())
        labels = {"ID": name, "comment": NOT_ON_IMAGES}
        records.append(replace(record, labels=labels, scale=float(factor) if scaled else None))
    if any(example.curves for example in specimens.examples):
        notes.append("Traces that are no curve of the scheme were left out.")

    header = ["ID", "image", "frame", "object", "reflected", "unit", "points"]
    header += [f"label_{name}" if name in header else name for name in specimens.label_names]
    unit = lengths.unit if scaled else PIXELS
    rows = [
        [
            name,
            *each.key,
            int(flipped),
            unit,
            how_placed(each),
            *(each.labels.get(label, "NA") for label in specimens.label_names),
        ]
        for each, name, flipped in zip(specimens.examples, names, reflected, strict=True)
    ]
    tables = {path.with_name(f"{path.stem}_covariates.csv"): (header, rows)}
    if len(sliders := find_sliders(images.scheme)):
        tables[path.with_name(f"{path.stem}_sliders.csv")] = (
            ["before", "slide", "after"],
            (sliders + 1).tolist(),
        )

    check_output(path, images.sources, overwrite, lambda old: NOT_ON_IMAGES.encode() in read_bytes(old))
    for place, (columns, _) in tables.items():
        check_output(place, images.sources, overwrite, partial(_has_no_other_columns, columns))
    with replacing(path) as draft:
        write_records(output_format(path), draft, images.scheme, records)
        for place, table in tables.items():
            write_table(place, *table)
    return [path, *tables], notes


def _identifiers(examples: Sequence[Example]) -> list[str]:
    """A name of its own for each specimen, as one plain word: its ID, or else after its image."""

    def after_image(example: Example) -> str:
        image, frame, name = example.key
        return " ".join(filter(None, (PurePosixPath(image).stem, str(frame or ""), name)))

    own = [example.labels.get("ID", "") for example in examples]
    texts = own if all(own) and len(set(own)) == len(own) else map(after_image, examples)
    words = [re.sub(r"[^\w.-]+|^-", "_", text) for text in texts]
    if max(Counter(words).values()) == 1:
        return words
    return [f"{word}_{number}" for number, word in enumerate(words, 1)]


def _has_no_other_columns(header: list[str], path: Path) -> bool:
    """Whether a table is an earlier one of these, to which nobody has added a column."""
    try:
        first = next(iter(text_rows(decode(read_bytes(path)))), None)
    except UnicodeError:
        return False
    return first is not None and first.cells[:3] == header[:3] and {*first.cells} <= {*header}
