"""Telling from labels and file names which images show the same subject."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from workbench.data.example import Example
from workbench.errors import WorkbenchError

# The ways in which names carry a subject, finest first. Each is a value for `group_by`.
_PATTERNS = (
    r"^(?:\D*\d+){3}",  # 2024_03_17-left.png
    r"^(?:\D*\d+){2}",  # site2_fish14_a.png
    r"^\D*\d+",  # 01-2m.jpg, p07_smile.png
    r"^[^-_ .]+",  # anna_3.jpg
    r"^.*/",  # mouse4/img0012.png
)
_REPEATED_SHARE = 0.25  # of the images; if fewer share a subject, grouping them hardly changes the error
LARGEST_NAMED_GROUP = 12  # a word that starts more names than this is a species or a camera's prefix


def class_of(example: Example, label: str = "", pattern: str = "") -> str:
    """An example's label, or what `pattern` (its first group, if any) finds in its file's name."""
    if not pattern:
        return example.labels.get(label, "")
    try:
        found = re.search(pattern, PurePosixPath(example.key.image).name) or re.search(
            pattern, example.key.image
        )
    except re.error as error:
        raise WorkbenchError(f"'{pattern}' is not a regular expression: {error}.") from error
    if not found:
        return ""
    return (found[1] if found.groups() else found[0]) or ""


def subject_pattern(examples: Sequence[Example]) -> str:
    """A pattern that gathers the images of each subject, or "" if no subject seems to repeat."""
    frames = list({example.key[:2]: example for example in examples}.values())
    for pattern in _PATTERNS:
        subjects = [class_of(example, pattern=pattern) for example in frames]
        sizes = Counter(subjects)
        if "" in sizes or len(sizes) < 2:
            continue
        repeated = sum(size for size in sizes.values() if size > 1)
        is_word = not all(re.search(r"[\d/]", subject) for subject in sizes)
        if is_word and (len(sizes) < 3 or max(sizes.values()) > LARGEST_NAMED_GROUP):
            continue
        if repeated >= _REPEATED_SHARE * len(frames):
            return pattern
    return ""
