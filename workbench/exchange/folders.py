"""What a folder holds: images, and annotation files among whatever else."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from workbench.contracts.formats import AnnotationFile, Format, ReadOptions, UnrelatedFile
from workbench.data.example import Example, Key
from workbench.data.files import read_bytes, relative_path
from workbench.data.image_set import ImageSet
from workbench.data.images import frame_count, suffix_of
from workbench.data.project import FILE_NAME, Project
from workbench.errors import WorkbenchError
from workbench.exchange.locating import ImageFinder
from workbench.exchange.merging import merge
from workbench.exchange.parsing import annotation_file, candidates, formats, sniff
from workbench.exchange.reading import Reading, read_file

log = logging.getLogger("workbench")


def recognised(
    folder: Path, names: Iterable[str], options: ReadOptions, finder: ImageFinder
) -> Iterator[tuple[AnnotationFile, Format]]:
    """Those of a folder's files that are in an annotation format."""
    among = candidates(options)
    suffixes = {suffix for format in among for suffix in format.suffixes}
    for name in names:
        if suffix_of(name) in suffixes:
            file = annotation_file(folder / name, options, finder)
            try:
                if format := sniff(file, among):
                    yield file, format
            except WorkbenchError as error:
                log.warning("Passed over: %s", error)


def read_folder(folder: Path, names: Sequence[str], options: ReadOptions, finder: ImageFinder) -> Reading:
    files: list[tuple[Format, ImageSet]] = []
    problems: list[str] = []
    notes: list[str] = []
    # A folder's project outranks the files in that folder, as it does when the folder is opened alone.
    homes: tuple[str, ...] = ()
    for name in sorted((name for name in names if name.endswith(f"/{FILE_NAME}")), key=len):
        if not name.startswith(homes):
            homes += (name.removesuffix(FILE_NAME),)
            files.append((formats()[0], replace(_project_set(folder / name, finder.root), name=name)))
    loose = [name for name in names if not name.startswith(homes)]
    for file, format in recognised(folder, loose, options, finder):
        try:
            reading = read_file(file, format, finder)
        except UnrelatedFile as error:
            notes.append(f"Passed over: {error}")
        except WorkbenchError as error:
            problems.append(str(error))
        else:
            problems += reading.problems
            notes += reading.notes
            if reading.images.examples:
                files.append((format, replace(reading.images, name=file.path.relative_to(folder).as_posix())))
    merged = merge(finder.root, files)
    notes += (f"Passed over: {note}" for note in merged.notes)
    return Reading(merged.images, problems + merged.problems, notes)


def _project_set(path: Path, root: Path) -> ImageSet:
    with closing(Project(path)) as project:
        return rebased(project.image_set(), root)


def rebased(images: ImageSet, root: Path) -> ImageSet:
    """The same examples, with their images named from another folder."""
    if images.root.resolve() == root.resolve():
        return images
    keys = (each.key._replace(image=relative_path(images.path(each.key), root)) for each in images)
    examples = tuple(replace(each, key=key) for each, key in zip(images, keys, strict=True))
    return replace(images, root=root, examples=examples)


def blank_examples(images: ImageSet, names: Iterable[str]) -> list[Example]:
    """An example for each frame of the named images that has none."""
    taken = {example.key[:2] for example in images}
    blanks = []
    for name in names:
        try:
            frames = frame_count(images.root / name)
        except WorkbenchError as error:
            log.warning("%s", error)
            frames = 1  # listed, so that it can be seen to be bad
        keys = (Key(name, frame) for frame in range(frames) if (name, frame) not in taken)
        blanks += [Example.blank(key, len(images.scheme)) for key in keys]
    return blanks


def digest(path: Path) -> str:
    return hashlib.sha256(read_bytes(path)).hexdigest()
