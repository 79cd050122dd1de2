"""Reading what the user names: a folder, a project or an annotation file. Nothing here writes to it."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from workbench.contracts.annotation_file import AnnotationFile, UnrelatedFile
from workbench.contracts.formats import Format
from workbench.contracts.read_options import OptionNeeded, ReadOptions
from workbench.data.blocks import Block
from workbench.data.example import Example, Key
from workbench.data.files import relative_path
from workbench.data.history import Change
from workbench.data.image_set import ImageSet
from workbench.data.images import (
    find_files,
    find_images,
    frame_count,
    images_among,
    is_image_file,
    natural_order,
    read_header,
    suffix_of,
)
from workbench.data.kept_examples import MODEL_SUFFIX, read_examples
from workbench.data.project import FILE_NAME, SUFFIX, Project
from workbench.data.store import ExampleStore
from workbench.errors import WorkbenchError
from workbench.io.parsing import SCHEME_SUFFIX, candidates, choose_format, formats, sniff
from workbench.io.read.locating import ImageFinder
from workbench.io.read.merging import merge, newer_work, plan_import, rebased
from workbench.io.read.other_project import read_other_project
from workbench.io.read.reading import Reading, may_state_spacing, read_file, with_spacing
from workbench.io.read.traced import with_curves

__all__ = ["Reading", "list_images", "open_points", "open_set", "read_annotations"]

MAX_WARNINGS = 20
FILES_LOOKED_AT = 20  # when a project opens, in search of annotations that it lacks
# Files that often hold landmarks and that no format reads. A folder names them when it passes them over.
UNREAD_SUFFIXES = (".dta", ".fcsv", ".mat", ".npy", ".npz", ".nwb", ".ods", ".pickle", ".pkl", ".rds")

log = logging.getLogger("workbench")


def open_set(source: str | Path, **read_options: Any) -> ImageSet:
    """The examples of a folder, project or annotation file.

    Parameters
    ----------
    source : str or Path
        A folder is read with the project or the annotation files that are in it. A model that was saved
        with its examples gives those.
    **read_options
        The commands' flags for reading, such as `format="tps"`, `flip_y=True` or `skip_bad=True`.

    Returns
    -------
    ImageSet
        It has a blank example for each image that is not annotated.

    Examples
    --------
    >>> images = workbench.open_set(workbench_samples.folder("leaves"))
    >>> images.annotated().points.ndim
    3
    """
    return _open(source, read_options, on_images=True)


def open_points(source: str | Path, **read_options: Any) -> ImageSet:
    """As `open_set`, for uses that need only the shapes: the images may be absent, and the units any.

    Where y counts upward and the image is absent, a point's row is -y.
    """
    return _open(source, read_options, on_images=False)


def _open(source: str | Path, read_options: dict[str, Any], on_images: bool) -> ImageSet:
    try:
        options = ReadOptions(**read_options)
    except ValidationError as error:
        first = error.errors()[0]
        raise WorkbenchError(f"The read option {first['loc'][0]} is wrong: {first['msg']}.") from error
    path = existing(source)
    if path.suffix.lower() == MODEL_SUFFIX and path.is_file():
        return _kept_by(path)
    if path.suffix.lower() == SUFFIX or (path / FILE_NAME).is_file():
        with closing(Project(path / FILE_NAME if path.is_dir() else path)) as project:
            if options.model_copy(update={"skip_bad": False}) != ReadOptions():
                log.warning("The read options do not apply to the project %s.", project.path)
            files = find_files(project.root)
            mention_unimported(project, files)
            images = project.image_set()
            images = _with_blanks_for(images, _unseen(project, files))
    else:
        images = with_curves(accepted(read_annotations(path, options, on_images=on_images), options))
        if path.is_dir():
            mention_outer_project(path)
            images = with_blanks(images)
        else:
            _mention_newer_work(path, images)
    if not images.examples:
        raise WorkbenchError(f"{path} holds no images.")
    return images


def _kept_by(model: Path) -> ImageSet:
    images = read_examples(model, model.name)
    if images is None:
        raise WorkbenchError(
            f"{model.name} was saved without its examples. Name the folder that it learned from,"
            " or train it again with --keep-examples."
        )
    return images


def existing(source: str | Path) -> Path:
    """The absolute path of a file or folder, or an error if it is not there."""
    path = Path(source).absolute()
    if not path.exists():
        raise WorkbenchError(f"{source} does not exist.")
    return path.resolve() if path.name == ".." else path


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


def read_annotations(
    path: Path,
    options: ReadOptions,
    images: ImageSet | None = None,
    *,
    on_images: bool = True,
    whole_set: bool = False,
) -> Reading:
    """Read an annotation file, or those in a folder, against `images` or else the images around it.

    With `whole_set`, a file that belongs to one image brings the others of its folder and format.
    """
    path = existing(path)
    if path.is_dir():
        files = find_files(path)
        finder = _given_images(options, images) or ImageFinder(path, images_among(path, files))
        return _read_folder(path, files, options, finder, on_images)
    if is_image_file(path):
        raise WorkbenchError(f"{path.name} is an image; open its folder, or an annotation file.")
    if images is not None and path.suffix.lower() == SUFFIX:
        return read_other_project(path, images)
    finder = _given_images(options, images) or ImageFinder(path.parent)
    if images is None and options.images and Path(options.images).is_file():
        finder.only = finder.names[0]
    file = AnnotationFile(path, options, finder, on_images)
    format = choose_format(file)
    if whole_set and format.per_image and not finder.only:
        return read_annotations(path.parent, options.model_copy(update={"format": format.name}), images)
    return read_file(file, format, finder)


def _given_images(options: ReadOptions, images: ImageSet | None) -> ImageFinder | None:
    """A finder of only the images that the caller or the user has named, if either has."""
    if images is not None:
        return ImageFinder(
            images.root, sorted(ExampleStore.of(images.examples).images(), key=natural_order), closed=True
        )
    if not options.images:
        return None
    place = existing(options.images)
    if place.is_dir():
        return ImageFinder(place, find_images(place), closed=True)
    return ImageFinder(place.parent, [place.name], closed=True)


def _read_folder(
    folder: Path, names: Sequence[str], options: ReadOptions, finder: ImageFinder, on_images: bool
) -> Reading:
    readings: list[tuple[Format, Reading]] = []
    problems: list[WorkbenchError] = []
    notes: list[str] = []
    unknown: list[str] = []
    # A project, ours or another tool's, outranks the files in its folders, as it does when opened alone.
    covered: tuple[str, ...] = ()
    for name in sorted((name for name in names if name.endswith(f"/{FILE_NAME}")), key=len):
        if not name.startswith(covered):
            covered += (name.removesuffix(FILE_NAME),)
            with closing(Project(folder / name)) as project:
                images = replace(rebased(project.image_set(), finder.root), name=name)
            readings.append((formats()[0], Reading(images)))
    among = candidates(options)
    for name in _possible_annotations(names, among):
        if name.startswith(covered):
            continue
        file = AnnotationFile(folder / name, options, finder, on_images)
        format = None
        try:
            if (format := sniff(file, among)) is None:
                unknown.append(name)
                continue
            reading = read_file(file, format, finder)
        except WorkbenchError as error:
            if format is None or isinstance(error, UnrelatedFile):
                notes.append(f"Passed over: {error}")
            else:
                problems.append(error)
            continue
        covered += tuple(f"{relative_path(each, folder)}/" for each in file.covers)
        problems += reading.problems
        notes += reading.notes
        if reading.images.examples:
            readings.append((format, replace(reading, images=replace(reading.images, name=name))))
    if unknown:
        more = f" and {len(unknown) - 3} more" if len(unknown) > 3 else ""
        kind = (
            f"the format '{among[0].name}'" if len(among) == 1 else "any annotation format that can be read"
        )
        notes.append(f"Passed over, as not in {kind}: {', '.join(unknown[:3])}{more}.")
    merged = merge(finder.root, readings)
    return Reading(merged.images, problems + merged.problems, notes + merged.notes)


def _possible_annotations(names: Iterable[str], among: list[Format]) -> list[str]:
    """The files that could hold annotations, with those that could speak for a whole folder first."""
    suffixes = {suffix for format in among for suffix in format.suffixes}
    if len(among) > 1:
        suffixes.update(UNREAD_SUFFIXES)
    leading = {format.suffixes[0] for format in among if format.bundle}
    possible = [name for name in names if suffix_of(name) in suffixes and not _is_companion(name)]
    return sorted(possible, key=lambda name: suffix_of(name) not in leading)


def _is_companion(name: str) -> bool:
    stem = Path(name).stem.casefold()
    return name.endswith(SCHEME_SUFFIX) or stem in ("readme", "license", "licence", "citation")


def accepted(reading: Reading, options: ReadOptions) -> ImageSet:
    """The good examples, provided that there are no bad ones or the user has said to skip them."""
    problems = reading.problems
    if problems and options.skip_bad and reading.images.sources and not reading.images.examples:
        raise WorkbenchError(f"No record could be read: {problems[0]}")
    if problems and not options.skip_bad:
        first = problems[0]
        more = f" and {len(problems) - 1} more" if len(problems) > 1 else ""
        raise OptionNeeded(
            f"{str(first).rstrip('.')}; --skip-bad leaves out this{more} and takes the rest.",
            first.option if isinstance(first, OptionNeeded) else "skip_bad",
        )
    _warn_of(reading.notes)
    _warn_of([f"Skipped: {problem}" for problem in problems])
    return reading.images


def _warn_of(messages: Sequence[str]) -> None:
    for message in messages[:MAX_WARNINGS]:
        log.warning("%s", message)
    if len(messages) > MAX_WARNINGS:
        log.warning("There are %d more like these.", len(messages) - MAX_WARNINGS)


def with_blanks(images: ImageSet) -> ImageSet:
    """The set with every other image and frame under its root."""
    return _with_blanks_for(images, find_images(images.root))


def adding_new_images(project: Project, files: Iterable[str]) -> Change:
    """The change that adds blank examples for the images among `files` that the project has not seen."""
    nothing = ImageSet(project.root, project.scheme, ())
    added = ExampleStore.of(_with_blanks_for(nothing, _unseen(project, files)).examples)
    return Change(
        "Add images",
        {key: (None, example) for key, example in added.singles.items()},
        blocks={key: (None, block) for key, block in added.blocks.items()},
    )


def _unseen(project: Project, files: Iterable[str]) -> list[str]:
    known = project.examples.images()
    return images_among(project.root, (name for name in files if name not in known))


def _with_blanks_for(images: ImageSet, names: Iterable[str]) -> ImageSet:
    """The set, in order, with an example for each frame of the named images that has none."""
    store = ExampleStore.of(images.examples)
    taken: dict[str, list[int]] = defaultdict(list)  # the frames of each image that have an example
    for key in store.singles:
        taken[key.image].append(key.frame)
    for block_key, block in store.blocks.items():
        taken[block_key.image] += block.distinct_frames.tolist()
    firsts = []
    later = []
    faults = []
    for name in names:
        count = 1  # a bad image is listed, so that it can be seen to be bad
        header = None
        try:
            count = frame_count(images.root / name)
            header = read_header(images.root / name) if may_state_spacing(name) else None
        except WorkbenchError as error:
            faults.append(str(error))
        blank = with_spacing(Example.blank(Key(name), len(images.scheme)), header)
        if 0 not in taken[name]:
            firsts.append(blank)
        if count > 1:
            later.append(Block.of_track(blank, np.setdiff1d(np.arange(1, count), taken[name])))
    _warn_of(faults)
    if firsts or later:
        store = ExampleStore.of([*store.singles.values(), *firsts], [*store.blocks.values(), *later])
    return replace(images, examples=store.as_sequence())


def digest(path: Path) -> str:
    """What a project remembers a file's contents by."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise WorkbenchError(f"{path} cannot be read: {error.strerror or error}.") from error


def is_imported(project: Project, path: Path) -> bool:
    """Whether the project has taken in a file as it is now."""
    return digest(path) in project.sources.values()


def mention_unimported(project: Project, files: Sequence[str]) -> None:
    """Say so if a file among the images has a person's points that the project lacks."""
    finder = ImageFinder(project.root, images_among(project.root, files))
    for file, format in islice(_unimported(project, files, finder), FILES_LOOKED_AT):
        try:
            change = plan_import(project, read_file(file, format, finder).images).replacing
        except WorkbenchError:
            continue  # it is explained if the user imports it
        edited = relative_path(file.path, project.root) in project.sources
        for old, new in change.examples.values():
            if new and (edited or new.confirmed.sum() > (old.confirmed.sum() if old else 0)):
                message = "%s has points that the project %s lacks; import it, or open it by name."
                log.warning(message, file.path.name, project.path.name)
                return


def _unimported(
    project: Project, files: Sequence[str], finder: ImageFinder
) -> Iterator[tuple[AnnotationFile, Format]]:
    """The annotation files that the project has not taken in as they are now."""
    among = formats()
    # There may be thousands of files that belong to one image each; those are known by name alone.
    numerous = {format.suffixes[0] for format in among if format.per_image}
    trusted = numerous if len(project.sources) > FILES_LOOKED_AT else set()
    digests = set(project.sources.values())
    for name in _possible_annotations(files, among):
        if name in project.sources and suffix_of(name) in trusted:
            continue
        file = AnnotationFile(project.root / name, ReadOptions(exif="upright"), finder, on_images=True)
        with suppress(WorkbenchError):
            if (format := sniff(file, among)) and digest(file.path) not in digests:
                yield file, format


def mention_outer_project(folder: Path) -> None:
    """Say so if a folder that is opened on its own has work saved in a project further up."""
    if outer := _project_around(folder.parent):
        log.warning(
            "%s lies inside the project of %s; open that folder for the work saved there.",
            folder,
            outer.parent,
        )


def _mention_newer_work(path: Path, images: ImageSet) -> None:
    """Say so if the project of a file's images has edits that the file lacks."""
    places = (
        {_project_around(path.parent), _project_around(images.path(images[0].key).parent)}
        if images
        else set()
    )
    for place in filter(None, places):
        with suppress(WorkbenchError), closing(Project(place)) as project:
            imported = is_imported(project, path)
            if not imported and place.stat().st_mtime < path.stat().st_mtime:
                continue
            only_source = imported and len(project.sources) == len(images.sources)
            if keys := newer_work(project, images, everywhere=only_source):
                log.warning(
                    "The project %s has newer work on %d example(s), such as %s, which %s lacks."
                    " The file's older points were read; name the project or its folder to use the edits.",
                    place,
                    len(keys),
                    keys[0],
                    path.name,
                )


def _project_around(folder: Path) -> Path | None:
    """The project file of a folder, or of the nearest one above it."""
    with suppress(OSError, ValueError):  # the folder may be a name from a file, and so anything
        folder = folder.resolve()
        return next(
            (each / FILE_NAME for each in (folder, *folder.parents) if (each / FILE_NAME).is_file()), None
        )
    return None
