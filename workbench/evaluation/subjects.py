"""Telling from file names that several images show one subject, which folds must not split."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from workbench.appearance.identity import class_of
from workbench.data.example import Example

# The ways in which names carry a subject, finest first. Each is a value for `group_by`.
_PATTERNS = (
    r"^(?:\D*\d+){3}",  # 2024_03_17-left.png
    r"^(?:\D*\d+){2}",  # site2_fish14_a.png
    r"^\D*\d+",  # 01-2m.jpg, p07_smile.png
    r"^[^-_ .]+",  # anna_3.jpg
    r"^.*/",  # mouse4/img0012.png
)
_REPEATED_SHARE = 0.25  # of the images; fewer namesakes than this move the error little
_LARGEST_NAMED_GROUP = 12  # a word that starts more names than this is a species or a camera's prefix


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
        if is_word and (len(sizes) < 3 or max(sizes.values()) > _LARGEST_NAMED_GROUP):
            continue
        if repeated >= _REPEATED_SHARE * len(frames):
            return pattern
    return ""


def repeated_subjects_note(examples: Sequence[Example]) -> list[str]:
    """The note, if any, that a cross-validation without groups needs."""
    if pattern := subject_pattern(examples):
        count = len({class_of(example, pattern=pattern) for example in examples})
        return [
            f"The file names look like repeated images of {count} subjects. If so, each was tested by a model "
            f"that had seen it, and a new subject's error will be larger. To test that, group by '{pattern}'."
        ]
    files = {example.key.image for example in examples}
    if len(files) == 1 and len({example.key.frame for example in examples}) > 1:
        return [
            f"All the images are frames of {PurePosixPath(files.pop()).name}, so the error holds for that "
            "recording, and another's will be larger."
        ]
    return []
