"""Reading a colleague's project against our own images.

Their file may have come alone, with a copy of our folder, or with photographs that we do not have.
"""

import filecmp
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from workbench.data.example import Example, Key
from workbench.data.files import relative_path
from workbench.data.image_set import ImageSet
from workbench.data.project import Project
from workbench.data.store import ExampleStore, singles_of
from workbench.errors import WorkbenchError
from workbench.geometry.footprint import SAME_OBJECT, Footprints
from workbench.geometry.pose import object_size
from workbench.io.read.locating import ImageFinder
from workbench.io.read.overlay import is_blank
from workbench.io.read.reading import Reading


def read_other_project(path: Path, own: ImageSet) -> Reading:
    """The work in a project file, with its images and objects named as `own` names them. The file is not changed."""
    if any(each.exists() and path.samefile(each) for each in own.sources[:1]):
        raise WorkbenchError(f"{path} is the project that is open.")
    with closing(Project(path)) as project:
        theirs = project.image_set()
        store = project.examples
    singles = [each for each in store.singles.values() if not is_blank(each)]
    blocks = [block for block in store.blocks.values() if block.is_proposed.any()]
    worked_on = {each.key.image for each in singles} | {each.templates[0].key.image for each in blocks}
    ours = ExampleStore.of(own.examples).images()
    names = _our_names(sorted(worked_on), theirs.root, own.root, ours, path)

    def renamed(example: Example) -> Example:
        return replace(example, key=example.key._replace(image=names[example.key.image]))

    singles = _with_our_objects([renamed(each) for each in singles if each.key.image in names], own)
    blocks = [each.with_details(renamed) for each in blocks if each.templates[0].key.image in names]
    examples = ExampleStore.of(singles, blocks).as_sequence()
    problems = [
        WorkbenchError(f"{path.name} has work on {name}, which is neither beside it nor in this project.")
        for name in sorted(worked_on - names.keys())
    ]
    notes = []
    if outside := [name for name in names.values() if name not in ours]:
        notes.append(
            f"{len(outside)} images, such as {outside[0]}, are not among this project's. They stay where they are."
        )
    return Reading(ImageSet(own.root, theirs.scheme, examples, path.name, (path,)), problems, notes)


def _our_names(
    images: Sequence[str], their_root: Path, root: Path, ours: set[str], source: Path
) -> dict[str, str]:
    """Each of their images as a path from our folder. One that neither side has is left out."""
    namesakes = ImageFinder(root, sorted(ours), closed=True).find_all(images, root / source.name)
    names = {}
    for image in images:
        file = their_root / image
        direct = relative_path(file, root)
        namesake = namesakes[image]
        if direct in ours:
            names[image] = direct
        elif isinstance(namesake, str) and namesake in ours and not _differ(file, root / namesake):
            names[image] = namesake
        elif file.exists():
            names[image] = direct
    return names


def _differ(one: Path, other: Path) -> bool:
    """Whether both files are there and are different, as two cameras' IMG_0001.jpg are."""
    return one.exists() and other.exists() and not filecmp.cmp(one, other, shallow=False)


def _with_our_objects(theirs: list[Example], own: ImageSet) -> list[Example]:
    """Their examples, with the objects of a still named by where they lie, since each person numbers them anew."""
    store = ExampleStore.of(own.examples)
    videos = {key.image for key in store.blocks} | {key.image for key in store.singles if key.frame}
    ours = _by_image(singles_of(own.examples))
    named = []
    for image, others in _by_image(theirs).items():
        mine = [each for each in ours[image] if not is_blank(each)]
        is_one_each = len(mine) == len(others) == 1 and mine[0].key == others[0].key._replace(object="")
        is_plain = image in videos or not mine or (is_one_each and not others[0].key.object)
        named += others if is_plain else _matched(others, mine)
    return named


def _by_image(examples: Iterable[Example]) -> dict[str, list[Example]]:
    images = defaultdict(list)
    for example in examples:
        images[example.key.image].append(example)
    return images


def _matched(theirs: Sequence[Example], ours: Sequence[Example]) -> list[Example]:
    """Their objects of one image: each under the key of ours that it lies on, or else under one that is free."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    overlaps = np.array([[_overlap(one, other) for other in ours] for one in theirs])
    pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
    keys = {row: ours[column].key for row, column in pairs if overlaps[row, column] > SAME_OBJECT}
    taken = {each.key for each in ours}
    named = []
    for row, example in enumerate(theirs):
        if row not in keys:
            numbered = (Key(example.key.image, 0, str(number)) for number in count(2))
            keys[row] = (
                example.key if example.key not in taken else next(key for key in numbered if key not in taken)
            )
            taken.add(keys[row])
        named.append(replace(example, key=keys[row]))
    return named


def _overlap(one: Example, other: Example) -> float:
    """How far two examples lie on the same ground, from 0 to 1. With too few points to tell, their keys decide."""
    if not (object_size(one.points) >= 1 and object_size(other.points) >= 1):
        return float(one.key == other.key)
    first, second = (Footprints.of([each.points[np.isfinite(each.points[:, 0])]]) for each in (one, other))
    return float(first.overlaps(second).item())
