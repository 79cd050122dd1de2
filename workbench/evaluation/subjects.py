"""Keeping the images of one subject in one fold, when only their file names say which they are."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from workbench.data.example import Example
from workbench.data.subjects import LARGEST_NAMED_GROUP, class_of, subject_pattern
from workbench.evaluation.protocol import UNGROUPED, Protocol

# Holding out a group with more than this share of the images would leave its fold too little to learn from.
_LARGEST_SHARE = 0.25


def with_subjects(protocol: Protocol, examples: Sequence[Example]) -> tuple[Protocol, list[str]]:
    """The protocol with `group_by` filled in from the file names, where it is empty, and notes that say so."""
    if protocol.group_by:
        return protocol, []
    if pattern := subject_pattern(examples):
        frames = {example.key[:2]: example for example in examples}.values()
        sizes = Counter(class_of(example, pattern=pattern) for example in frames)
        seen = f"The file names look like repeated images of {len(sizes)} subjects"
        # A few large groups are more often sites or species, and a model needs examples of each of those.
        if len(sizes) < 3 or max(sizes.values()) > max(LARGEST_NAMED_GROUP, _LARGEST_SHARE * len(frames)):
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
