"""The examples of a project that a model can learn from, followed edit by edit."""

import hashlib

import numpy as np

from workbench.annotating.session import Session
from workbench.data.example import Example, Key
from workbench.data.history import Change
from workbench.model.training.crops import annotation_digest

Digests = dict[Key, str]
"""For each example, a short text that changes whenever anything that training reads of it does."""


class TrainableExamples:
    """Looks through the project once, and from then on only at what is edited, since a project can be large."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._digests = self._of_project()
        session.edited.connect(self._on_edited)

    def _of_project(self) -> Digests:
        return {
            key: _digest(each)
            for key, each in self._session.project.examples.singles.items()
            if each.trainable
        }

    def _on_edited(self, change: Change) -> None:
        if change.scheme:
            self._digests = self._of_project()
            return
        for key, (_, after) in change.examples.items():
            if after and after.trainable:
                self._digests[key] = _digest(after)
            else:
                self._digests.pop(key, None)

    def digests(self) -> Digests:
        """Those that are ready to be learned from. The example on show waits until it is finished or left."""
        session = self._session
        ready = self._digests.copy()
        if session.faults:
            ready = {key: digest for key, digest in ready.items() if key.image not in session.faults}
        if not session.saved.finished:
            ready.pop(session.key, None)
        return ready

    def has_changed(self, earlier: Digests) -> bool:
        """Whether any of these examples has since been changed or removed."""
        return not earlier.items() <= self._digests.items()


def count_differences(one: Digests, other: Digests) -> int:
    """How many examples were added, changed or removed between two moments."""
    return len({key for key, _ in one.items() ^ other.items()})


def _digest(example: Example) -> str:
    parts = b"".join(np.asarray(part).tobytes() for part in annotation_digest(example))
    return hashlib.blake2b(parts, digest_size=8).hexdigest()
