"""What the image list says of each row, kept up to date edit by edit, since a project can be too large to look through."""

from collections import Counter, defaultdict

from workbench.annotating.details import status
from workbench.annotating.session import Session
from workbench.data.example import Example, Key, State
from workbench.data.history import Change

_MOST_VALUES = 100  # of one label; one with more is probably a specimen's id, and no use as a filter


def _stage(example: Example) -> str:
    if example.finished or example.excluded:
        return "done"
    return "begun" if example.confirmed.any() else "proposed" if example.count(State.PROPOSED) else ""


class Summaries:
    """Counts of the project's examples. Make it before the list, so that it hears of each edit first."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._count_all()
        session.edited.connect(self._on_edited)

    def _count_all(self) -> None:
        self._stages: dict[str, Counter[str]] = defaultdict(Counter)  # of each video's examples
        self._labels: dict[str, Counter[str]] = defaultdict(Counter)  # how often each has each value
        self._done_pictures = 0
        self._doubts: dict[str, float | None] = {}
        examples = self.session.project.examples
        for example in examples.singles.values():
            self._count(example, 1)
        for block in examples.blocks.values():
            for example, count in block.representatives:
                self._count(example, count)

    def _count(self, example: Example, change: int) -> None:
        if example.key.image in self.session.catalogue.videos:
            self._stages[example.key.image][_stage(example)] += change
        elif example.finished or example.excluded:
            self._done_pictures += change
        for name, value in example.labels.items():
            self._labels[name][value] += change

    def _on_edited(self, change: Change) -> None:
        if change.scheme or change.blocks or self.session.catalogue.videos.keys() != self._stages.keys():
            self._count_all()
            return
        for key, (before, after) in change.examples.items():
            self._doubts.pop(key.image, None)
            if before:
                self._count(before, -1)
            if after:
                self._count(after, 1)

    @property
    def done(self) -> int:
        """How many rows need no more work."""
        return self._done_pictures + sum(each["done"] == each.total() for each in self._stages.values())

    @property
    def label_names(self) -> list[str]:
        """The labels that any example has, or has had."""
        return list(self._labels)

    def label_values(self) -> list[tuple[str, str]]:
        """The (name, value) pairs that are worth filtering by."""
        used = {name: +values for name, values in self._labels.items()}
        return [
            (name, value)
            for name, values in used.items()
            if len(values) <= _MOST_VALUES
            for value in sorted(values)
        ]

    def example(self, row: Key) -> Example:
        """The example whose labels and measurements a row shows: for the open video, the current one."""
        session = self.session
        return (
            session.saved
            if session.frames and row.image == session.key.image
            else session.project.examples[row]
        )

    def status(self, row: Key) -> str:
        """A row's word in the list."""
        stages = self._stages.get(row.image)
        example = self.example(row)
        if stages is None or row.image in self.session.faults:
            return status(self.session, example)
        if stages["done"] == stages.total():
            return "excluded" if example.excluded else "done"
        if stages["proposed"] > stages[""]:
            return "proposed"
        return "begun" if stages["done"] or stages["begun"] else ""

    def doubt(self, row: Key) -> float | None:
        """The doubt of a row's most doubtful proposal, if it has any."""
        if row.image in self._doubts:
            return self._doubts[row.image]
        store = self.session.project.examples
        is_video = row.image in self._stages
        examples = (
            [each for each in store.one_of_each() if each.key.image == row.image]
            if is_video
            else [store[row]]
        )
        doubt = max(
            (each.doubt for each in examples if each.doubt is not None and not each.finished), default=None
        )
        if is_video:
            self._doubts[row.image] = doubt
        return doubt
