"""A set of examples under one scheme, and the folder that their images are in."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, overload

import numpy as np
from numpy.typing import ArrayLike

from workbench.data.blocks import Block
from workbench.data.example import Example, Key
from workbench.data.images import load_image
from workbench.data.notebook import set_as_html
from workbench.data.scheme import Scheme
from workbench.data.store import ExampleStore, singles_of
from workbench.data.zones import Zone
from workbench.errors import WorkbenchError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class ImageSet:
    """Images with their landmarks. Get one from `workbench.open_set` or `ImageSet.from_arrays`.

    It is a sequence of examples, each of which is one object in one image. A number picks an example, and a slice, a
    list of numbers or a mask picks a smaller set. Files are read only when their `pixels` are asked for.

    Attributes
    ----------
    scheme : Scheme
        The n landmarks. `scheme.names` has their names.
    points : array (count, n, 2)
        As (row, column), with NaN where there is no point.

    Examples
    --------
    >>> images = workbench.open_set(workbench_samples.folder("leaves"))
    >>> len(images[:3])
    3
    >>> images.pixels(images[0]).ndim
    3
    """

    root: Path  # the folder that the images are named from
    scheme: Scheme
    examples: Sequence[Example]  # for a project with videos, made from arrays as they are asked for
    name: str = ""  # of the file or folder that it came from, for messages
    sources: tuple[Path, ...] = ()  # the files that it was read from, which an export must not replace
    zones: tuple[Zone, ...] = ()  # of a project's videos
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict, compare=False)  # images that have no file

    @classmethod
    def from_arrays(
        cls,
        pictures: Iterable[ArrayLike],
        points: ArrayLike | None = None,
        names: Iterable[str] | None = None,
    ) -> "ImageSet":
        """A set of pictures that are in memory, with one object in each.

        Parameters
        ----------
        pictures : sequence of arrays
            Each is (rows, columns) or (rows, columns, 3), and their sizes may differ. They are not copied.
        points : array (count, n, 2), optional
            As (row, column), with pixel centres on whole numbers. NaN marks a landmark that is hidden or absent, and
            a picture whose points are all NaN is not annotated.
        names : sequence of str, optional
            The names of the n landmarks. By default they are numbered from 1.

        Returns
        -------
        ImageSet
            Its images are called image_0.png, image_1.png and so on, but no file is written.

        Examples
        --------
        >>> pictures = np.zeros((2, 40, 60), np.uint8)
        >>> points = [[(5, 10), (30, 50)], [(8, 12), (28, 44)]]
        >>> workbench.ImageSet.from_arrays(pictures, points, names=["base", "tip"])
        <ImageSet 'arrays': 2 examples in 2 images, 2 annotated; 2 landmarks>
        """
        if isinstance(pictures, np.ndarray) and (pictures.ndim == 2 or pictures.shape[2:] in ((3,), (4,))):
            raise WorkbenchError(f"An array of {pictures.shape} is one picture; put it in a list.")
        arrays = {f"image_{index}.png": _as_picture(index, each) for index, each in enumerate(pictures)}
        if not arrays:
            raise WorkbenchError("There are no pictures.")
        scheme = None if names is None else Scheme(names=tuple(map(str, names)))
        if points is None:
            points = np.full((len(arrays), len(scheme or ()), 2), np.nan)
        shapes = _as_shapes(points, len(arrays))
        count = shapes.shape[1]
        if scheme is not None and len(scheme) != count:
            raise WorkbenchError(f"There are {len(scheme)} names for {count} landmarks.")
        examples = tuple(
            Example.blank(Key(name), count) if np.isnan(shape).all() else Example.placed(Key(name), shape)
            for name, shape in zip(arrays, shapes, strict=True)
        )
        return cls(Path.cwd(), scheme or Scheme.numbered(count), examples, "arrays", arrays=arrays)

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.examples)

    @overload
    def __getitem__(self, index: int | np.integer) -> Example: ...

    @overload
    def __getitem__(self, index: slice | Sequence[int] | np.ndarray) -> "ImageSet": ...

    def __getitem__(
        self, index: int | np.integer | slice | Sequence[int] | np.ndarray
    ) -> "Example | ImageSet":
        if isinstance(index, int | np.integer):
            return self.examples[int(index)]
        return self.subset(self.examples[each] for each in np.arange(len(self))[index])

    def __repr__(self) -> str:
        images = len(ExampleStore.of(self.examples).images())
        annotated = len(self.annotated())
        return (
            f"<ImageSet {self.name!r}: {len(self)} examples in {images} images, {annotated} annotated;"
            f" {len(self.scheme)} landmarks>"
        )

    def _repr_html_(self) -> str:
        return set_as_html(self)

    @property
    def points(self) -> np.ndarray:
        """Every example's points, as (count, n, 2)."""
        return np.array([example.points for example in self]).reshape(len(self), len(self.scheme), 2)

    def to_dataframe(self) -> "pd.DataFrame":
        """The native table, with a row for each point. `x` is the column and `y` the row."""
        from workbench.io.write.dataframe import set_as_dataframe

        return set_as_dataframe(self)

    def path(self, key: Key) -> Path:
        """The file that holds an example's image."""
        return self.root / key.image

    def pixels(self, example: Example) -> np.ndarray:
        """The example's image, upright: (rows, columns) or (rows, columns, 3)."""
        if example.key.image in self.arrays:
            return self.arrays[example.key.image]
        return load_image(self.path(example.key), example.key.frame)

    def subset(self, examples: Iterable[Example]) -> "ImageSet":
        """A set of other examples, with the same folder and scheme."""
        return replace(self, examples=tuple(examples))

    def joined_with(self, *others: "ImageSet") -> "ImageSet":
        """The annotated examples of this set and of others, to train on together.

        Parameters
        ----------
        *others : ImageSet
            Their landmarks match this set's by name, and those that this one lacks are dropped. A picture that
            is in several sets counts once, with the points of the first.

        Returns
        -------
        ImageSet

        Examples
        --------
        >>> images = workbench.open_set(workbench_samples.folder("leaves"))
        >>> len(images[:3].joined_with(images[2:5]))
        5
        """
        from workbench.data.joining import joined

        return joined([self, *others])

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


def _as_picture(index: int, picture: ArrayLike) -> np.ndarray:
    """The array as (rows, columns) or (rows, columns, 3), without any alpha."""
    pixels = np.asarray(picture)
    is_plane = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4))
    if not is_plane or not pixels.size or pixels.dtype.kind not in "buif":
        raise WorkbenchError(
            f"Picture {index} must be numbers in (rows, columns) or (rows, columns, 3), not {pixels.shape}."
        )
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise WorkbenchError(f"Picture {index} has pixels that are NaN or infinite.")
    if pixels.ndim == 2:
        return pixels
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., :3]


def _as_shapes(points: ArrayLike, count: int) -> np.ndarray:
    """The points of `count` pictures as (count, n, 2)."""
    expected = f"The points of {count} pictures must be numbers in ({count}, landmarks, 2)"
    try:
        shapes = np.array(points, np.float64)
    except (TypeError, ValueError) as error:
        raise WorkbenchError(f"{expected}; give NaN for a landmark that a picture lacks.") from error
    if shapes.ndim != 3 or shapes.shape[::2] != (count, 2):
        raise WorkbenchError(f"{expected}, not {shapes.shape}.")
    if np.isinf(shapes).any():
        raise WorkbenchError(f"{expected}, and some are infinite.")
    return shapes
