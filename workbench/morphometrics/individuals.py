"""Finding the specimens that are images of one individual, and so are not independent of each other."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from workbench.data.subjects import class_of, subject_pattern
from workbench.errors import WorkbenchError
from workbench.morphometrics import labels
from workbench.morphometrics.specimens import Specimens

# How many times the variance between supposed individuals must exceed that within them, for file names to be
# believed. With less, a prefix that only names a day or a camera would be taken for an animal.
_ALIKE = 2.0


@dataclass(frozen=True)
class Individuals:
    """Which individual each specimen shows. Hold an individual's images out together, and count them once."""

    codes: np.ndarray  # (specimens,) numbers from 0
    source: str = ""  # what tells them, as words to follow "by"; empty if each specimen is its own individual
    doubted: bool = False  # whether the file names look repeated, though the shapes do not bear that out

    @classmethod
    def of(
        cls, specimens: Specimens, variables: np.ndarray, groups: np.ndarray, named_by: str = "auto"
    ) -> "Individuals":
        """Find them, for specimens whose `variables` (specimens, ...) are to be compared between `groups` (specimens,).

        `named_by` is a label, a regular expression that finds the individual in a file's name, `file names` to
        have that pattern guessed, `none`, or `auto`. That takes a label such as `individual` or `specimen`; or
        else file names that look repeated, or the frames of one object, if their shapes are alike too.
        """
        separate = np.arange(len(specimens))
        if named_by in ("", "none"):
            return cls(separate)
        if named_by == "file names":
            return cls._by_file_names(specimens)
        if named_by != "auto":
            return cls._named(specimens, named_by)
        for name in specimens.label_names:
            if labels.subject_word(name) in labels.INDIVIDUAL_WORDS:
                found = cls._named(specimens, name)
                # If the groups are the individuals, then to tell those apart is the very question.
                if found.source and found.per_group(groups).max() > 1:
                    return found
        by_names = cls._by_file_names(specimens)
        by_frames = cls._of_names(
            [(key.image, key.object) for key in specimens.keys], "their videos or stacks"
        )
        # A prefix that a whole group shares names the group, and not an individual.
        guesses = [each for each in (by_names, by_frames) if each.source and each.per_group(groups).min() > 1]
        alike = [each for each in guesses if each.are_alike(variables, groups)]
        return alike[0] if alike else cls(separate, doubted=any(each is by_names for each in guesses))

    @classmethod
    def _of_names(cls, names: Iterable[object], source: str) -> "Individuals":
        """From each specimen's name. One with an empty name is an individual of its own."""
        numbers: dict[object, int] = {}
        codes = np.array(
            [numbers.setdefault(name or index, len(numbers)) for index, name in enumerate(names)]
        )
        return cls(codes, source if len(numbers) < len(codes) else "")

    @classmethod
    def _named(cls, specimens: Specimens, named_by: str) -> "Individuals":
        if label := labels.find_name(named_by, specimens.label_names):
            return cls._of_names(labels.categories(specimens, label), f"the label '{label}'")
        subjects = [class_of(example, pattern=named_by) for example in specimens.examples]
        if not any(subjects):
            raise WorkbenchError(f"'{named_by}' is neither a label nor a pattern that any file's name has.")
        names = [
            subject and (subject, key.object) for subject, key in zip(subjects, specimens.keys, strict=True)
        ]
        return cls._of_names(names, "their file names")

    @classmethod
    def _by_file_names(cls, specimens: Specimens) -> "Individuals":
        pattern = subject_pattern(specimens.examples)
        return cls._named(specimens, pattern) if pattern else cls(np.arange(len(specimens)))

    @property
    def count(self) -> int:
        """How many individuals there are."""
        return int(self.codes.max()) + 1

    def per_group(self, groups: np.ndarray) -> np.ndarray:
        """How many individuals each group has, in the order of `np.unique(groups)`."""
        return np.array([len(set(self.codes[groups == group])) for group in np.unique(groups)])

    def means(self, values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean of rows (specimens, variables) for each individual in each group, and the group of each mean."""
        pairs = np.column_stack([self.codes, np.unique(groups, return_inverse=True)[1]])
        _, first, cells = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
        return group_means(values, cells), groups[first]

    def are_alike(self, variables: np.ndarray, groups: np.ndarray) -> bool:
        """Whether an individual's images differ much less than the individuals of a group do."""
        codes = np.unique(groups, return_inverse=True)[1]
        residuals = variables - group_means(variables, codes)[codes]
        fitted = group_means(residuals, self.codes)[self.codes]
        between = np.square(fitted).sum() / max(self.count - 1, 1)
        within = np.square(residuals - fitted).sum() / (len(variables) - self.count)
        return bool(between > _ALIKE * within)


def group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The means (groups, ...) of `values` (specimens, ...), where `groups` (specimens,) are numbered from 0."""
    counts = np.bincount(groups)
    sums = np.zeros((len(counts), *values.shape[1:]))
    np.add.at(sums, groups, values)
    return (sums.T / counts).T
