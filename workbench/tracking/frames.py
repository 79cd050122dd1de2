"""The frames that tracking reads."""

from collections.abc import Callable

import numpy as np

from workbench.contracts.image import PreparedImage
from workbench.errors import WorkbenchError

Read = Callable[[int], np.ndarray]
"""Gives a frame's pixels by its number. It may raise `WorkbenchError`."""


class Frames:
    """Some frames by their place in a range, from 0. One that cannot be read is None, and its fault is kept."""

    def __init__(self, read: Read, numbers: range) -> None:
        self.faults: dict[int, str] = {}  # by the frame's number
        self._read = read
        self._numbers = numbers
        self._latest: tuple[int, PreparedImage | None] = (-1, None)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: int) -> PreparedImage | None:
        if index != self._latest[0]:
            self._latest = (index, self._prepared(self._numbers[index]))
        return self._latest[1]

    def note_fault(self, index: int, error: WorkbenchError) -> None:
        """Keep the reason why a frame could not be used."""
        self.faults[self._numbers[index]] = str(error)

    def _prepared(self, number: int) -> PreparedImage | None:
        try:
            return PreparedImage(self._read(number))
        except WorkbenchError as error:
            self.faults[number] = str(error)
            return None
