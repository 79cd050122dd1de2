"""A project as it is being worked on: the current image and landmark, and undo."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from psygnal import Signal

from workbench.contracts.image import PreparedImage
from workbench.data.example import Example, Key, State
from workbench.data.history import Change
from workbench.data.image_set import ImageSet
from workbench.data.images import load_image
from workbench.data.project import ConflictError, Project
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError

_FINISHED = "finished"  # the project's record of the order in which images were finished


class Session:
    """Every edit is saved before it is shown, except the draft of a drag that is under way."""

    opened = Signal()  # another example is current
    changed = Signal()  # the current example, its draft or the selection
    edited = Signal(Change)  # saved work, on any example
    reordered = Signal()
    proposal_undone = Signal()  # undo or redo took along a proposal that was no part of that step

    def __init__(self, project: Project) -> None:
        self.project = project
        self.order: list[Key] = list(project.examples)
        self.selected_keys: list[Key] = self.order[:1]  # the rows that are selected in the list
        self.faults: dict[str, str] = {}  # why an image cannot be shown, by name
        self.draft: Example | None = None
        self.active: int | None = None  # the landmark that the next click or key acts on
        self.selection: set[int] = set()
        self.pixels: np.ndarray | None = None
        self._prepared: PreparedImage | None = None
        self._undo: list[tuple[Change, Key]] = []
        self._redo: list[tuple[Change, Key]] = []
        self.go_to(self.order[0])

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

    def go_to(self, key: Key) -> None:
        """Make an example current, and read its image. An image that cannot be read is noted in `faults`."""
        if key not in self.project.examples:
            raise WorkbenchError(f"{key} is no longer in the project.")
        self.key = key
        self._prepared = None
        self.draft = None
        self.selection = set()
        try:
            self.pixels = load_image(self.project.root / key.image, key.frame)
            self.faults.pop(key.image, None)
        except WorkbenchError as error:
            self.pixels = None
            self.faults[key.image] = str(error)
        self.active = self.next_unplaced()
        self.opened.emit()
        self.changed.emit()

    def neighbour(self, step: int) -> Key | None:
        """The example `step` places on in the list, if there is one."""
        index = self.order.index(self.key) + step
        return self.order[index] if 0 <= index < len(self.order) else None

    def step(self, step: int) -> None:
        """Go `step` places on in the list, unless that is past its end."""
        if key := self.neighbour(step):
            self.go_to(key)

    def next_unfinished(self) -> Key | None:
        """The next other example with work to do, going round the end of the list."""
        index = self.order.index(self.key)
        onward = self.order[index + 1 :] + self.order[:index]
        return next((key for key in onward if not self.project.examples[key].finished), None)

    def sort(self, by: Callable[[Example], Any] | None, reverse: bool = False) -> None:
        """Order the list by a key of each example, or by name with None."""
        examples = list(self.project.examples.values())
        if by:
            examples.sort(key=by, reverse=reverse)
        elif reverse:
            examples.reverse()
        self.order = [example.key for example in examples]
        self.reordered.emit()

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

    def edit(self, title: str, *examples: Example, undoable: bool = True) -> None:
        """Save new versions of examples."""
        current = self.project.examples
        change = Change(title)
        for example in examples:
            if example != current.get(example.key):
                change.examples[example.key] = (current.get(example.key), example)
        self.apply(change, undoable)

    def become(self, title: str, images: ImageSet) -> None:
        """Save an altered copy of the project's set, scheme and all, as one step of undo."""
        self.apply(Change.between(title, self.project.image_set(), images))

    def apply(self, change: Change, undoable: bool = True) -> None:
        """Save a change, then show it."""
        if change.empty:
            if self.draft and undoable:
                self.show_draft(None)
            return
        key = self.key
        self._save(change)
        if undoable:
            self._undo.append((change, key))
            self._redo.clear()
        self._announce(change)

    def undo(self) -> str:
        """Take back the last action, on whichever image it was. Returns its title."""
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
        change = replace(change, examples=now)
        self._save(change)
        target.append(source.pop())
        if key != self.key and key in self.project.examples:
            self.key = key
            self._announce(change, reopen=True)
        else:
            self.active = self.next_unplaced()
            self._announce(change)
            if proposed_since:
                self.proposal_undone.emit()
        return change.title

    def _save(self, change: Change) -> None:
        try:
            self.project.apply(change)
        except ConflictError:
            self._undo = []
            self._redo = []  # they describe a project that is gone
            self._announce(Change("Reload", scheme=(self.scheme, self.scheme)), reopen=True)
            raise
        except WorkbenchError:
            self.show_draft(None)
            raise
        if change.scheme or self.key in change.examples:
            self.draft = None

    def _announce(self, change: Change, reopen: bool = False) -> None:
        examples = self.project.examples
        if change.scheme:
            self.active = self.active if self.active is not None and self.active < len(self.scheme) else None
            self.selection = set()
        if self.key not in examples:
            self.key = next((key for key in examples if key.image == self.key.image), next(iter(examples)))
            reopen = True
        if reopen:
            self.draft = None
            self.active = None
            self.selection = set()
        added_or_removed = any(before is None or after is None for before, after in change.examples.values())
        if added_or_removed or (reopen and change.scheme):
            self.sort(None)
        self.edited.emit(change)
        if reopen:
            self.go_to(self.key)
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
