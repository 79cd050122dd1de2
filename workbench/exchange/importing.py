"""Bringing annotations into a project that may already hold work."""

import logging
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np

from workbench.contracts.formats import ReadOptions
from workbench.data.example import Example, Key
from workbench.data.files import relative_path
from workbench.data.history import Change
from workbench.data.image_set import ImageSet
from workbench.data.images import is_image, suffix_of
from workbench.data.project import FILE_NAME, SUFFIX, Project
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.exchange.folders import digest, rebased, recognised
from workbench.exchange.locating import ImageFinder
from workbench.exchange.merging import correspondence, enriched, only_numbered, overlay
from workbench.exchange.parsing import formats
from workbench.exchange.reading import read_file

FILES_LOOKED_AT = 20  # when a project opens, in search of annotations that it lacks

log = logging.getLogger("workbench")


def import_change(project: Project, image_set: ImageSet) -> Change:
    """The edit that lays a set over the project, matching landmarks by name."""
    scheme, order = _joint_scheme(project, image_set)
    after: dict[Key, Example | None] = {}
    if scheme.names != project.scheme.names:
        kept = scheme.positions_in(project.scheme)
        after = {key: example.rearranged(kept) for key, example in project.examples.items()}
    incoming = {example.key: example.rearranged(order) for example in rebased(image_set, project.root)}
    for key, example in incoming.items():
        present = after.get(key) or project.examples.get(key)
        after[key] = overlay(present, example) if present else example
        # The blank that stood for the image gives way to its named objects.
        blank = project.examples.get(key._replace(object=""))
        if blank and blank.key not in incoming and blank == Example.blank(blank.key, len(project.scheme)):
            after[blank.key] = None
    edits = {key: (project.examples.get(key), new) for key, new in after.items()}
    return Change(
        f"Import {image_set.name}".strip(),
        {key: (old, new) for key, (old, new) in edits.items() if old != new},
        None if scheme == project.scheme else (project.scheme, scheme),
    )


def _joint_scheme(project: Project, images: ImageSet) -> tuple[Scheme, np.ndarray]:
    """The project's scheme after an import, and where each of its landmarks stands in the import."""
    own, other = project.scheme, images.scheme
    if not own.names:
        return other, np.arange(len(other))
    order = correspondence(own, other)
    if order is None:
        if only_numbered(other) or not {*own.names} & {*other.names}:
            raise WorkbenchError(
                f"The {len(other)} landmarks of {images.name} cannot be matched to the project's {len(own)},"
                " by name or by order."
            )
        own = own.with_landmarks([*dict.fromkeys(own.names + other.names)])
        order = own.positions_in(other)
    return enriched(own, other, order), order


def source_digests(images: ImageSet, root: Path) -> dict[str, str]:
    return {
        relative_path(path, root): digest(path)
        for path in images.sources
        if path.suffix != SUFFIX and path.exists()
    }


def mark_imported(project: Project, image_set: ImageSet) -> None:
    """Note that the set's files have been taken in, so that they are not offered again."""
    project.remember_sources(source_digests(image_set, project.root))


def is_imported(project: Project, path: Path) -> bool:
    return digest(path) in project.sources.values()


def mention_unimported(project: Project, files: Iterable[str]) -> None:
    """Say so if a file among the images has a person's points that the project lacks."""
    files = list(files)
    tables = {suffix for format in formats() if not format.per_image for suffix in format.suffixes}
    # There may be thousands of files that belong to one image each; those are known by name alone.
    unseen = [name for name in files if name not in project.sources or suffix_of(name) in tables]
    finder = ImageFinder(project.root, [*filter(is_image, files)])
    options = ReadOptions(exif="upright")
    for file, format in islice(recognised(project.root, unseen, options, finder), FILES_LOOKED_AT):
        try:
            if is_imported(project, file.path):
                continue
            change = import_change(project, read_file(file, format, finder).images)
        except WorkbenchError:
            continue  # it is explained if the user imports it
        edited = relative_path(file.path, project.root) in project.sources
        for old, new in change.examples.values():
            if new and (edited or new.confirmed.sum() > (old.confirmed.sum() if old else 0)):
                log.warning(
                    "%s has points that the project %s lacks; import it, or open it by name.",
                    file.path.name,
                    project.path.name,
                )
                return


def mention_outer_project(folder: Path) -> None:
    if outer := next((each for each in folder.parents if (each / FILE_NAME).is_file()), None):
        log.warning(
            "%s lies inside the project of %s; open that folder for the work saved there.", folder, outer
        )
