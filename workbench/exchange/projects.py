"""Opening a source as a project, for work that is saved."""

from pathlib import Path

from workbench.contracts.formats import AnnotationFile, ReadOptions
from workbench.data.database import ReadOnlyError
from workbench.data.history import Change
from workbench.data.images import find_files, is_image
from workbench.data.project import FILE_NAME, SUFFIX, Project
from workbench.errors import WorkbenchError
from workbench.exchange.importing import (
    import_change,
    is_imported,
    mark_imported,
    mention_outer_project,
    mention_unimported,
    source_digests,
)
from workbench.exchange.parsing import choose_format
from workbench.exchange.sources import accepted, existing, new_examples, read_annotations, with_blanks

__all__ = ["ReadOnlyError", "import_change", "mark_imported", "open_project"]


def open_project(
    source: str | Path, project_path: Path | None = None, options: ReadOptions | None = None
) -> tuple[Project, Path | None]:
    """Open the project of a source, or create it.

    The second item is `source`, if that is an annotation file which an existing project has not taken in.
    """
    path, options = existing(source), options or ReadOptions()
    if is_image(path) and not path.is_dir():
        path = path.parent
    named_project = path.suffix.lower() == SUFFIX
    root = existing(options.images or path)
    root = root if root.is_dir() else root.parent
    own = path if named_project else root / FILE_NAME
    place = Path(project_path or own)
    if not place.exists() and not own.exists():
        return _create(path, place, options), None

    project = Project(place if place.exists() else own)
    try:
        if not place.exists():
            original, project = project, project.copy_to(place)
            original.close()
        elif project_path and not named_project and project.root.resolve() != root.resolve():
            raise WorkbenchError(f"{place} is the project of other images, in {project.root}.")
        project.check_writable()
        files = find_files(project.root)
        if added := new_examples(project, files):
            project.apply(Change("Add images", {example.key: (None, example) for example in added}))
        if path.is_dir() or named_project:
            mention_unimported(project, files)
            return project, None
        return project, path if _has_news(project, path, options) else None
    except BaseException:
        project.close()
        raise


def _create(source: Path, place: Path, options: ReadOptions) -> Project:
    if source.is_file():
        format = choose_format(AnnotationFile(source, options))
        if format.per_image:  # it is one of a set, whose other files would be left behind
            source, options = source.parent, options.model_copy(update={"format": format.name})
    images = with_blanks(accepted(read_annotations(source, options), options))
    if not any(images.path(example.key).exists() for example in images):
        hint = f", such as {images[0].key.image}; --images names their folder" if images.examples else ""
        raise WorkbenchError(f"No images were found for {source}{hint}.")
    mention_outer_project(images.root)
    return Project.create(place, images, source_digests(images, images.root))


def _has_news(project: Project, path: Path, options: ReadOptions) -> bool:
    try:
        if is_imported(project, path):
            return False
        reading = read_annotations(path, options, project.image_set())
        return bool(reading.problems) or not import_change(project, reading.images).empty
    except WorkbenchError:
        return True  # the import says what is wrong, and offers the switches
