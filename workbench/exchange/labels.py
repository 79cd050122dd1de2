"""Labels for examples, from a table with a row an image."""

import logging
from collections import defaultdict
from pathlib import Path

from workbench.contracts.formats import AnnotationFile, ReadOptions
from workbench.data.example import Key
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.exchange.locating import ImageFinder
from workbench.exchange.parsing import explaining

IMAGE_COLUMNS = ("image", "file", "filename", "file name", "file_name", "path", "id")

log = logging.getLogger("workbench")


def read_labels(table: Path, image_set: ImageSet) -> dict[Key, dict[str, str]]:
    """Each row labels the examples of its image; `frame` and `object` columns narrow that down."""
    file = AnnotationFile(Path(table), ReadOptions())
    keys = defaultdict(list)
    for example in image_set:
        keys[example.key.image].append(example.key)
    finder = ImageFinder(image_set.root, list(keys), closed=True)
    labels: dict[Key, dict[str, str]] = defaultdict(dict)
    strangers = []
    with explaining(file):
        header = file.header(lambda cells: len(cells) > 1 and {*cells} & {*IMAGE_COLUMNS})
        if header is None:
            raise file.refusal("needs a column called image, and a column for each label")
        columns = {name.casefold(): index for index, name in enumerate(header.cells)}
        image = next(columns[name] for name in IMAGE_COLUMNS if name in columns)
        frame, object = columns.get("frame"), columns.get("object")
        names = {i: name for i, name in enumerate(header.cells) if name and i not in (image, frame, object)}
        for row in file.rows(header):
            with file.record(f"line {row.line}"):
                matches = [
                    key
                    for key in keys.get(finder.find(row.cell(image), file.path.parent) or "", ())
                    if row.cell(object) in ("", key.object)
                    and (not row.cell(frame) or file.count(row.cell(frame), "the frame") == key.frame)
                ]
                if not matches:
                    strangers.append(row.cell(image))
                for key in matches:
                    for index, name in names.items():
                        if (value := row.cell(index)) and labels[key].setdefault(name, value) != value:
                            file.report(f"line {row.line}", f"{key} is given a second {name}")
    if file.problems:
        raise WorkbenchError(file.problems[0])
    if not labels:
        raise file.refusal("has labels for none of these images")
    if strangers:
        log.warning(
            "%d rows of %s match no image, such as '%s'.", len(strangers), file.path.name, strangers[0]
        )
    return dict(labels)
