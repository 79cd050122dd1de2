"""The native table as a pandas DataFrame. It goes through the format's own writer, so the two cannot differ."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from workbench.contracts.formats import Format, Record
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme
from workbench.io.parsing import formats
from workbench.io.write.export import to_record, write_records

if TYPE_CHECKING:
    import pandas as pd

_NUMBERS = ("x", "y", "scale", "aspect", "doubt", "radius90", "likelihood")
_GUARDED = r"^'(?=[\s']*[-=+@])"  # the apostrophe that a table puts before text that a spreadsheet would run


def native_format() -> Format:
    """The format of the native table."""
    return next(each for each in formats() if each.native)


def as_dataframe(scheme: Scheme, records: Sequence[Record]) -> "pd.DataFrame":
    """A row for each point. Names and labels stay text, even if they look like numbers or are called NA."""
    import pandas as pd

    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        write_records(native_format(), path, scheme, records)
        columns = pd.read_csv(path, nrows=0).columns
        numbers = columns.intersection(_NUMBERS)
        texts = columns.difference([*_NUMBERS, "frame"])
        table = pd.read_csv(
            path,
            dtype=dict.fromkeys(texts, str) | {"frame": int},
            converters=dict.fromkeys(numbers, _exact_number),
            na_filter=False,
        )
    for name in texts:
        table[name] = table[name].str.replace(_GUARDED, "", regex=True)
    return table.astype(dict.fromkeys(numbers, float))  # which a table with no rows would not be


def _exact_number(cell: str) -> float:
    """A cell's number, or NaN. Before pandas 3.1, its own parser could be wrong in the last digit."""
    return float(cell or "nan")


def set_as_dataframe(images: ImageSet) -> "pd.DataFrame":
    """The native table of a set, with its images named as in the set."""
    writer = native_format()
    return as_dataframe(images.scheme, [to_record(each, each.key.image, writer) for each in images])
