"""Names that stay apart, and stay legal, on every system."""

import re
import unicodedata
from collections.abc import Iterable

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]|[. ]$')  # by Windows, in a file's name
_DEVICE = re.compile(r"^(CON|PRN|AUX|NUL|COM[0-9¹²³]|LPT[0-9¹²³])(?= *(\.|$))", re.IGNORECASE)


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with a number after each that Windows or a Mac would take for an earlier one."""
    taken: set[str] = set()
    result = []
    for name in names:
        choice = name
        number = 1
        while (folded := unicodedata.normalize("NFC", choice).casefold()) in taken:
            number += 1
            choice = f"{name}_{number}"
        taken.add(folded)
        result.append(choice)
    return result


def file_names(texts: Iterable[str]) -> list[str]:
    """A name for a file or folder from each text. They are distinct, and Windows allows them."""
    return distinct(_DEVICE.sub(r"\1_", _FORBIDDEN.sub("_", text)) or "_" for text in texts)
