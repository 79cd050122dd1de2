"""A video's unreviewed examples as arrays, since an hour of them is too many to keep as objects."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from workbench.data.example import Example, Key, State

BLOCK_FRAMES = 256
"""How many frames a stored block spans. Projects depend on it: an edit rewrites one block, and opening reads them all."""

VALUES = ("points", "radius90", "likelihood", "doubt")
"""The fields of an example that a block keeps for each frame. The others are in its templates."""

_SHARED = [each.name for each in fields(Example) if each.name not in ("key", "states", *VALUES)]


class BlockKey(NamedTuple):
    """Which block of which video."""

    image: str
    number: int  # its first frame, over BLOCK_FRAMES

    @classmethod
    def of(cls, key: Key) -> "BlockKey":
        """The block that an example's frame lies in."""
        return cls(key.image, int(key.frame) // BLOCK_FRAMES)

    @property
    def frames(self) -> range:
        """The frames that it spans."""
        return range(self.number * BLOCK_FRAMES, (self.number + 1) * BLOCK_FRAMES)


def belongs_in_block(example: Example) -> bool:
    """Whether an example is a video's blank or proposal, with no work of a person's.

    Frame 0 never is, because its key cannot be told from a picture's.
    """
    if not example.key.frame or example.passes or example.curves or example.dismissed:
        return False
    count = len(example.states)
    if len(example.radius90) not in (0, count) or len(example.likelihood) not in (0, count):
        return False
    return example.states.tobytes() == _states_of(example.points).tobytes()


def _states_of(points: np.ndarray) -> np.ndarray:
    """The states (..., n) of unreviewed points (..., n, 2)."""
    return np.isfinite(points[..., 0]) * np.uint8(State.PROPOSED)


def template_of(example: Example) -> Example:
    """What an example shares with others of its track: its image, object, labels, scale and so on, with no points."""
    details = {name: getattr(example, name) for name in _SHARED}
    return Example(example.key._replace(frame=0), np.zeros(0), np.zeros(0), **details)


def _signature(example: Example) -> str:
    """Text that is the same for examples that have the same template."""
    return repr([example.key.object, *(getattr(example, name) for name in _SHARED)])


@dataclass(frozen=True, eq=False)
class Block:
    """Any number m of one video's examples, of n landmarks. Immutable. NaN stands for whatever is not known."""

    templates: tuple[Example, ...]
    template: np.ndarray  # (m,): each example's place among `templates`
    frames: np.ndarray  # (m,)
    points: np.ndarray  # (m, n, 2) as (row, column)
    radius90: np.ndarray  # (m, n) in pixels
    likelihood: np.ndarray  # (m, n)
    doubt: np.ndarray  # (m,)

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Block":
        """The block of one or more examples. It takes all their points for proposals."""
        unknown = (np.nan,) * len(examples[0].states)
        places: dict[str, int] = {}
        template = np.array([places.setdefault(_signature(each), len(places)) for each in examples])
        firsts = np.unique(template, return_index=True)[1]
        return cls(
            tuple(template_of(examples[index]) for index in firsts),
            template,
            np.array([each.key.frame for each in examples]),
            np.array([each.points for each in examples]),
            np.array([each.radius90 or unknown for each in examples], float),
            np.array([each.likelihood or unknown for each in examples], float),
            np.array([each.doubt for each in examples], float),
        )

    @classmethod
    def of_track(
        cls,
        like: Example,
        frames: ArrayLike,
        points: ArrayLike = np.nan,
        radius90: ArrayLike = np.nan,
        likelihood: ArrayLike = np.nan,
        doubt: ArrayLike = np.nan,
    ) -> "Block":
        """One individual's proposals in `frames` (m,), or with no points its blanks.

        `like` gives the image, the object, the number of landmarks, and details such as labels and scale.
        """
        frames = np.asarray(frames, int)
        shape = (len(frames), len(like.states))
        return cls(
            (template_of(like),),
            np.zeros(len(frames), int),
            frames,
            np.broadcast_to(points, (*shape, 2)),
            np.broadcast_to(radius90, shape),
            np.broadcast_to(likelihood, shape),
            np.broadcast_to(doubt, len(frames)),
        )

    @classmethod
    def joined(cls, blocks: Sequence["Block"]) -> "Block":
        """The examples of one or more blocks of a video, one block after another."""
        starts = np.cumsum([0, *(len(each.templates) for each in blocks)])
        return cls(
            tuple(template for each in blocks for template in each.templates),
            np.concatenate([each.template + start for each, start in zip(blocks, starts, strict=False)]),
            *(np.concatenate([getattr(each, name) for each in blocks]) for name in ("frames", *VALUES)),
        )

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[Example]:
        return map(self.example, range(len(self)))

    def __eq__(self, other: object) -> bool:
        """Whether both have the same examples, in whatever order."""
        if not isinstance(other, Block):
            return False
        return (
            self is other or self._has_arrays_of(other) or self._in_order()._has_arrays_of(other._in_order())
        )

    def _has_arrays_of(self, other: "Block") -> bool:
        return self.templates == other.templates and all(
            np.array_equal(getattr(self, name), getattr(other, name), equal_nan=True)
            for name in ("template", "frames", *VALUES)
        )

    def _in_order(self) -> "Block":
        names = np.array([each.key.object for each in self.templates])[self.template]
        return self.take(np.lexsort((names, self.frames)))._tidied()

    def __repr__(self) -> str:
        return f"<Block of {len(self)} examples>"

    def example(self, index: int) -> Example:
        """One of its examples, made anew."""
        template = self.templates[self.template[index]]
        return Example(
            Key(template.key.image, int(self.frames[index]), template.key.object),
            self.points[index],
            _states_of(self.points[index]),
            doubt=float(self.doubt[index]),
            radius90=tuple(self.radius90[index].tolist()),
            likelihood=tuple(self.likelihood[index].tolist()),
            **{name: getattr(template, name) for name in _SHARED},
        )

    def keys(self, rows: slice = slice(None)) -> list[Key]:
        """The keys of its examples, or of some."""
        templates = [each.key for each in self.templates]
        pairs = zip(self.frames[rows].tolist(), self.template[rows].tolist(), strict=True)
        return [Key(templates[place].image, frame, templates[place].object) for frame, place in pairs]

    def has_keys_of(self, other: "Block") -> bool:
        """Whether two blocks of a video have the same frames and objects, in the same order."""

        def names(block: Block) -> np.ndarray:
            return np.array([each.key.object for each in block.templates])[block.template]

        return np.array_equal(self.frames, other.frames) and np.array_equal(names(self), names(other))

    def rows_in(self, frames: range) -> slice:
        """Where the examples of these frames lie. The block must be in order, as those of `split` are."""
        return slice(*self.frames.searchsorted((frames.start, frames.stop)).tolist())

    def find(self, key: Key) -> int | None:
        """The place of an example, if it is here. The block must be in order."""
        rows = self.rows_in(range(key.frame, key.frame + 1))
        names = [self.templates[place].key.object for place in self.template[rows].tolist()]
        return rows.start + names.index(key.object) if key.object in names else None

    def where(self, is_wanted: Callable[[Example], bool]) -> np.ndarray:
        """Which examples (m,) have a template that is wanted."""
        return np.array([is_wanted(each) for each in self.templates], bool)[self.template]

    @cached_property
    def is_proposed(self) -> np.ndarray:
        """Which examples (m,) have any point. The others are blanks."""
        return np.isfinite(self.points[..., 0]).any(axis=1)

    @cached_property
    def distinct_frames(self) -> np.ndarray:
        """The frames in which it has an example, in rising order."""
        return np.unique(self.frames)

    @cached_property
    def representatives(self) -> list[tuple[Example, int]]:
        """For each template, its most doubtful proposal and its first blank, each with how many it stands for."""
        order = np.argsort(-self.doubt, kind="stable")  # NaN comes last
        groups = (2 * self.template + self.is_proposed)[order]
        _, firsts, counts = np.unique(groups, return_index=True, return_counts=True)
        return list(zip(map(self.example, order[firsts]), counts.tolist(), strict=True))

    def take(self, rows: np.ndarray | slice) -> "Block":
        """Some of its examples: by a mask, by their places or by a slice."""
        return Block(self.templates, *(getattr(self, name)[rows] for name in ("template", "frames", *VALUES)))

    def with_details(self, edit: Callable[[Example], Example], which: np.ndarray | bool = True) -> "Block":
        """The block with `edit` made to the templates of the examples `which` (m,). It may change their names too."""
        return replace(
            self,
            templates=(*self.templates, *map(edit, self.templates)),
            template=self.template + len(self.templates) * np.asarray(which),
        )

    def rearranged(self, sources: np.ndarray) -> "Block":
        """The block whose landmark i is this one's `sources[i]`, or unplaced where that is -1."""

        def rearrange(values: np.ndarray) -> np.ndarray:
            unknown = np.full((len(self), 1, *values.shape[2:]), np.nan, values.dtype)
            return np.concatenate([values, unknown], axis=1)[:, sources]

        names = ("points", "radius90", "likelihood")
        return replace(self, **{name: rearrange(getattr(self, name)) for name in names})  # type: ignore[arg-type]

    def split(self) -> dict[BlockKey, "Block"]:
        """Its examples as the blocks that a project stores, each in the order of its frames.

        One that is such a block already shares its arrays with the result, so that the history of a swap or a new
        scale takes next to no memory.
        """
        if not len(self):
            return {}
        image = self.templates[self.template[0]].key.image
        numbers = self.frames // BLOCK_FRAMES
        if numbers[0] == numbers[-1] and (np.diff(self.frames) >= 0).all():
            return {BlockKey(image, int(numbers[0])): self._tidied()}
        order = self.frames.argsort(kind="stable")
        numbers, starts = np.unique(numbers[order], return_index=True)
        return {
            BlockKey(image, number): self.take(rows)._tidied()
            for number, rows in zip(numbers.tolist(), np.split(order, starts[1:]), strict=True)
        }

    def _tidied(self) -> "Block":
        """With each template once, in the order of first use, and the values in as few bytes as keep them exact."""
        used, firsts = np.unique(self.template, return_index=True)
        kept: dict[str, Example] = {}
        places = np.zeros(len(self.templates), np.int32)
        for old in used[firsts.argsort()].tolist():
            signature = _signature(self.templates[old])
            kept.setdefault(signature, self.templates[old])
            places[old] = list(kept).index(signature)
        values = (_compact(getattr(self, name)) for name in VALUES)
        return Block(tuple(kept.values()), places[self.template], self.frames.astype(np.int32), *values)


def unknown_values(shape: tuple[int, ...]) -> np.ndarray:
    """An array of NaN that takes no memory."""
    return np.broadcast_to(np.float32(np.nan), shape)


def _compact(values: np.ndarray) -> np.ndarray:
    if np.isnan(values).all():
        return unknown_values(values.shape)
    with np.errstate(over="ignore"):
        single = values.astype(np.float32, copy=False)
    is_exact = single is values or np.array_equal(single, values, equal_nan=True)
    return single if is_exact else values.astype(np.float64, copy=False)


def split_all(blocks: Iterable[Block]) -> dict[BlockKey, Block]:
    """The examples of blocks of any videos, as the blocks that a project stores."""
    parts: dict[BlockKey, list[Block]] = {}
    for block in blocks:
        for key, part in block.split().items():
            parts.setdefault(key, []).append(part)
    return {key: own[0] if len(own) == 1 else Block.joined(own).split()[key] for key, own in parts.items()}
