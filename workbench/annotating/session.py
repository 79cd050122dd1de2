"""A project as it is being worked on: the current image and landmark, and undo."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from typing import Any

import numpy as np
from psygnal import Signal

from workbench.annotating.catalogue import Catalogue
from workbench.contracts.image import PreparedImage
from workbench.data.example import Example, Key, State
from workbench.data.history import Change
from workbench.data.image_set import ImageSet
from workbench.data.images import load_image
from workbench.data.observers import credited
from workbench.data.project import ConflictError, Project
from workbench.data.scheme import Scheme
from workbench.data.store import Edits
from workbench.errors import WorkbenchError

# The names under which the project stores two records.
_FINISHED = "finished"  # the order in which images were finished
_LAST_OPEN = "last open"  # the example that was current when the project was closed


class HistoryEntry(Enum):
    """How a change enters the history."""

    OWN = auto()  # as a step of undo
    JOINED = auto()  # as part of the latest step, from which it follows
    # A proposal that nobody asked for; it can be undone only until the user edits or moves on.
    OFFERED = auto()


def _is_done(example: Example) -> bool:
    return example.finished or example.excluded


class Session:
    """Every edit is saved before it is shown, except the draft of a drag that is under way."""

    opened = Signal()  # another example is current
    changed = Signal()  # the current example, its draft or the selection
    edited = Signal(Change)  # saved work, on any example
    reordered = Signal()
    proposal_undone = Signal()  # undo or redo took along a proposal that was no part of that step

    def __init__(self, project: Project) -> None:
        self.project = project
        self.catalogue = Catalogue(project.examples)
        self.key = self._last_open() or self.order[0]
        self.selected_rows: list[Key] = [self.catalogue.row_of(self.key)]  # in the list
        self.observer = ""  # the user's name, which is recorded with the points that they settle
        self.passing = False  # whether a video is being played or scrubbed through this frame
        self.faults: dict[str, str] = {}  # why an image cannot be shown, by name
        self.draft: Example | None = None
        self.active: int | None = None  # the landmark that the next click or key acts on
        self.selection: set[int] = set()
        self.pixels: np.ndarray | None = None
        self.read_ahead: dict[str, np.ndarray] = {}  # pictures decoded before they are opened, by name
        self._prepared: PreparedImage | None = None
        self._undo: list[tuple[Change, Key]] = []
        self._redo: list[tuple[Change, Key]] = []
        self._offer: Change | None = None  # the latest change, if it was offered and can still be undone
        # Whether an edit or an undo led to this example. Undo then takes back that step, and not an offer.
        self._undo_is_taken = False
        self._unrecorded: set[Key] = set()  # objects that were added outside the history
        # Whether every example is known to be done, which takes a look at each of them to find out.
        self._all_done = False
        self._first_key = self.key
        self.go_to(self.key)

    def _last_open(self) -> Key | None:
        with suppress(ValueError, TypeError):  # a damaged record must not keep the project from opening
            return self.catalogue.nearest(Key(*json.loads(self.project.fetch(_LAST_OPEN) or "")))
        return None

    def remember_place(self) -> None:
        """Have the project open on the current example next time, if it can be written."""
        if self.key != self._first_key:
            self._first_key = self.key
            with suppress(WorkbenchError):
                self.project.store(_LAST_OPEN, json.dumps(self.key).encode(), migrate=False)

    @property
    def order(self) -> list[Key]:
        """The rows of the list, as it is sorted and filtered. A whole video is one, under its first key."""
        return self.catalogue.shown

    @property
    def selected_keys(self) -> list[Key]:
        """Every example of the rows that are selected in the list."""
        return [key for row in self.selected_rows for key in self.catalogue.keys_of(row)]

    @property
    def frames(self) -> Sequence[int]:
        """The frames of the current video or stack; none for a picture."""
        return self.catalogue.videos.get(self.key.image, [])

    def objects(self, key: Key | None = None) -> list[Example]:
        """The examples in a key's frame, or else in the current one."""
        image, frame, _ = key or self.key
        return [self.project.examples[each] for each in self.catalogue.objects(image, frame)]

    @property
    def scheme(self) -> Scheme:
        """The project's landmarks, paths and mirror pairs."""
        return self.project.scheme

    @property
    def saved(self) -> Example:
        """The current example, as the project holds it."""
        return self.project.examples[self.key]

    @property
    def example(self) -> Example:
        """The current example, as it is shown."""
        return self.draft or self.saved

    def prepared_image(self) -> PreparedImage | None:
        """The current image for fitting. Its proposal and every step of a drag share what is computed from it."""
        if self._prepared is None and self.pixels is not None:
            self._prepared = PreparedImage(self.pixels)
        return self._prepared

    def take_prepared(self, image: PreparedImage) -> None:
        """Use the current image as it was prepared before it was opened."""
        self._prepared = image

    def go_to(self, key: Key, passing: bool = False, by_edit: bool = False) -> None:
        """Make an example current, and read its image. An image that cannot be read is noted in `faults`.

        While `passing`, nothing costly is to be done for it until `settle`. `by_edit` says that the latest edit led here.
        """
        if key not in self.project.examples:
            raise WorkbenchError(f"{key} is no longer in the project.")
        if key == self.key or key[:2] != self.key[:2] or self.pixels is None:
            self._read(key)
        self._open(key, passing, by_edit)

    def _read(self, key: Key) -> None:
        self._prepared = None
        try:
            ahead = self.read_ahead.get(key.image)
            self.pixels = load_image(self.project.root / key.image, key.frame) if ahead is None else ahead
            self.faults.pop(key.image, None)
        except WorkbenchError as error:
            self.pixels = None
            self.faults[key.image] = str(error)

    def _open(self, key: Key, passing: bool, by_edit: bool) -> None:
        self.key = key
        self.passing = passing
        self.draft = None
        self.selection = set()
        self._offer = None
        self._undo_is_taken = by_edit
        self.active = self.next_unplaced()
        self.opened.emit()
        self.changed.emit()

    def go_to_frame(self, frame: int, passing: bool = False) -> None:
        """Go to the nearest frame that the current video has, and to the same individual if it is there."""
        key = self.catalogue.nearest(self.key._replace(frame=frame))
        if key and key != self.key:
            self.go_to(key, passing)

    def settle(self) -> None:
        """Stay on the frame that was being passed."""
        if self.passing:
            self._open(self.key, passing=False, by_edit=False)

    def neighbour(self, step: int) -> Key | None:
        """The next (1) or previous (-1) frame of a video, or else row of the list, if there is one."""
        return self.catalogue.neighbour(self.key, step)

    def step(self, step: int) -> None:
        """Go to the `neighbour`, unless that is past the end of the list."""
        if key := self.neighbour(step):
            self.go_to(key)

    def next_unfinished(self, other_frame: bool = False) -> Key | None:
        """The next other example with work to do, going round the end of the list."""
        if self._all_done:
            return None
        for key in self.catalogue.onward(self.key):
            if not (_is_done(self.project.examples[key]) or (other_frame and key[:2] == self.key[:2])):
                return key
        is_filtered = len(self.order) < len(self.catalogue.rows)
        self._all_done = not is_filtered and all(map(_is_done, self.objects()))
        return None

    def sort(self, by: Callable[[Example], Any] | None, reverse: bool = False) -> None:
        """Order the list by a key of each example, or by name with None. A video goes by its greatest."""
        examples = self._examples_by_row()
        rank = (lambda row: max(map(by, examples[row]))) if by else None
        self.catalogue.sort(rank, reverse)
        self.reordered.emit()

    def show_only(self, wanted: Callable[[Example], bool] | None) -> None:
        """List only the rows that now hold a wanted example, or with None all. Going on passes over the others."""
        examples = self._examples_by_row()
        self.catalogue.hide(row for row, own in examples.items() if wanted and not any(map(wanted, own)))
        self.reordered.emit()

    def _examples_by_row(self) -> dict[Key, list[Example]]:
        """Each row's example, or for a video those that stand for all of its own."""
        examples = defaultdict(list)
        for example in self.project.examples.one_of_each():
            examples[self.catalogue.row_of(example.key)].append(example)
        return examples

    def next_unplaced(self, after: int = -1) -> int | None:
        """The index of the first unplaced landmark past `after`, going round the end."""
        unplaced = np.flatnonzero(self.example.states == State.UNPLACED)
        return int(min(unplaced, key=lambda index: (index <= after, index))) if len(unplaced) else None

    def select(self, active: int | None, selection: Iterable[int] = ()) -> None:
        """Set the active landmark and the selection, by index."""
        self.active = active
        self.selection = set(selection)
        self.changed.emit()

    def show_draft(self, draft: Example | None) -> None:
        """Show an unsaved version of the current example; with None, the saved one again."""
        self.draft = draft
        self.changed.emit()

    def edit(self, title: str, *examples: Example, step: HistoryEntry = HistoryEntry.OWN) -> None:
        """Save new versions of examples."""
        current = self.project.examples
        change = Change(title)
        for example in examples:
            before = current.get(example.key)
            if self.observer and before and before.labels == example.labels:
                example = credited(before, example, self.observer)
            if before and (name := self._name_for(before, example)):
                key = example.key._replace(object=name)
                change.examples[example.key] = (before, None)
                change.examples[key] = (None, replace(example, key=key))
            elif example != before:
                change.examples[example.key] = (before, example)
        if change.empty and self.draft and step is HistoryEntry.OWN:
            self.show_draft(None)  # a drag that ended where it began
        self.apply(change, step)

    def edit_details(
        self,
        title: str,
        edit: Callable[[Example], Example],
        images: Collection[str],
        keys: Iterable[Key] = (),
    ) -> None:
        """Make the same edit to the labels or scale of every example of these images, however long a video is.

        `edit` must not look at the points or the frame. `keys` are further examples to make it to.
        """
        examples = self.project.examples
        chosen = [*keys, *(key for key in examples.singles if key.image in images)]
        pairs = {key: (examples[key], edit(examples[key])) for key in chosen}
        edits: Edits = {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
        blocks = {
            key: block.with_details(edit) for key, block in examples.blocks.items() if key.image in images
        }
        self.apply(Change(title, edits, blocks=examples.replaced_blocks(blocks, blocks.values())))

    def rearranging(self, title: str, scheme: Scheme, sources: np.ndarray) -> Change:
        """The change to a scheme whose landmark i is the present one's `sources[i]`, or new where that is -1."""
        if np.array_equal(sources, np.arange(len(self.scheme))):
            return Change(title, scheme=(self.scheme, scheme))
        examples = self.project.examples
        own = {**examples.singles, self.key: self.saved}
        edits: Edits = {key: (each, each.rearranged(sources)) for key, each in own.items()}
        blocks = examples.replaced_blocks(
            examples.blocks, (each.rearranged(sources) for each in examples.blocks.values())
        )
        return Change(title, edits, (self.scheme, scheme), blocks)

    def _name_for(self, before: Example, after: Example) -> str:
        """The first points in a frame are of the video's first individual, if its individuals have names."""
        names = self.catalogue.individuals(before.key.image)
        is_first = names and not before.key.object and not before.states.any() and after.states.any()
        return names[0] if is_first and len(self.objects(before.key)) == 1 else ""

    def become(self, title: str, images: ImageSet) -> None:
        """Save an altered copy of the project's set, scheme and all, as one step of undo."""
        self.apply(Change.between(title, self.project.image_set(), images))

    def apply(self, change: Change, step: HistoryEntry = HistoryEntry.OWN) -> None:
        """Save a change, then show it."""
        if change.empty:
            return
        key = self.key
        self._save(change)
        self._offer = None
        if step is HistoryEntry.OFFERED:
            self._unrecorded.update(each for each, (before, _) in change.examples.items() if not before)
        elif step is HistoryEntry.JOINED and self._undo and not self._undo[-1][0].scheme:
            latest, place = self._undo.pop()
            self._undo.append((latest.then(change), place))
        else:
            self._undo.append((change, key))
            self._redo.clear()
        is_offer = step is HistoryEntry.OFFERED and not self._undo_is_taken
        self._undo_is_taken |= step is HistoryEntry.OWN
        self._announce(change)
        if is_offer:
            self._offer = change

    @property
    def latest_step(self) -> Change | None:
        """The step of the history that a `JOINED` change would join, if there is one."""
        return self._undo[-1][0] if self._undo else None

    def undo(self) -> str:
        """Take back the last action, on whichever image it was. Returns its title."""
        if self._offer:
            self._undo.append((self._offer, self.key))
        return self._replay(self._undo, self._redo, backward=True)

    def redo(self) -> str:
        """Do again what was last undone. Returns its title."""
        return self._replay(self._redo, self._undo, backward=False)

    def _replay(
        self, source: list[tuple[Change, Key]], target: list[tuple[Change, Key]], backward: bool
    ) -> str:
        if not source:
            return ""
        recorded, key = source[-1]
        change = recorded.inverse() if backward else recorded
        # Proposals arrive outside the history, so what is there now may differ from what was left.
        now = {each: (self.project.examples.get(each), after) for each, (_, after) in change.examples.items()}
        proposed_since = self.key in now and now[self.key][0] != change.examples[self.key][0]
        blocks = {
            each: (self.project.examples.blocks.get(each), after)
            for each, (_, after) in change.blocks.items()
        }
        change = replace(change, examples=self._carried_along(change) | now, blocks=blocks)
        self._offer = None
        self._undo_is_taken = True
        self._save(change)
        target.append(source.pop())
        if key != self.key and (place := self.catalogue.nearest(key)):
            self._announce(change, reopen=place)
        else:
            if self.key in self.project.examples:
                self.active = self.next_unplaced()
            self._announce(change)
            if proposed_since:
                self.proposal_undone.emit()
        return change.title

    def _carried_along(self, change: Change) -> Edits:
        """The edits that rearrange objects which were proposed after a change of the scheme was recorded."""
        if not (change.scheme and (change.examples or change.blocks)):
            return {}
        before, after = change.scheme
        examples = self.project.examples
        sources = after.positions_in(before)
        return {
            key: (examples[key], examples[key].rearranged(sources))
            for key in self._unrecorded
            if key in examples
        }

    def _save(self, change: Change) -> None:
        try:
            self.project.apply(change)
        except ConflictError:
            self._undo = []
            self._redo = []  # their steps no longer fit the reloaded project
            self._offer = None
            self._all_done = False
            self.catalogue.update(self.project.examples)
            self._announce(Change("Reload", scheme=(self.scheme, self.scheme)), reopen=self.key)
            raise
        except WorkbenchError:
            self.show_draft(None)
            raise
        if change.scheme or self.key in change.examples:
            self.draft = None
        if change.blocks or not all(after and _is_done(after) for _, after in change.examples.values()):
            self._all_done = False
        if change.adds_or_removes:
            self.catalogue.update(self.project.examples)

    def _announce(self, change: Change, reopen: Key | None = None) -> None:
        """Tell the listeners of a saved change. `reopen` is the example to go to, if not the current one."""
        if change.scheme:
            self.active = self.active if self.active is not None and self.active < len(self.scheme) else None
            self.selection = set()
        shown = self.key
        if reopen or shown not in self.project.examples:
            reopen = self.catalogue.nearest(reopen or shown) or self.catalogue.rows[0]
            self.key = reopen
            self.draft = None
            self.active = None
            self.selection = set()
            if reopen[:2] != shown[:2] or change.scheme:
                self._read(reopen)
        if change.adds_or_removes or (reopen and change.scheme):
            self.reordered.emit()
        self.edited.emit(change)
        if reopen:
            self._open(reopen, self.passing, self._undo_is_taken)
        else:
            self.changed.emit()

    def record_finished(self) -> None:
        """Note that the current example is the latest to be finished."""
        keys = [key for key in self._finished_keys() if key != self.key]
        self.project.store(_FINISHED, json.dumps([*keys, self.key]).encode())

    def corrections(self) -> list[int]:
        """How many points a person placed on each image finished here, in the order of finishing."""
        examples = (self.project.examples.get(key) for key in self._finished_keys())
        return [int((each.states == State.PLACED).sum()) for each in examples if each and each.finished]

    def _finished_keys(self) -> list[Key]:
        return [Key(*key) for key in json.loads(self.project.fetch(_FINISHED) or "[]")]
