"""Noticing that the proposals which wait for review were made by a model that has since been bettered."""

from workbench.annotating.assistant.bulk import BulkProposer
from workbench.annotating.assistant.storage import Standing
from workbench.annotating.tools.objects import is_unreviewed
from workbench.data.example import Example, Key, State
from workbench.data.history import Change

_CLEARLY_LESS = 0.85  # of the earlier model's error. A smaller fall is often chance.
_CLEARLY_MORE = 1.5  # times the earlier model's images, where the errors are not known


def _is_untouched(example: Example | None) -> bool:
    return bool(example and example.count(State.PROPOSED) and is_unreviewed(example) and not example.excluded)


def is_clearly_better(now: Standing, earlier: Standing) -> bool:
    """Whether proposals by a model that stood as `earlier` are worth making again."""
    if now.error and earlier.error:
        return now.error < _CLEARLY_LESS * earlier.error
    return now.images >= _CLEARLY_MORE * earlier.images


class Renewal:
    """Offers to propose again for the pictures that no one has touched. A video is renewed by tracking it again."""

    def __init__(self, bulk: BulkProposer) -> None:
        self._bulk = bulk
        self._learner = bulk.learner
        self._session = bulk.session
        self._session.edited.connect(self._on_edited)

    def _waiting(self) -> list[Key]:
        catalogue = self._session.catalogue
        examples = self._session.project.examples
        return [
            row
            for row in catalogue.rows
            if row.image not in catalogue.videos and _is_untouched(examples[row])
        ]

    def _on_edited(self, change: Change) -> None:
        """Note the model that made most of the waiting proposals."""
        made = [key for key, (_, after) in change.examples.items() if _is_untouched(after)]
        is_for_many = len({key.image for key in made}) > 1 and len(change.moved_frames()) > 1
        if is_for_many and not change.scheme and 2 * len(made) >= len(self._waiting()):
            self._learner.note_proposed()

    def offered(self) -> list[Key]:
        """The examples that a clearly better model would now propose again; often none."""
        now = self._learner.standing
        earlier = self._learner.choices.proposed_by
        return self._waiting() if now and earlier and is_clearly_better(now, earlier) else []

    def renew(self) -> None:
        """Propose them again, as one step of undo."""
        self._bulk.propose_again(self._waiting())
