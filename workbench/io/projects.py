"""Opening a source as a project, for work that is saved."""

from pathlib import Path

from platformdirs import user_data_path

import workbench_samples
from workbench.contracts.read_options import OptionNeeded, ReadOptions
from workbench.data.database import ReadOnlyError
from workbench.data.files import relative_path
from workbench.data.image_set import ImageSet
from workbench.data.images import find_files, is_image_file
from workbench.data.project import FILE_NAME, SUFFIX, Project
from workbench.errors import WorkbenchError
from workbench.io.read import sources
from workbench.io.read.merging import ImportPlan, plan_import
from workbench.io.read.traced import with_curves

__all__ = ["ImportPlan", "ReadOnlyError", "mark_imported", "open_project", "plan_import", "sample_folder"]


def open_project(
    source: str | Path, project_path: Path | None = None, options: ReadOptions | None = None
) -> tuple[Project, Path | None]:
    """Open the project of a source, or create it.

    The second item is `source`, if that is an annotation file which an existing project has not taken in.
    """
    path = sources.existing(source)
    options = options or ReadOptions()
    if not path.is_dir() and is_image_file(path):
        path = path.parent
    named_project = path.suffix.lower() == SUFFIX
    root = sources.existing(options.images or path)
    root = root if root.is_dir() else root.parent
    own = path if named_project else root / FILE_NAME
    place = Path(project_path or own)
    if not place.exists() and not own.exists():
        return _create(path, place, options), None

    project = Project(place if place.exists() else own)
    try:
        if not place.exists():
            original = project
            project = original.copy_to(place)
            original.close()
        elif project_path and not named_project and project.root.resolve() != root.resolve():
            raise WorkbenchError(f"{place} is the project of other images, in {project.root}.")
        project.check_writable()
        files = find_files(project.root)
        if not (added := sources.adding_new_images(project, files)).empty:
            project.apply(added)
        if path.is_dir() or named_project:
            sources.mention_unimported(project, files)
            return project, None
        return project, None if sources.is_imported(project, path) else path
    except BaseException:
        project.close()
        raise


def mark_imported(project: Project, images: ImageSet) -> None:
    """Note that the set's files have been taken in, so that they are not offered again."""
    project.remember_sources(_digests(images, project.root))


def sample_folder(name: str) -> Path:
    """The user's copy of a synthetic sample, since a project is written beside its images. Work there is kept."""
    try:
        return workbench_samples.copy(
            name, user_data_path("aam-workbench", appauthor=False) / "samples" / name
        )
    except (ValueError, OSError) as error:
        raise WorkbenchError(f"The sample cannot be opened: {error}") from error


def _create(source: Path, place: Path, options: ReadOptions) -> Project:
    reading = sources.read_annotations(source, options, whole_set=True)
    images = sources.with_blanks(with_curves(sources.accepted(reading, options)))
    if not images.examples:
        raise WorkbenchError(f"No images were found for {source}.")
    if not any(images.path(example.key).exists() for example in images):
        hint = f"such as {images[0].key.image}; --images names their folder"
        raise OptionNeeded(f"No images were found for {source}, {hint}.", "images")
    sources.mention_outer_project(images.root)
    return Project.create(place, images, _digests(images, images.root))


def _digests(images: ImageSet, root: Path) -> dict[str, str]:
    files = (path for path in images.sources if path.suffix != SUFFIX and path.exists())
    return {relative_path(path, root): sources.digest(path) for path in files}
