"""What a specimen has one value of: a label, a measurement, or its centroid size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from workbench.errors import WorkbenchError
from workbench.morphometrics import labels
from workbench.morphometrics.alignment import Alignment
from workbench.morphometrics.measurements import units_of
from workbench.morphometrics.specimens import Specimens

SIZE = "size"
CENTROID_SIZE = "centroid_size"  # its other name, for when a label or a measurement is called size

AS_CATEGORY = ("C", "factor", "as.factor")
FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "log": np.log,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "square": np.square,
    "numeric": np.asarray,
    "as.numeric": np.asarray,
}


@dataclass(frozen=True)
class Variable:
    """A label, a measurement or centroid size, as a user names it, perhaps under a function of a formula.

    `name` is looked for among the labels, and then among the scheme's measurements. Failing those, `size` and
    `centroid_size` are the centroid size. `function` is one such as `log`, or `C` to make categories of numbers.
    """

    name: str
    function: str = ""

    def __str__(self) -> str:
        return f"{self.function}({self.name})" if self.function else self.name

    def _measurement(self, specimens: Specimens) -> str:
        """The measurement that it names; empty if none."""
        if self.name in specimens.label_names:
            return ""
        return labels.find_name(self.name, (each.name for each in specimens.scheme.measurements))

    def is_size(self, specimens: Specimens) -> bool:
        """Whether it stands for centroid size, and so needs an alignment."""
        taken = labels.find_name(self.name, specimens.label_names) or self._measurement(specimens)
        return self.name in (SIZE, CENTROID_SIZE) and not taken

    def values(self, specimens: Specimens, alignment: Alignment | None = None) -> np.ndarray:
        """An array (specimens,) of numbers, with NaN in gaps; or else of text (dtype object), empty in gaps.

        Centroid size needs the specimens' `alignment`.
        """
        if self.is_size(specimens):
            if alignment is None:
                raise ValueError("centroid size needs the alignment")
            return self._applied(alignment.real_sizes())
        if measurement := self._measurement(specimens):
            return self._applied(specimens.measurements[measurement])
        label = labels.label_named(specimens, self.name)
        if self.function in AS_CATEGORY:
            return labels.categories(specimens, label)
        numbers = labels.numeric_values(specimens, label)
        if (
            labels.is_identifier(label)
            and not self.function
            and (numbers is None or not (numbers % 1 > 0).any())
        ):
            return labels.categories(specimens, label)
        if numbers is not None:
            return self._applied(numbers)
        if stray := labels.stray_text(specimens, label):
            raise WorkbenchError(
                f"'{label}' is mostly numbers, but has '{stray}'. Correct that, or write C({label}) for groups."
            )
        if self.function:
            raise WorkbenchError(f"{self} needs numbers, and '{self.name}' holds text.")
        return labels.categories(specimens, label)

    def _applied(self, numbers: np.ndarray) -> np.ndarray:
        if self.function in AS_CATEGORY:
            raise WorkbenchError(f"'{self.name}' is a number, and cannot be made into groups.")
        if not self.function:
            return numbers
        with np.errstate(all="ignore"):
            values = FUNCTIONS[self.function](numbers)
        if (undefined := np.isfinite(numbers) & ~np.isfinite(values)).any():
            raise WorkbenchError(f"{self} is not defined where {self.name} is {numbers[undefined][0]:g}.")
        return values

    def known_in(self, specimens: Specimens) -> Specimens:
        """The specimens that have a value. The others are counted as left out."""
        if self.is_size(specimens):
            lengths = specimens.lengths
            return specimens.without(np.isnan(lengths.factors), f"with no scale in {lengths.unit}")
        values = self.values(specimens)
        return specimens.without(
            values == "" if values.dtype == object else np.isnan(values), f"with no {self.name}"
        )

    def title(self, specimens: Specimens) -> str:
        """Its name with its unit, for an axis or a legend."""
        name = self.name
        unit = ""
        if self.is_size(specimens):
            name = "centroid size"
            unit = specimens.lengths.unit
        elif measurement := self._measurement(specimens):
            unit = units_of(specimens.scheme, specimens.lengths.unit)[measurement]
        if self.function in FUNCTIONS:
            return f"{self.function}({name} in {unit})" if unit else str(self)
        return f"{name} ({unit})" if unit else name

    def notes(self, specimens: Specimens, in_formula: bool = True) -> list[str]:
        """Sentences on what may surprise the user in how it was read. A formula gets advice on its functions."""
        if self.is_size(specimens):
            return []
        measurement = self._measurement(specimens)
        notes = []
        if self.name == SIZE and self.function not in AS_CATEGORY:
            kind = "measurement" if measurement else "label"
            notes.append(
                f"'{SIZE}' is the {kind} of that name. For the centroid size, write {CENTROID_SIZE}."
            )
        if measurement:
            return notes
        label = labels.label_named(specimens, self.name)
        if any(each.name == label for each in specimens.scheme.measurements):
            notes.append(f"'{label}' names both a label and a measurement, and the label was used.")
        values = self.values(specimens)
        advise = in_formula and not self.function
        if values.dtype == object:
            if advise and labels.numeric_values(specimens, label) is not None:
                notes.append(
                    f"The numbers of '{label}' were taken as names of groups. For a slope, write numeric({label})."
                )
            return notes + labels.category_notes(specimens, label)
        distinct = np.unique(values[np.isfinite(values)])
        if advise and 2 < len(distinct) < len(values) and not (distinct % 1).any():
            notes.append(f"'{label}' was taken as a number. If it names groups, write C({label}).")
        return notes + labels.number_notes(specimens, label)
