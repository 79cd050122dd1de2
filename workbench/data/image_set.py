"""A set of examples under one scheme, and the folder that their images are in."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from workbench.data.blocks import Block
from workbench.data.example import Example, Key
from workbench.data.images import load_image
from workbench.data.scheme import Scheme
from workbench.data.store import ExampleStore, singles_of
from workbench.data.zones import Zone


@dataclass(frozen=True)
class ImageSet:
    """Annotations in memory. Images load when asked for."""

    root: Path
    scheme: Scheme
    examples: Sequence[Example]  # for a project with videos, made from arrays as they are asked for
    name: str = ""  # of the file or folder that it came from, for messages
    sources: tuple[Path, ...] = ()  # the files that it was read from, which an export must not replace
    zones: tuple[Zone, ...] = ()  # of a project's videos

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.examples)

    def __getitem__(self, index: int) -> Example:
        return self.examples[index]

    def path(self, key: Key) -> Path:
        """The file that holds an example's image."""
        return self.root / key.image

    def pixels(self, example: Example) -> np.ndarray:
        """The example's image, upright: (rows, columns) or (rows, columns, 3)."""
        return load_image(self.path(example.key), example.key.frame)

    def subset(self, examples: Iterable[Example]) -> "ImageSet":
        """A set of other examples, with the same folder and scheme."""
        return replace(self, examples=tuple(examples))

    def under(self, scheme: Scheme) -> "ImageSet":
        """The set with another scheme. Points go by name, and new landmarks are unplaced."""
        sources = scheme.positions_in(self.scheme)
        return replace(self, scheme=scheme, examples=tuple(example.rearranged(sources) for example in self))

    def tracks(self) -> Iterator[Block]:
        """For each individual of each video, its examples that have points, as arrays in the order of their frames."""
        return ExampleStore.of(self.examples).tracks()

    def annotated(self) -> "ImageSet":
        """The examples that a model can learn from."""
        return self.subset(example for example in singles_of(self.examples) if example.trainable)
