"""The commands that run the model on many examples: Propose for all, Propose again and Suggest next."""

import logging
from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from workbench.annotating.assistant.assistant import Assistant
from workbench.annotating.assistant.batch import ProposalBatch, doubt_of, is_wanted
from workbench.annotating.assistant.finding import Found, landed
from workbench.annotating.session import HistoryEntry
from workbench.annotating.video.tracking import Tracking
from workbench.data.example import Key
from workbench.data.history import Change
from workbench.errors import WorkbenchError
from workbench.model.model import Model

PROPOSING_ALL = "Proposing for all"
SUGGESTING = "Choosing an image"
_CANDIDATES = 60  # images that Suggest next fits; more would keep the user waiting

log = logging.getLogger("workbench")


class BulkProposer:
    """Each command runs in the background, and the user may go on working."""

    def __init__(self, assistant: Assistant, tracking: Tracking) -> None:
        self.assistant = assistant
        self._tracking = tracking
        self.learner = assistant.learner
        self.session = assistant.session
        self.jobs = assistant.jobs

    def propose_all(self) -> None:
        """Fill every open example as one step of undo, order the list by doubt, and open the most doubtful.

        Videos are then tracked, and their results join that step.
        """
        self._propose_for(None, "Propose for all", then_review=True)

    def propose_again(self, keys: Collection[Key]) -> None:
        """Replace these examples' proposals with the present model's, as one step of undo."""
        self._propose_for(keys, "Propose again", then_review=False)

    def _propose_for(self, keys: Collection[Key] | None, title: str, then_review: bool) -> None:
        """Propose these examples, or with None all, once the model has learned the latest work."""
        session = self.session
        shown = session.saved

        def begin(model: Model) -> None:
            # An object may have been deleted during the wait for the model.
            examples = session.project.examples
            videos = self._whole_videos(keys)
            rest = (
                None if keys is None else [key for key in keys if key.image not in videos and key in examples]
            )
            batch = ProposalBatch(session, model, rest, self.assistant.sequence)
            self.jobs.start(PROPOSING_ALL, batch.run, partial(land, session.scheme.names, model, videos))

        def land(names: tuple[str, ...], model: Model, videos: Sequence[str], found: list[Found]) -> None:
            if session.scheme.names != names:
                log.warning("The landmarks changed while proposals were being made; propose again.")
                return
            # Whoever has gone on working is not pulled away.
            is_untouched = np.array_equal(session.example.confirmed, shown.confirmed) and not session.draft
            is_waiting = session.key[:2] == shown.key[:2] and is_untouched
            change = Change(title, landed(session, found))
            session.apply(change)
            if videos:
                self._tracking.track_videos(
                    videos, model, HistoryEntry.OWN if change.empty else HistoryEntry.JOINED
                )
                if not found:
                    return
            if then_review:
                session.sort(doubt_of, reverse=True)
            worst = max(session.project.examples.one_of_each(), key=doubt_of)
            if then_review and is_waiting and doubt_of(worst) > 0:
                session.go_to(worst.key, by_edit=True)
            else:
                if is_untouched:
                    session.select(session.next_unplaced())
                self.assistant.propose()
            noun = "frame" if session.frames else "image"
            count = f"{len(found):,} {noun if len(found) == 1 else noun + 's'}"
            log.info("Proposed for %s. Review shows them all, and Undo takes them back.", count)

        self.learner.once_ready(PROPOSING_ALL, begin)

    def _whole_videos(self, keys: Collection[Key] | None) -> list[str]:
        """The videos that have open examples, all of which are among `keys`. These are tracked."""
        videos = self.session.catalogue.videos
        examples = self.session.project.examples.one_of_each()
        wanted = {each.key for each in examples if each.key.image in videos and is_wanted(each)}
        passed_over = {key.image for key in (wanted.difference(keys) if keys is not None else ())}
        return sorted({key.image for key in wanted} - passed_over)

    def suggest(self) -> None:
        """Go to the unfinished image that the model is least sure of, which has most to teach it."""
        session = self.session
        model = self.learner.required_model()
        shown = session.key
        examples = session.project.examples.one_of_each()
        waiting = [each.key for each in examples if is_wanted(each) and each.key != shown]
        if not waiting:
            raise WorkbenchError("Every other image is finished.")
        chosen = np.random.default_rng(len(waiting)).permutation(len(waiting))[:_CANDIDATES]
        batch = ProposalBatch(session, model, [waiting[index] for index in chosen])

        def land(found: list[Found]) -> None:
            doubts = {
                each.examples[0].key._replace(object=name): proposal.doubt
                for each in found
                for name, proposal in each.proposals.items()
            }
            worst = session.catalogue.nearest(max(doubts, key=doubts.__getitem__)) if doubts else None
            if worst and session.key == shown and not session.draft:
                session.go_to(worst)

        self.jobs.start(SUGGESTING, batch.run, land)
