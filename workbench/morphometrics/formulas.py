"""Model formulas over labels, measurements and size, in R's notation.

formulaic expands the terms and codes the categories, but it would run any Python that it found in a formula.
So it never sees the user's words: each variable becomes v0, v1 and so on, each category a number, and
whatever else is not an operator is refused.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.morphometrics.variables import AS_CATEGORY, FUNCTIONS, Variable

MAX_VARIABLES = 10  # crossed in full, these make a thousand terms
MAX_COLUMNS = 5000
MAX_LENGTH = 500

_SHAPE = ("", "shape", "coords")  # what may stand before the tilde for the shape itself
_NAME = r"`[^`]+`|[^\W\d][\w.]*"
_VARIABLE = re.compile(rf"%in%|(?P<function>[\w.]+)\s*\(\s*(?P<argument>{_NAME})\s*\)|(?P<name>{_NAME})")
_POWER = re.compile(r"\((\s*v\d+\s*\+)+\s*v\d+\s*\)\s*(\^|\*\*)\s*[23]")
_NESTING = re.compile(r"%in%\s*(v\d+|\((\s*v\d+\s*[+*:/])*\s*v\d+\s*\))")
_OPERATORS_ONLY = re.compile(r"(v\d+(?!\d|\s*\()|\*(?!\s*\*)|[-+:/()\s01])*")
_GRAMMAR = (
    "A formula joins labels, measurements and size with + * : / - %in% and brackets. It may use log(), log10(),"
    " sqrt(), square(), numeric() and C(), and a name with spaces goes in `backticks`"
)


@dataclass(frozen=True)
class Formula:
    """A model in R's notation: what is explained, and the terms that explain it, in the order that they are fitted.

    Make one with `parse`, get the values of its `variables`, and pass its `design` to `procrustes_anova`.
    """

    response: Variable | None  # None for shape
    terms: tuple[tuple[Variable, ...], ...]

    @classmethod
    def parse(cls, text: str) -> "Formula":
        """Read `species * log(size)`, `shape ~ site` or `log(size) ~ sex`. Nothing in it is run."""
        if len(text) > MAX_LENGTH:
            raise WorkbenchError(f"The formula is past the limit of {MAX_LENGTH} characters.")
        variables: dict[Variable, str] = {}
        coded = _VARIABLE.sub(lambda match: _placeholder(match, variables), text)
        # In R, b %in% a is the one term b:a, where formulaic would make it the two terms of a / b.
        coded = _NESTING.sub(
            lambda match: "".join(f":{each} " for each in re.findall(r"v\d+", match[1])), coded
        )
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
            columns[placeholders[variable]] = column if column.dtype != object else pandas.Categorical(codes)
            widths[variable] = 1 if column.dtype != object else len(distinct)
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
    if function and function not in (*FUNCTIONS, *AS_CATEGORY):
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
