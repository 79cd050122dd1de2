"""Keeping an import beside a project's own points, as a further pass."""

from workbench.data.history import Change
from workbench.data.image_set import ImageSet
from workbench.data.passes import with_pass
from workbench.data.project import Project
from workbench.morphometrics.passes import as_pass_of


def import_as_pass(project: Project, images: ImageSet, name: str) -> Change:
    """The edit that keeps a set's points on the project's images as the pass `name`. No other point changes."""
    own = project.image_set()
    annotated = [example for example in as_pass_of(own, images) if example.states.any()]
    return Change.between(f"Import {images.name} as a pass", own, with_pass(own, name, annotated))
