"""Model formulas over labels and size, in R's notation.

formulaic expands the terms and codes the categories, but it would run any Python that it found in a formula.
So it never sees the user's words: each variable becomes v0, v1 and so on, each category a number, and
whatever else is not an operator is refused.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.morphometrics import labels
from workbench.morphometrics.specimens import Specimens

SIZE = "size"
MAX_VARIABLES = 10  # crossed in full, these make a thousand terms
MAX_COLUMNS = 5000
MAX_LENGTH = 500
FEW_VALUES = 12  # whole numbers with no more distinct values than this may be codes for groups

_SHAPE = ("", "shape", "coords")  # what may stand before the tilde for the shape itself
_AS_CATEGORY = ("C", "factor", "as.factor")
_FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "log": np.log,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "square": np.square,
}
_NAME = r"`[^`]+`|[^\W\d][\w.]*"
_VARIABLE = re.compile(rf"%in%|(?P<function>[\w.]+)\s*\(\s*(?P<argument>{_NAME})\s*\)|(?P<name>{_NAME})")
_POWER = re.compile(r"\((\s*v\d+\s*\+)+\s*v\d+\s*\)\s*(\^|\*\*)\s*[23]")
_OPERATORS_ONLY = re.compile(r"(v\d+(?!\d|\s*\()|%in%|\*(?!\s*\*)|[-+:/()\s01])*")
_GRAMMAR = (
    "A formula joins labels and size with + * : / - and brackets. It may use log(), log10(), sqrt(), square()"
    " and C(), and a name with spaces goes in `backticks`"
)


@dataclass(frozen=True)
class Variable:
    """Size or a label, perhaps under a function."""

    name: str
    function: str = ""

    def __str__(self) -> str:
        return f"{self.function}({self.name})" if self.function else self.name

    def values(self, specimens: Specimens, sizes: np.ndarray) -> np.ndarray:
        """A number for each specimen, NaN in gaps; or else a category's text, empty in gaps."""
        if self.name == SIZE:
            numbers: np.ndarray | None = sizes
        else:
            label = labels.label_named(specimens, self.name)
            if self.function in _AS_CATEGORY:
                return labels.categories(specimens, label)
            if stray := labels.stray_text(specimens, label):
                raise WorkbenchError(
                    f"'{label}' is mostly numbers, but has '{stray}'. Correct that, or write C({label}) for groups."
                )
            numbers = labels.numeric_values(specimens, label)
            if numbers is None and not self.function:
                return labels.categories(specimens, label)
        if numbers is None:
            raise WorkbenchError(f"{self} needs numbers, and '{self.name}' holds text.")
        if not self.function:
            return numbers
        if self.function in _AS_CATEGORY:
            raise WorkbenchError("Size is a number, and cannot be made into groups.")
        with np.errstate(all="ignore"):
            values = _FUNCTIONS[self.function](numbers)
        if (undefined := np.isfinite(numbers) & ~np.isfinite(values)).any():
            raise WorkbenchError(f"{self} is not defined where {self.name} is {numbers[undefined][0]:g}.")
        return values

    def numbers(self, specimens: Specimens, sizes: np.ndarray) -> np.ndarray:
        """Its values, which must be numbers, as those of a response must."""
        values = self.values(specimens, sizes)
        if not is_numeric(values):
            raise WorkbenchError(f"Before the ~ goes shape or a number, and {self} names groups.")
        return values

    def notes(self, values: np.ndarray) -> list[str]:
        """What may surprise the user in how these values were read."""
        if not is_numeric(values):
            return labels.spelling_notes(self.name, values)
        distinct = np.unique(values)
        if not self.function and 2 < len(distinct) <= FEW_VALUES and (distinct == distinct.round()).all():
            return [f"'{self}' was taken as a number. If it names groups, write C({self})."]
        return []


def is_numeric(values: np.ndarray) -> bool:
    """Whether a variable's values are numbers rather than categories."""
    return values.dtype.kind == "f"


def gaps_in(values: np.ndarray) -> np.ndarray:
    """A mask of the specimens that have no value."""
    return np.isnan(values) if is_numeric(values) else values == ""


@dataclass(frozen=True)
class Formula:
    """What is explained, and the terms that explain it, in the order that they are fitted."""

    response: Variable | None  # None for shape
    terms: tuple[tuple[Variable, ...], ...]

    @classmethod
    def parse(cls, text: str) -> "Formula":
        """Read `species * log(size)`, `shape ~ site` or `log(size) ~ sex`. Nothing in it is run."""
        if len(text) > MAX_LENGTH:
            raise WorkbenchError(f"The formula is past the limit of {MAX_LENGTH} characters.")
        variables: dict[Variable, str] = {}
        coded = _VARIABLE.sub(lambda match: _placeholder(match, variables), text)
        named = {placeholder: variable for variable, placeholder in variables.items()}
        left, _, right = (part.strip() for part in coded.rpartition("~"))
        if (left and left not in named) or not _OPERATORS_ONLY.fullmatch(_POWER.sub("v0", right)):
            raise WorkbenchError(f"The formula '{text}' cannot be read. {_GRAMMAR}.")
        if len(variables) > MAX_VARIABLES:
            raise WorkbenchError(f"The formula is past the limit of {MAX_VARIABLES} variables.")
        terms = _expand(right, text)
        response = named.get(left)
        return cls(
            None if str(response or "") in _SHAPE else response,
            tuple(tuple(named[placeholder] for placeholder in term) for term in terms),
        )

    @property
    def variables(self) -> list[Variable]:
        """Each variable once, with the response if that is not shape."""
        found = [variable for term in self.terms for variable in term]
        return list(dict.fromkeys([*found, self.response] if self.response else found))

    def design(self, values: Mapping[Variable, np.ndarray]) -> dict[str, np.ndarray]:
        """Each term's columns (specimens, columns) of the design matrix, from values that have no gaps."""
        import formulaic
        import pandas

        columns: dict[str, Any] = {}
        placeholders = {}
        widths = {}
        for variable, column in values.items():
            distinct, codes = np.unique(column, return_inverse=True)
            if len(distinct) < 2:
                raise WorkbenchError(f"Every specimen has the same {variable}, so it cannot be tested.")
            placeholders[variable] = f"v{len(columns)}"
            columns[placeholders[variable]] = column if is_numeric(column) else pandas.Categorical(codes)
            widths[variable] = 1 if is_numeric(column) else len(distinct)
        if sum(math.prod(widths[variable] for variable in term) for term in self.terms) > MAX_COLUMNS:
            raise WorkbenchError(
                f"The formula's groups make a model past the limit of {MAX_COLUMNS} columns."
            )
        coded = " + ".join(":".join(placeholders[variable] for variable in term) for term in self.terms)
        matrix = formulaic.Formula(coded).get_model_matrix(
            pandas.DataFrame(columns), context={}, output="numpy"
        )
        _intercept, *indices = matrix.model_spec.term_indices.values()
        return {
            ":".join(map(str, term)): np.asarray(matrix, dtype=np.float64)[:, own]
            for term, own in zip(self.terms, indices, strict=True)
        }


def _placeholder(match: re.Match[str], variables: dict[Variable, str]) -> str:
    if match[0] == "%in%":
        return match[0]
    function = match["function"] or ""
    if function and function not in (*_FUNCTIONS, *_AS_CATEGORY):
        raise WorkbenchError(f"A formula cannot use {function}(). {_GRAMMAR}.")
    variable = Variable((match["argument"] or match["name"]).strip("`"), function)
    return f" {variables.setdefault(variable, f'v{len(variables)}')} "


def _expand(coded: str, text: str) -> list[list[str]]:
    """The placeholders of each term but the intercept: main effects first, then interactions, as in R."""
    import formulaic

    try:
        parsed: Any = formulaic.Formula(coded)
        terms = [[factor.expr for factor in term.factors] for term in parsed]
    except Exception as error:  # its parser raises several kinds, in words about our placeholders
        raise WorkbenchError(f"The formula '{text}' cannot be read. {_GRAMMAR}.") from error
    if terms[:1] != [["1"]]:
        raise WorkbenchError("A formula must keep its intercept, since shapes are compared with their mean.")
    if not terms[1:] or not all(name.startswith("v") for term in terms[1:] for name in term):
        raise WorkbenchError(f"The formula '{text}' needs terms to test, as in species * log(size).")
    return terms[1:]
