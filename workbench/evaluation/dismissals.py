"""The findings of a check that a person has called right. A project keeps them for later checks."""

import json
from contextlib import closing

from workbench.data.example import Example
from workbench.data.image_set import ImageSet
from workbench.data.project import SUFFIX, Project
from workbench.data.scheme import Scheme
from workbench.evaluation.diagnosis import Suspect

_STORED_AS = "dismissed suspects"


def dismissal_of(suspect: Suspect, example: Example, scheme: Scheme) -> str:
    """What is kept of a dismissal. It has the landmark's position, so it lapses when that point moves."""
    point = example.points[scheme.index[suspect.landmark]]
    return json.dumps([*suspect.key, suspect.landmark, *point.tolist()])


def read_dismissals(project: Project) -> set[str]:
    """All that the project keeps."""
    return set(json.loads(project.fetch(_STORED_AS) or "[]"))


def store_dismissals(project: Project, dismissals: set[str]) -> None:
    """Replace all that the project keeps."""
    project.store(_STORED_AS, json.dumps(sorted(dismissals)).encode())


def without_dismissed(suspects: list[Suspect], images: ImageSet) -> list[Suspect]:
    """The suspects that no one has dismissed in the project that `images` was read from, if there is one."""
    dismissals: set[str] = set()
    for path in images.sources:
        if path.suffix.lower() == SUFFIX and path.is_file():
            with closing(Project(path)) as project:
                dismissals |= read_dismissals(project)
    examples = {example.key: example for example in images}
    return [
        each for each in suspects if dismissal_of(each, examples[each.key], images.scheme) not in dismissals
    ]
