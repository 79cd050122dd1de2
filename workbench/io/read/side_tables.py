"""Tables that add to images which are already chosen: their labels, or the starts and pins of a fit."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from workbench.contracts.annotation_file import AnnotationFile
from workbench.contracts.read_options import ReadOptions
from workbench.data.example import Example, Key
from workbench.data.files import relative_path
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.io.parsing import choose_format, explaining, parse
from workbench.io.read.locating import ImageFinder
from workbench.io.read.reading import place_records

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
        frame = columns.get("frame")
        object = columns.get("object")
        names = {i: name for i, name in enumerate(header.cells) if name and i not in (image, frame, object)}
        for row in file.rows(header):
            with file.record(f"line {row.line}"):
                matches = [
                    key
                    for key in keys.get(finder.find(row.cell(image), file.path) or "", ())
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
        raise file.problems[0]
    if not labels:
        raise file.refusal("has labels for none of these images")
    if strangers:
        log.warning(
            "%d rows of %s match no image, such as '%s'.", len(strangers), file.path.name, strangers[0]
        )
    return dict(labels)


def read_points(
    table: Path, scheme: Scheme, image_paths: Sequence[Path]
) -> dict[tuple[Path, int], list[Example]]:
    """Starts or pins for some of `image_paths`, by image and frame. Any landmarks may be left out."""
    if not table.is_file():
        raise WorkbenchError(f"{table} does not exist, or is not a file.")
    table = table.absolute()
    paths = {relative_path(Path(path), table.parent): path for path in image_paths}
    finder = ImageFinder(table.parent, list(paths), closed=True)
    file = AnnotationFile(table, ReadOptions(), finder, on_images=True)
    format = choose_format(file)
    records = parse(file, format)
    if file.scheme is not None and file.scheme.names != Scheme.numbered(len(scheme)).names:
        declared = list(file.scheme.names)
        records = [replace(each, names=each.names or declared) for each in records if each.points]
    found = finder.find_all((each.image for each in records if each.image), table)
    wanted = [each for each in records if found.get(each.image) not in finder.absent]
    if records and not wanted:
        raise file.refusal(f"has points for none of the images given; its first is {records[0].image}")
    examples = place_records(file, format, finder, wanted, scheme, partial=True)
    if file.problems:
        raise file.problems[0]
    by_frame = defaultdict(list)
    for example in examples:
        by_frame[paths[example.key.image], example.key.frame].append(example)
    return dict(by_frame)
