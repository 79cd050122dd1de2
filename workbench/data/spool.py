"""A list that is kept on disk."""

import os
import pickle
from array import array
from collections.abc import Sequence
from typing import IO, Any, TypeVar

Item = TypeVar("Item")


class Spool(Sequence[Item]):
    """Items in a temporary file of the caller's, at eight bytes of memory each.

    Only what this object wrote is ever unpickled.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets = array("q")

    def append(self, item: Item) -> None:
        """Add a copy of an item at the end."""
        self._offsets.append(self._file.seek(0, os.SEEK_END))
        pickle.dump(item, self._file)

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        self._file.seek(self._offsets[index])
        return pickle.load(self._file)
