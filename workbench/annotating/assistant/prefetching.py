"""Work that is done before the user asks for it, so that a drag and the next image answer at once."""

import operator
from collections.abc import Mapping
from typing import NamedTuple

from workbench.annotating.assistant.finding import Finder, Found
from workbench.annotating.assistant.proposals import Proposal, marked_hand
from workbench.annotating.jobs import Jobs
from workbench.annotating.session import Session
from workbench.contracts.image import PreparedImage
from workbench.data.example import Key, State
from workbench.data.images import load_image
from workbench.model.model import Model

PREPARING = "Preparing the next image"


class _Ahead(NamedTuple):
    """A proposal that was made before its image was opened."""

    model: Model
    image: PreparedImage
    found: Found


class Prefetcher:
    """Holds the proposal for one image: the one that Enter leads to."""

    def __init__(self, session: Session, jobs: Jobs) -> None:
        self._session = session
        self._jobs = jobs
        self._ahead: _Ahead | None = None

    def hand_over_image(self) -> None:
        """If the image on show is the prepared one, let the session use what was computed from it."""
        if self._ahead and self._ahead.found.examples[0].key[:2] == self._session.key[:2]:
            self._session.take_prepared(self._ahead.image)

    def found(self, model: Model | None) -> Found | None:
        """What this model proposed for the frame on show before it was opened, if the frame is unchanged since."""
        ahead = self._ahead
        own = self._session.objects()
        if not ahead or ahead.model is not model or len(own) != len(ahead.found.examples):
            return None
        return ahead.found if all(map(operator.is_, own, ahead.found.examples)) else None

    def prepare(self, model: Model, hands: Mapping[Key, bool], has_next: bool) -> None:
        """Fit the image on show once, which fills the cache that a drag uses. With `has_next`, propose the next.

        `hands` says whether an example is mirrored, where the user has chosen.
        """
        session = self._session
        scheme = session.scheme
        current = session.saved
        shown = session.prepared_image()
        root = session.project.root
        key = session.next_unfinished(other_frame=True) if has_next else None
        finder = Finder.at(session, model, key) if key and not key.frame else None
        if finder and any(each.count(State.PROPOSED) for each in finder.examples):
            finder = None  # it has a start, and needs no search
        ahead = self._ahead
        if finder and ahead and ahead.model is model and ahead.found.examples == finder.examples:
            finder = None  # it was made while another object of this image was on show
        else:
            ahead = None

        def work(_: object) -> _Ahead | None:
            if shown and current.count(State.PROPOSED):
                Proposal.make(model, scheme, current, shown, current.points)
            if not (finder and key):
                return ahead
            pixels = session.read_ahead.get(key.image)
            image = PreparedImage(load_image(root / key.image) if pixels is None else pixels)
            following = finder.examples[0]
            if finder.is_crowded:
                return _Ahead(model, image, finder.propose(image, [key], True)) if finder.is_bare else None
            hand = hands.get(key, marked_hand(following))
            proposal = Proposal.make(model, scheme, following, image, None, False, hand)
            return _Ahead(model, image, Found(finder.examples, {key.object: proposal}))

        # Whatever is wrong with the next image is said when it is opened.
        self._jobs.start(PREPARING, work, self._hold, lambda _: None)

    def _hold(self, ahead: _Ahead | None) -> None:
        self._ahead = ahead
