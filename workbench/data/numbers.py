"""Numbers as people write them, with a decimal point or a decimal comma."""

import math
import re

MAX_COORDINATE = 1e9  # pixels; a larger number is a damaged cell, and would overflow when it is drawn
BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"})

_GROUPED = {mark: re.compile(rf"[-+]?[1-9][0-9]{{0,2}}(\{mark}[0-9]{{3}})+") for mark in ".,"}
_SPACED = re.compile(r"(?<=[0-9])[ '’\xa0\u202f](?=[0-9]{3}(?![0-9]))")
_OTHER = {".": ",", ",": "."}


class BadRecord(ValueError):
    """A fault that spoils one record of a file. The message gives the cause, without a full stop.

    `option` is the read option that would settle it, if one would.
    """

    def __init__(self, cause: str, option: str = "") -> None:
        super().__init__(cause)
        self.option = option


class Numbers:
    """Reads the numbers of one file, and keeps the evidence of which mark is its decimal one."""

    def __init__(self, decimal: str = "", missing: str = "") -> None:
        self._decimal = decimal
        self._blanks = BLANKS | {missing.casefold()} if marker_value(missing) is None else BLANKS
        self._certain: set[str] = set()  # marks seen where they can only be decimal, as in 1,5
        self._doubtful: dict[str, str] = {}  # by mark, a number such as 1,234 that reads both ways
        self._whole = False  # whether a number without any mark has been seen

    def __call__(self, text: str) -> float:
        """The number in `text`, or NaN if that stands for no value."""
        # A short cut: once the point is known to be the decimal mark, a plain number needs no more checks.
        if "." in self._certain and text.replace(".", "", 1).isdecimal():
            self._whole = self._whole or "." not in text
            if (value := float(text)) <= MAX_COORDINATE:
                return value
        if text.casefold() in self._blanks:
            return math.nan
        plain = text if text.isascii() and " " not in text and "'" not in text else _SPACED.sub("", text)
        mark = self._decimal or ("," if plain.rfind(",") > plain.rfind(".") else ".")
        try:
            if _OTHER[mark] in plain:
                plain = _ungrouped(plain, mark)
            if "_" in plain:  # which Python alone allows in a number
                raise ValueError(plain)
            value = float(plain.replace(",", ".").replace("−", "-"))
        except ValueError:
            cause = f"'{text[:40]}' is not a number (--missing names a marker for gaps)"
            raise BadRecord(cause, "missing") from None
        if not abs(value) <= MAX_COORDINATE:
            raise BadRecord(f"{text[:40]} is too large")
        if mark not in plain:
            self._whole = True
        elif mark not in self._certain:
            if _GROUPED[mark].fullmatch(plain):
                self._doubtful.setdefault(mark, text)
            else:
                self._certain.add(mark)
        return value

    def ambiguous(self) -> str | None:
        """A number that was read as a fraction, though the rest of the file suggests thousands."""
        for mark, text in self._doubtful.items():
            rival = _OTHER[mark] in self._certain or _OTHER[mark] in self._doubtful
            if not self._decimal and mark not in self._certain and (rival or (mark == "," and self._whole)):
                return text
        return None


def _ungrouped(number: str, decimal: str) -> str:
    """The number without the marks between its thousands. Raises ValueError if they are misplaced."""
    whole, mark, fraction = number.partition(decimal)
    if not _GROUPED[_OTHER[decimal]].fullmatch(whole):
        raise ValueError(number)
    return whole.replace(_OTHER[decimal], "") + mark + fraction


def marker_value(marker: str) -> float | None:
    """The number that a missing-value marker such as -999 stands for, if it is one."""
    try:
        return float(marker)
    except ValueError:
        return None
