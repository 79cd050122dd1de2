"""Labels as variables: numbers or categories, with gaps. Their text is only ever compared or parsed."""

from collections import defaultdict
from contextlib import suppress

import numpy as np

from workbench.data.numbers import BLANKS, BadRecord, Numbers
from workbench.errors import WorkbenchError
from workbench.morphometrics.specimens import Specimens, some_of

# Among numbers any of BLANKS is a gap, but "none" or "-" may well be a treatment or a genotype.
_NO_CATEGORY = BLANKS - {"none", "null", "-"}


def label_named(specimens: Specimens, name: str) -> str:
    """The label's own spelling of `name`, or an error that lists the labels."""
    names = specimens.label_names
    if name in names:
        return name
    alike = [each for each in names if each.casefold() == name.strip().casefold()]
    if len(alike) != 1:
        raise WorkbenchError(f"There is no label '{name}'; the labels are: {some_of(names, 20) or 'none'}.")
    return alike[0]


def _texts(specimens: Specimens, name: str) -> list[str]:
    return [" ".join(example.labels.get(name, "").split()) for example in specimens.examples]


def categories(specimens: Specimens, name: str) -> np.ndarray:
    """Each specimen's value of a label, as text; empty where it has none."""
    texts = ["" if text.casefold() in _NO_CATEGORY else text for text in _texts(specimens, name)]
    return np.array(texts, dtype=object)


def _parsed(texts: list[str], read: Numbers) -> dict[str, float]:
    """The distinct texts that are numbers or gaps, with their values."""
    values = {}
    for text in dict.fromkeys(texts):
        with suppress(BadRecord):
            values[text] = read(text)
    return values


def numeric_values(specimens: Specimens, name: str) -> np.ndarray | None:
    """Each specimen's value of a label, NaN where it has none; or None if any is not a number."""
    texts = _texts(specimens, name)
    read = Numbers()
    parsed = _parsed(texts, read)
    if len(parsed) < len(set(texts)):
        return None
    if doubtful := read.ambiguous():
        raise WorkbenchError(
            f"In '{name}', {doubtful} may be a fraction or thousands; write thousands with no mark."
        )
    values = np.array([parsed[text] for text in texts])
    return values if np.isfinite(values).any() else None


def stray_text(specimens: Specimens, name: str) -> str:
    """A value that is not a number, in a label whose values mostly are; otherwise empty."""
    texts = _texts(specimens, name)
    parsed = _parsed(texts, Numbers())
    strays = [text for text in dict.fromkeys(texts) if text not in parsed]
    return strays[0] if 0 < len(strays) < np.isfinite(list(parsed.values())).sum() else ""


def spelling_notes(name: str, values: np.ndarray) -> list[str]:
    """A warning of categories that differ only in case. They stay apart, since AA and Aa may be meant."""
    spellings = defaultdict(list)
    for value in dict.fromkeys(values):
        spellings[value.casefold()].append(f"'{value}'")
    return [
        f"In '{name}', {' and '.join(alike)} differ only in case, and were taken as different groups."
        for alike in spellings.values()
        if len(alike) > 1
    ]
