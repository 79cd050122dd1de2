"""Opening what the user names: a folder, a project or an annotation file. Nothing here writes to it."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from workbench.contracts.formats import ReadOptions
from workbench.data.example import Example, in_order
from workbench.data.files import relative_path
from workbench.data.image_set import ImageSet
from workbench.data.images import find_files, find_images, is_image
from workbench.data.project import FILE_NAME, SUFFIX, Project
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.exchange.folders import blank_examples, read_folder
from workbench.exchange.importing import mention_outer_project, mention_unimported
from workbench.exchange.labels import read_labels
from workbench.exchange.locating import ImageFinder
from workbench.exchange.parsing import annotation_file, choose_format, load_scheme, parse, save_scheme
from workbench.exchange.reading import Reading, place_records, read_file

__all__ = [
    "Reading",
    "list_images",
    "load_scheme",
    "open_set",
    "read_annotations",
    "read_labels",
    "read_points",
    "save_scheme",
]

MAX_WARNINGS = 20

log = logging.getLogger("workbench")


def open_set(source: str | Path, **read_options: Any) -> ImageSet:
    """The examples of a folder, project or annotation file. The keywords are those of `ReadOptions`."""
    try:
        options = ReadOptions(**read_options)
    except ValidationError as error:
        first = error.errors()[0]
        raise WorkbenchError(f"The read option {first['loc'][0]} is wrong: {first['msg']}.") from error
    path = existing(source)
    if path.suffix.lower() == SUFFIX or (path / FILE_NAME).is_file():
        with closing(Project(path / FILE_NAME if path.is_dir() else path)) as project:
            if options.model_copy(update={"skip_bad": False}) != ReadOptions():
                log.warning("The read options do not apply to the project %s.", project.path)
            files = find_files(project.root)
            mention_unimported(project, files)
            images = project.image_set()
            images = images.subset(in_order([*images, *new_examples(project, files)]))
    else:
        images = accepted(read_annotations(path, options), options)
        if path.is_dir():
            mention_outer_project(path)
            images = with_blanks(images)
    if not images.examples:
        raise WorkbenchError(f"{path} holds no images.")
    return images


def existing(source: str | Path) -> Path:
    path = Path(source).absolute()
    if not path.exists():
        raise WorkbenchError(f"{source} does not exist.")
    return path.resolve() if path.name == ".." else path


def read_annotations(path: Path, options: ReadOptions, images: ImageSet | Path | None = None) -> Reading:
    """Read an annotation file, or those in a folder, against `images` or else the images around it."""
    path = existing(path)
    files = find_files(path) if path.is_dir() else None
    if images is None and options.images:
        images = existing(options.images)
    if isinstance(images, ImageSet):
        finder = ImageFinder(images.root, list(dict.fromkeys(each.key.image for each in images)), closed=True)
    elif images is not None:
        root, names = (images, find_images(images)) if images.is_dir() else (images.parent, [images.name])
        finder = ImageFinder(root, names, closed=True)
    else:
        finder = ImageFinder(path.parent) if files is None else ImageFinder(path, [*filter(is_image, files)])
    if files is not None:
        return read_folder(path, files, options, finder)
    if is_image(path):
        raise WorkbenchError(f"{path.name} is an image; open its folder, or an annotation file.")
    file = annotation_file(path, options, finder)
    return read_file(file, choose_format(file), finder)


def accepted(reading: Reading, options: ReadOptions) -> ImageSet:
    """The good examples, provided that there are no bad ones or the user has said to skip them."""
    problems = reading.problems
    if problems and not options.skip_bad:
        more = f" and {len(problems) - 1} more" * (len(problems) > 1)
        raise WorkbenchError(
            f"{problems[0].rstrip('.')}; --skip-bad leaves out this{more} and takes the rest."
        )
    if problems and not reading.images.examples and reading.images.sources:
        raise WorkbenchError(f"No record could be read: {problems[0]}")
    for messages in (reading.notes, [f"Skipped: {problem}" for problem in problems]):
        for message in messages[:MAX_WARNINGS]:
            log.warning("%s", message)
        if len(messages) > MAX_WARNINGS:
            log.warning("There are %d more like these.", len(messages) - MAX_WARNINGS)
    return reading.images


def with_blanks(images: ImageSet) -> ImageSet:
    """The set with every other image and frame under its root."""
    return images.subset(in_order([*images, *blank_examples(images, find_images(images.root))]))


def new_examples(project: Project, files: Iterable[str]) -> list[Example]:
    """Blank examples for the images among `files` that the project has not seen."""
    known = {key.image for key in project.examples}
    return blank_examples(
        project.image_set(), [name for name in files if name not in known and is_image(name)]
    )


def list_images(paths: Iterable[str | Path]) -> list[Path]:
    """The images among files and in folders, once each."""
    found: list[Path] = []
    for path in map(Path, paths):
        existing(path)
        inside = [path / name for name in find_images(path)] if path.is_dir() else [path]
        if not inside:
            raise WorkbenchError(f"{path} holds no images.")
        found += inside
    return list(dict.fromkeys(found))


def read_points(
    table: Path, scheme: Scheme, image_paths: Sequence[Path]
) -> dict[tuple[Path, int], list[Example]]:
    """Starts or pins for some of `image_paths`, by image and frame. Any landmarks may be left out."""
    table = existing(table)
    paths = {relative_path(Path(path), table.parent): path for path in image_paths}
    finder = ImageFinder(table.parent, list(paths), closed=True)
    file = annotation_file(table, ReadOptions(), finder)
    format = choose_format(file)
    records = parse(file, format)
    if file.scheme is not None and file.scheme.names != Scheme.numbered(len(scheme)).names:
        declared = list(file.scheme.names)
        records = [replace(each, names=each.names or declared) for each in records if each.points]
    wanted = [each for each in records if not each.image or finder.has(each.image, table.parent)]
    if records and not wanted:
        raise file.refusal(f"has points for none of the images given; its first is {records[0].image}")
    examples = place_records(file, format, finder, wanted, scheme, partial=True)
    if file.problems:
        raise WorkbenchError(file.problems[0])
    found = defaultdict(list)
    for example in examples:
        found[paths[example.key.image], example.key.frame].append(example)
    return dict(found)
