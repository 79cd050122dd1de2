"""Plain values from a pickle, without importing or calling anything that it names."""

import io
import pickle
import pickletools
from typing import Any


class Inert:
    """Stands in for every class and function of a pickle. It keeps what it is given, and does nothing with it."""

    arguments: tuple[Any, ...]
    items: list[Any]

    def __new__(cls, *arguments: Any, **_keywords: Any) -> "Inert":
        inert = super().__new__(cls)
        inert.arguments = arguments
        inert.items = []
        return inert

    def __call__(self, *arguments: Any) -> "Inert":
        return Inert(*arguments)

    def __setstate__(self, state: object) -> None:
        pass

    def __setitem__(self, key: object, value: object) -> None:
        pass

    def append(self, item: object) -> None:
        """Keep an item of a list of some other class."""
        self.items.append(item)


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type("Inert", (Inert,), {})  # a class of its own, since a pickle can set a class's attributes


def plain_values(data: bytes) -> Any:
    """A pickle's numbers, text, lists and dictionaries, with an `Inert` for all else. Raises ValueError if it is damaged."""
    try:
        for operation, argument, _ in pickletools.genops(data):
            if operation.name.endswith("PUT") and int(argument or 0) > len(data):
                raise ValueError("it would take too much memory")
        return _Reader(io.BytesIO(data), encoding="utf-8", errors="replace").load()
    except Exception as error:  # pickle's own documentation allows any
        raise ValueError(f"it is not a sound pickle: {error}") from error
