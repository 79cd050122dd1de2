"""Telling from file names that several images show one subject, which folds must not split."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from workbench.appearance.identity import class_of
from workbench.data.example import Example
from workbench.evaluation.protocol import UNGROUPED, Protocol

# The ways in which names carry a subject, finest first. Each is a value for `group_by`.
_PATTERNS = (
    r"^(?:\D*\d+){3}",  # 2024_03_17-left.png
    r"^(?:\D*\d+){2}",  # site2_fish14_a.png
    r"^\D*\d+",  # 01-2m.jpg, p07_smile.png
    r"^[^-_ .]+",  # anna_3.jpg
    r"^.*/",  # mouse4/img0012.png
)
_REPEATED_SHARE = 0.25  # of the images; if fewer share a subject, grouping them hardly changes the error
_LARGEST_NAMED_GROUP = 12  # a word that starts more names than this is a species or a camera's prefix
_LARGEST_SHARE = (
    0.25  # of the images: holding out a larger group would leave its fold too little to learn from
)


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


def with_subjects(protocol: Protocol, examples: Sequence[Example]) -> tuple[Protocol, list[str]]:
    """The protocol with `group_by` filled in from the file names, where it is empty, and notes that say so."""
    if protocol.group_by:
        return protocol, []
    if pattern := subject_pattern(examples):
        frames = {example.key[:2]: example for example in examples}.values()
        sizes = Counter(class_of(example, pattern=pattern) for example in frames)
        seen = f"The file names look like repeated images of {len(sizes)} subjects"
        # A few large groups are more often sites or species, and a model needs examples of each of those.
        if len(sizes) < 3 or max(sizes.values()) > max(_LARGEST_NAMED_GROUP, _LARGEST_SHARE * len(frames)):
            return protocol, [
                f"{seen}, or of as many sites or species. The error holds for more images of those. "
                f"To learn the error on a new one, group by '{pattern}'."
            ]
        return protocol.model_copy(update={"group_by": pattern}), [
            f"{seen}, so each subject was tested by a model that had seen none of its images. If they are not, "
            f"group by {UNGROUPED} in place of '{pattern}'."
        ]
    files = {example.key.image for example in examples}
    if len(files) == 1 and len({example.key.frame for example in examples}) > 1:
        return protocol, [
            f"All the images are frames of {PurePosixPath(files.pop()).name}, so the error holds for that "
            "recording, and another's will be larger."
        ]
    return protocol, []
