"""All the examples of a project or a set, of which a video's proposals and blanks are kept in blocks."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, ValuesView
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import accumulate, chain
from operator import eq
from typing import Any, overload
from weakref import WeakValueDictionary

import numpy as np

from workbench.data.blocks import BLOCK_FRAMES, Block, BlockKey, belongs_in_block, split_all
from workbench.data.example import Example, Key, State, in_order
from workbench.data.images import natural_order

Edits = dict[Key, tuple[Example | None, Example | None]]
"""Examples as they are before and after a change. None is an absent one."""

BlockEdits = dict[BlockKey, tuple[Block | None, Block | None]]
"""The same for whole blocks."""

_PACKED_AT_ONCE = 5000  # examples that `ExampleStore.of` holds as objects; more would only take memory


class ExampleStore(Mapping[Key, Example]):
    """Examples by key, in the order of image, frame and object.

    Looking one up is quick, and gives the same object for as long as it is unchanged. Going through all of an hour of
    video takes seconds, so code that runs often uses `singles`, `one_of_each` or `blocks`.
    """

    def __init__(self, singles: dict[Key, Example], blocks: dict[BlockKey, Block]) -> None:
        self.singles = singles  # in order: every picture's examples, and all that hold a person's work
        self.blocks = blocks  # the others; see `belongs_in_block`
        self._made: WeakValueDictionary[Key, Example] = WeakValueDictionary()  # from blocks, and still in use

    @classmethod
    def of(cls, examples: Iterable[Example], blocks: Iterable[Block] = ()) -> "ExampleStore":
        """The store of examples, and of further ones in blocks of any length. No key may be given twice."""
        singles: list[Example] = []
        packed: list[Block] = []
        if isinstance(examples, StoredExamples):
            if not blocks:
                return examples.store.copy()
            packed += examples.store.blocks.values()
            examples = examples.store.singles.values()
        for block in blocks:
            is_first = block.frames == 0
            singles += block.take(is_first)
            packed.append(block.take(~is_first) if is_first.any() else block)
        waiting: dict[str, list[Example]] = defaultdict(list)
        for example in examples:
            if not belongs_in_block(example):
                singles.append(example)
                continue
            waiting[example.key.image].append(example)
            if len(waiting[example.key.image]) == _PACKED_AT_ONCE:
                packed.append(Block.of(waiting.pop(example.key.image)))
        packed += map(Block.of, waiting.values())
        return cls({example.key: example for example in in_order(singles)}, split_all(packed))

    def copy(self) -> "ExampleStore":
        """The store as it is now. It shares the arrays, so it is cheap."""
        return ExampleStore(dict(self.singles), dict(self.blocks))

    def as_sequence(self) -> Sequence[Example]:
        """The examples as they are now, for an `ImageSet`."""
        return StoredExamples(self.copy()) if self.blocks else tuple(self.singles.values())

    def __len__(self) -> int:
        return len(self.singles) + sum(map(len, self.blocks.values()))

    def __getitem__(self, key: Key) -> Example:
        if example := self.singles.get(key) or self._made.get(key):
            return example
        key = Key(*key)
        block = self.blocks.get(BlockKey.of(key)) if isinstance(key.frame, int | np.integer) else None
        if block is None or (index := block.find(key)) is None:
            raise KeyError(key)
        example = self._made[key] = block.example(index)
        return example

    def __iter__(self) -> Iterator[Key]:
        if not self.blocks:
            return iter(self.singles)
        return chain.from_iterable(page.keys() for page in self.pages())

    def values(self) -> ValuesView[Example]:
        """Every example, in order."""
        return _Values(self) if self.blocks else self.singles.values()

    def pages(self) -> list["Page"]:
        """The examples in order, a block's worth at a time."""
        singles: dict[BlockKey, list[Example]] = defaultdict(list)
        for key, example in self.singles.items():
            singles[BlockKey.of(key)].append(example)
        keys = singles.keys() | self.blocks.keys()
        orders = {image: natural_order(image) for image in {key.image for key in keys}}
        ordered = sorted(keys, key=lambda key: (orders[key.image], key.number))
        return [Page(singles.get(key, []), self.blocks.get(key)) for key in ordered]

    def images(self) -> set[str]:
        """The names of the images and videos that have examples."""
        return {key.image for key in self.singles} | {key.image for key in self.blocks}

    def blocks_of(self, image: str, frames: range | None = None) -> dict[BlockKey, Block]:
        """A video's blocks in order, or only those that reach into some frames."""
        if frames is None:
            keys = sorted(key for key in self.blocks if key.image == image)
        else:
            numbers = range(frames.start // BLOCK_FRAMES, (frames.stop - 1) // BLOCK_FRAMES + 1)
            keys = [BlockKey(image, number) for number in numbers]
        return {key: self.blocks[key] for key in keys if key in self.blocks}

    def one_of_each(self) -> list[Example]:
        """The singles, and enough of the others to show every object, label and scale, and the greatest doubt."""
        others = (example for block in self.blocks.values() for example, _ in block.representatives)
        return [*self.singles.values(), *others]

    def keys_in(self, image: str, frame: int) -> list[Key]:
        """The keys of one frame, in order; none if the store lacks it."""
        singles = self._singles_by_frame.get((image, frame), [])
        block = self.blocks.get(BlockKey.of(Key(image, frame))) if frame else None
        if not block:
            return singles
        keys = block.keys(block.rows_in(range(frame, frame + 1)))
        return sorted(singles + keys, key=_order_in_video)

    @cached_property
    def _singles_by_frame(self) -> dict[tuple[str, int], list[Key]]:
        keys: dict[tuple[str, int], list[Key]] = {}
        for key in self.singles:
            keys.setdefault(key[:2], []).append(key)
        return keys

    def nearest_with_points(self, key: Key) -> Example | None:
        """The individual's example with two points or more that is nearest in time to `key`, in another frame."""
        found = [
            example
            for other, example in self.singles.items()
            if (other.image, other.object) == (key.image, key.object)
            and other.frame != key.frame
            and np.isfinite(example.points[:, 0]).sum() > 1
        ]
        here = BlockKey.of(key).number
        gap = np.inf  # in blocks, to the nearest that has the individual
        for block_key in sorted(self.blocks_of(key.image), key=lambda each: abs(each.number - here)):
            if abs(block_key.number - here) > gap + 1:
                break
            block = self.blocks[block_key]
            is_own = block.where(lambda template: template.key.object == key.object)
            rows = np.flatnonzero(is_own & block.is_proposed & (block.frames != key.frame))
            if len(rows):
                gap = min(gap, abs(block_key.number - here))
                found.append(block.example(rows[np.abs(block.frames[rows] - key.frame).argmin()]))
        return min(found, key=lambda each: (abs(each.key.frame - key.frame), each.key.frame), default=None)

    def track(self, image: str, name: str, frames: range | None = None) -> Block | None:
        """One individual's examples that have points, in order. A person's points have likelihood 1 and radius 0."""
        singles = [
            each
            for key, each in self.singles.items()
            if key.image == image and key.object == name and (frames is None or key.frame in frames)
        ]
        parts = [
            block.take(block.where(lambda template: template.key.object == name))
            for block in self.blocks_of(image, frames).values()
        ]
        if not (singles or parts):
            return None
        track = Block.joined([*parts, _as_tracked(singles)] if singles else parts)
        order = track.frames.argsort(kind="stable")
        is_kept = track.is_proposed
        if frames is not None:
            is_kept = is_kept & (frames.start <= track.frames) & (track.frames < frames.stop)
        return track.take(order[is_kept[order]]) if is_kept.any() else None

    def tracks(self) -> Iterator[Block]:
        """The `track` of every individual of every video, in order."""
        keys = {template.key for block in self.blocks.values() for template in block.templates}
        keys |= {key._replace(frame=0) for key in self.singles if key.frame}
        for image, _, name in sorted(
            keys, key=lambda key: (natural_order(key.image), natural_order(key.object))
        ):
            if track := self.track(image, name):
                yield track

    def replaced_blocks(self, keys: Iterable[BlockKey], blocks: Iterable[Block]) -> BlockEdits:
        """The edits that put the examples of `blocks`, of any length, in place of the blocks with these keys."""
        new = split_all(blocks)
        pairs = {key: (self.blocks.get(key), new.get(key)) for key in dict.fromkeys(keys) | new}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}

    def in_blocks(self, examples: Edits) -> tuple[Edits, BlockEdits]:
        """The same edits as whole blocks where they can be, which take much less memory in the history."""
        blocks = {
            key: (self.blocks.get(key), after) for key, after in self.blocks_after(examples, {}).items()
        }
        singles = {
            key: pair
            for key, pair in examples.items()
            if any(each and not belongs_in_block(each) for each in pair)
        }
        return singles, blocks

    def blocks_after(self, examples: Edits, blocks: BlockEdits) -> dict[BlockKey, Block | None]:
        """The blocks that edits alter, as they leave them. Whole blocks are replaced first, and then examples."""
        altered = {key: after for key, (_, after) in blocks.items()}
        edited: dict[BlockKey, list[Key]] = defaultdict(list)
        for key in examples:
            if key.frame:
                edited[BlockKey.of(key)].append(key)
        for block_key, keys in edited.items():
            block = altered.get(block_key, self.blocks.get(block_key))
            gone = [index for key in keys if block and (index := block.find(key)) is not None]
            added = [after for key in keys if (after := examples[key][1]) and belongs_in_block(after)]
            if gone or added:
                parts = [block.take(np.delete(np.arange(len(block)), gone))] if block else []
                parts += [Block.of(added)] if added else []
                altered[block_key] = split_all(parts).get(block_key)
        return altered

    def update(self, examples: Edits, altered: Mapping[BlockKey, Block | None]) -> None:
        """Make edits in place, given the `blocks_after` them."""
        for block_key, block in altered.items():
            if block:
                self.blocks[block_key] = block
            else:
                self.blocks.pop(block_key, None)
        for key, example in list(self._made.items()):
            if BlockKey.of(key) in altered:
                del self._made[key]
                if self.get(key) == example:
                    self._made[key] = example
        has_grown = False
        count = len(self.singles)
        for key, (_, after) in examples.items():
            if after and not belongs_in_block(after):
                has_grown |= key not in self.singles
                self.singles[key] = after
            else:
                self.singles.pop(key, None)
                if after and len(examples) == 1:
                    self._made[key] = after
        if has_grown:
            self.singles = {example.key: example for example in in_order(self.singles.values())}
        if has_grown or len(self.singles) != count:
            vars(self).pop("_singles_by_frame", None)


_name_order = lru_cache(maxsize=1024)(natural_order)


def _order_in_video(key: Key) -> tuple[int, Any]:
    return key.frame, _name_order(key.object)


def _as_tracked(examples: Sequence[Example]) -> Block:
    """The block of examples in which a person's points are certain, and a finished example has no doubt or flag."""
    block = Block.of(examples)
    states = np.array([each.states for each in examples])
    is_confirmed = np.isin(states, (State.PLACED, State.ACCEPTED))
    is_finished = np.array([each.finished for each in examples])
    return replace(
        block.with_details(lambda template: replace(template, flag="", status=""), is_finished),
        radius90=np.where(is_confirmed, 0, block.radius90),
        likelihood=np.where(is_confirmed, 1, block.likelihood),
        doubt=np.where(is_finished, np.nan, block.doubt),
    )


class Page:
    """The examples of one image that lie in the frames of one block."""

    def __init__(self, singles: list[Example], block: Block | None) -> None:
        self._singles = singles
        self._block = block

    def __len__(self) -> int:
        return len(self._singles) + len(self._block or ())

    def keys(self) -> list[Key]:
        """Their keys, in order."""
        keys = [each.key for each in self._singles] + (self._block.keys() if self._block else [])
        return sorted(keys, key=_order_in_video)

    def examples(self) -> list[Example]:
        """The examples, in order."""
        examples = [*self._singles, *(self._block or ())]
        return sorted(examples, key=lambda each: _order_in_video(each.key))


class _Values(ValuesView[Example]):
    _mapping: ExampleStore

    def __iter__(self) -> Iterator[Example]:
        return chain.from_iterable(page.examples() for page in self._mapping.pages())


class StoredExamples(Sequence[Example]):
    """A store's examples as a sequence. Each is made when it is asked for."""

    def __init__(self, store: ExampleStore) -> None:
        self.store = store
        # A page's number and examples, for the next look-up.
        self._latest: tuple[int, list[Example]] = (-1, [])

    @cached_property
    def _pages(self) -> list[Page]:
        return self.store.pages()

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate(map(len, self._pages), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Example]:
        return iter(self.store.values())

    @overload
    def __getitem__(self, index: int) -> Example: ...

    @overload
    def __getitem__(self, index: slice) -> tuple[Example, ...]: ...

    def __getitem__(self, index: int | slice) -> Example | tuple[Example, ...]:
        if isinstance(index, slice):
            return tuple(self[each] for each in range(len(self))[index])
        place = range(len(self))[index]
        number = bisect_right(self._starts, place) - 1
        latest = self._latest
        if latest[0] != number:
            latest = self._latest = (number, self._pages[number].examples())
        return latest[1][place - self._starts[number]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and all(map(eq, self, other))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.store.singles, self.store.blocks)

    def __repr__(self) -> str:
        return f"<{len(self)} examples>"


def _restored(singles: dict[Key, Example], blocks: dict[BlockKey, Block]) -> StoredExamples:
    return StoredExamples(ExampleStore(singles, blocks))


def singles_of(examples: Iterable[Example]) -> Iterable[Example]:
    """Those of the examples that may hold a person's work, without going through a video's tracks."""
    return examples.store.singles.values() if isinstance(examples, StoredExamples) else examples
