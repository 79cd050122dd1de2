"""The findings of a check, as a list that is worked through."""

from collections.abc import Sequence

import numpy as np

from workbench.annotating.session import Session
from workbench.data.image_set import ImageSet
from workbench.evaluation.diagnosis import Suspect
from workbench.evaluation.dismissals import dismissal_of, read_dismissals, store_dismissals


class Suspects:
    """A suspect leaves the list when its points change, and so comes back with an undo."""

    def __init__(self, session: Session, checked: ImageSet, found: Sequence[Suspect]) -> None:
        self._session = session
        self._scheme = checked.scheme
        self._checked = {each.key: each for each in checked}
        self._found = found
        self._dismissed = read_dismissals(session.project)

    def _standing(self) -> list[Suspect]:
        if self._session.scheme.names != self._scheme.names:
            return []
        return [each for each in self._found if self._is_unchanged(each)]

    def _is_unchanged(self, suspect: Suspect) -> bool:
        then = self._checked[suspect.key]
        now = self._session.project.examples.get(suspect.key)
        return (
            now is not None
            and now.mirrored == then.mirrored
            and np.array_equal(now.truth, then.truth, equal_nan=True)
        )

    def _record(self, suspect: Suspect) -> str:
        return dismissal_of(suspect, self._checked[suspect.key], self._scheme)

    def waiting(self) -> list[Suspect]:
        """Those that are neither changed nor dismissed, most suspect first."""
        return [each for each in self._standing() if self._record(each) not in self._dismissed]

    def dismissed_count(self) -> int:
        """How many of this check's findings are dismissed."""
        return len(self._standing()) - len(self.waiting())

    def repair(self, suspect: Suspect) -> None:
        """Apply its repair, as one step of undo."""
        example = self._session.project.examples[suspect.key]
        self._session.edit(f"Repair {suspect.key}", suspect.repair.applied_to(example, self._session.scheme))

    def dismiss(self, suspect: Suspect) -> None:
        """Say that it is right as it is. The project keeps that, for later checks."""
        self._keep(self._dismissed | {self._record(suspect)})

    def restore(self) -> None:
        """Take back every dismissal."""
        self._keep(set())

    def _keep(self, dismissed: set[str]) -> None:
        store_dismissals(self._session.project, dismissed)
        self._dismissed = dismissed
