"""Labels as variables: numbers or categories, with gaps. Their text is only ever compared or parsed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal

import numpy as np

from workbench.data.example import Example
from workbench.data.images import natural_order
from workbench.data.numbers import BadRecord, Numbers
from workbench.errors import WorkbenchError
from workbench.morphometrics.specimens import Specimens, some_of

INDIVIDUAL_WORDS = frozenset(
    {"individual", "indiv", "ind", "specimen", "subject", "animal", "person", "patient", "participant", "id"}
)
"""What a label that tells individuals apart is called."""

# What a label is called whose whole numbers are names, and not amounts.
_NAMING_WORDS = INDIVIDUAL_WORDS | {
    *("group", "species", "population", "pop", "family", "strain", "line", "genotype", "clone", "colony"),
    *("site", "locality", "location", "region", "plot", "block", "batch", "tank", "cage", "vial", "tray"),
    *("observer", "rater", "operator", "replicate", "rep"),
}
_COUNTING_WORDS = frozenset({"number", "num", "no", "nr", "code", "name"})  # as in "specimen no."
# How programs write that there is no value. "none" and "-" may well be a treatment, and "Na" is sodium.
_NO_VALUE = frozenset({"", "NA", "na", "N/A", "n/a", "N/a", "#N/A", "NaN", "nan", "NAN", "<NA>", "?"})
_CODE = re.compile(r"[A-Z]{2,3}")
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+|,[0-9]{1,2})?")  # not 1,000, which may be a thousand
_GAP_NUMBERS = (-9999, -999, -99, 999, 9999)  # what people type for a value that they lack
_FAR = 5  # times the range of the other values: a gap's number that lies nearer may be a real value


def label_named(specimens: Specimens, name: str) -> str:
    """The label that a user means by `name`, in the label's own spelling.

    Case does not matter, unless two labels differ only by it. Raises a WorkbenchError that lists the labels if
    there is no such label.
    """
    if found := find_name(name, specimens.label_names):
        return found
    labels = some_of(specimens.label_names, 20) or "none"
    measured = some_of((each.name for each in specimens.scheme.measurements), 20)
    raise WorkbenchError(
        f"There is no label '{name}'; the labels are: {labels}."
        + (f" The measurements are: {measured}." if measured else "")
    )


def find_name(name: str, names: Iterable[str]) -> str:
    """The one of `names` that is `name`, if need be in another case; empty if there is not just one."""
    alike = [each for each in names if each.casefold() == name.strip().casefold()]
    return name if name in alike else alike[0] if len(alike) == 1 else ""


def subject_word(name: str) -> str:
    """The word of a label's name that says what it counts: "id" in `FishID`, and "plot" in `plot_no`."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return next((word for word in reversed(words) if word not in _COUNTING_WORDS), "")


def _texts(examples: Iterable[Example], name: str) -> list[str]:
    return [" ".join(example.labels.get(name, "").split()) for example in examples]


def categories(specimens: Specimens, name: str) -> np.ndarray:
    """Each specimen's value of the label `name`, as an array (specimens,) of text.

    It is empty where a specimen has no value, or one such as `NA` that says so. One number in several
    spellings, such as 1 and 1.0, is one category.
    """
    meanings = _meanings(specimens, name)
    return np.array([meanings[text] for text in _texts(specimens.examples, name)], dtype=object)


def in_natural_order(values: Iterable[str]) -> list[str]:
    """The distinct categories among `values`, with site2 before site10, and without the empty one."""
    return sorted(set(values) - {""}, key=natural_order)


def _meanings(specimens: Specimens, name: str) -> dict[str, str]:
    """The category that each text of a label stands for. Those left out count too, so that it stays the same."""
    counts = Counter(_texts((*specimens.examples, *specimens.set_aside), name))
    meanings = {text: "" if text in _NO_VALUE else text for text in counts}
    others = {text: count for text, count in counts.items() if meanings[text]}
    # Beside EU and AS, NA is one more code, unless it is as rare as a gap would be.
    if others and all(map(_CODE.fullmatch, others)) and 2 * counts["NA"] >= min(others.values()):
        meanings["NA"] = "NA"
    # In 1.9, 1.10, 1.11 what follows the point is a count, and 1.10 is not 1.1.
    if not any(text.endswith(".9") and f"{text[:-1]}10" in counts for text in counts):
        shortest: dict[Decimal, str] = {}
        for text in sorted(filter(_PLAIN_NUMBER.fullmatch, counts), key=len):
            meanings[text] = shortest.setdefault(Decimal(text.replace(",", ".")), text)
    return meanings


def _parsed(texts: list[str], read: Numbers) -> dict[str, float]:
    """The distinct texts that are numbers or gaps, with their values."""
    values = {}
    for text in dict.fromkeys(texts):
        with suppress(BadRecord):
            values[text] = np.nan if text in _NO_VALUE else read(text)
    return values


def _gap_numbers(specimens: Specimens, name: str) -> list[float]:
    """Numbers such as -999 that stand for no value in a label, since they lie far from all its others."""
    parsed = _parsed(_texts((*specimens.examples, *specimens.set_aside), name), Numbers())
    values = np.array([*parsed.values()])
    others = values[np.isfinite(values) & ~np.isin(values, _GAP_NUMBERS)]
    if len(others) < 2:
        return []
    return [
        each for each in _GAP_NUMBERS if each in values and abs(others - each).min() > _FAR * np.ptp(others)
    ]


def numeric_values(specimens: Specimens, name: str) -> np.ndarray | None:
    """Each specimen's value of a label, NaN where it has none; or None if any is not a number."""
    texts = _texts(specimens.examples, name)
    read = Numbers()
    parsed = _parsed(texts, read)
    if len(parsed) < len(set(texts)):
        return None
    if doubtful := read.ambiguous():
        raise WorkbenchError(
            f"In '{name}', {doubtful} may be a fraction or thousands; write thousands with no mark."
        )
    values = np.array([parsed[text] for text in texts])
    values[np.isin(values, _gap_numbers(specimens, name))] = np.nan
    return values if np.isfinite(values).any() else None


def is_identifier(name: str) -> bool:
    """Whether a label's name says that its whole numbers are names, as those of `individual` or `site` are."""
    return subject_word(name) in _NAMING_WORDS


def stray_text(specimens: Specimens, name: str) -> str:
    """A value that is not a number, in a label whose values mostly are; otherwise empty."""
    texts = _texts(specimens.examples, name)
    parsed = _parsed(texts, Numbers())
    strays = [text for text in dict.fromkeys(texts) if text not in parsed]
    return strays[0] if 0 < len(strays) < np.isfinite(list(parsed.values())).sum() else ""


def number_notes(specimens: Specimens, name: str) -> list[str]:
    """What may surprise the user in how a label was read as numbers."""
    return [f"In '{name}', {each} was taken to mean no value." for each in _gap_numbers(specimens, name)]


def category_notes(specimens: Specimens, name: str) -> list[str]:
    """What may surprise the user in how a label was read as categories."""
    meanings = _meanings(specimens, name)
    notes = []
    if gaps := [f"'{text}'" for text, meaning in meanings.items() if text and not meaning]:
        notes.append(f"In '{name}', {some_of(gaps)} was taken to mean no value. If it is a group, rename it.")
    if meanings.get("NA"):
        notes.append(
            f"In '{name}', 'NA' was taken for a group. If it means no value, leave those cells empty."
        )
    if merged := [
        f"'{text}' is '{meaning}'" for text, meaning in meanings.items() if meaning not in ("", text)
    ]:
        notes.append(f"In '{name}', equal numbers are one group: {some_of(merged)}.")
    # These stay apart, since genotypes such as AA and Aa may be meant.
    spellings = defaultdict(list)
    for value in dict.fromkeys(categories(specimens, name)):
        spellings[value.casefold()].append(f"'{value}'")
    return notes + [
        f"In '{name}', {' and '.join(alike)} differ only in case, and were taken as different groups."
        for alike in spellings.values()
        if len(alike) > 1
    ]
