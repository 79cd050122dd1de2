"""A click on an object that the model did not find."""

import logging
from dataclasses import replace

import numpy as np

from workbench.annotating.assistant.assistant import Assistant
from workbench.annotating.assistant.finding import Finder, nearest_in_time
from workbench.annotating.assistant.proposals import Proposal
from workbench.annotating.session import Session
from workbench.annotating.tools import objects
from workbench.data.example import Example
from workbench.data.history import Change
from workbench.model.fit import Status

POINTING = "Looking where you clicked"

log = logging.getLogger("workbench")


def propose_at(assistant: Assistant, place: np.ndarray) -> None:
    """Propose the object at a (row, column), as one step of undo. A proposal that is lost moves there."""
    session = assistant.session
    image = session.prepared_image()
    if image is None:
        return
    finder = Finder.at(session, assistant.learner.required_model(), session.key)
    lost = _nearest([each for each in finder.examples if each.lost and objects.is_unreviewed(each)], place)

    def land(proposal: Proposal | None) -> None:
        if session.objects() != finder.examples or session.draft:
            return
        # Where one object an image is usual, a click beside it is more often a slip.
        if proposal and (finder.is_crowded or proposal.status is Status.OK or lost):
            _add(session, proposal, lost, place)
        else:
            log.info("The model finds no object there. To place one yourself, choose Add another object.")

    assistant.jobs.start(
        POINTING, lambda _: finder.propose_at(image, place, lost.key if lost else None), land
    )


def _nearest(examples: list[Example], place: np.ndarray) -> Example | None:
    return min(
        examples, key=lambda each: np.linalg.norm(np.nanmean(each.points, axis=0) - place), default=None
    )


def _add(session: Session, proposal: Proposal, lost: Example | None, place: np.ndarray) -> None:
    own = session.objects()
    title = "Propose an object"
    blank, change = (lost, Change(title)) if lost else objects.another_object(session, title)
    if not lost:  # in a video, it is the absent individual that was last nearest
        here = {each.key.object for each in own if each.states.any()}
        absent = [each for name, each in nearest_in_time(session, session.key).items() if name not in here]
        if last := _nearest(absent, place):
            blank = objects.blank_beside(session.saved, last.key.object)
    example = proposal.given_to(blank)
    if not change.empty:  # the video's lone individual is given a name
        edits = change.examples | {example.key: (None, example)}
    else:
        kept = [each for each in own if each.key != example.key and (each.key.object or each.states.any())]
        dismissed = [
            each for each in objects.dismissed_in(own) if not objects.same_ground(each, example.points)
        ]
        edits = objects.rewritten(own, [*kept, example], dismissed)
    session.apply(replace(change, examples=edits))
    session.go_to(example.key, by_edit=True)
