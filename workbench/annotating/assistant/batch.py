"""Proposals for many examples at once: pictures side by side on the cores, and videos by tracking."""

import logging
from collections.abc import Collection, Sequence

import numpy as np

from workbench.annotating.assistant.finding import Finder, Found
from workbench.annotating.assistant.proposals import Proposal, is_open, marked_hand
from workbench.annotating.session import Session
from workbench.annotating.video.tracks import Stretch
from workbench.data.example import Example, Key
from workbench.errors import WorkbenchError
from workbench.model.model import Model
from workbench.parallel import Progress, map_on_cores

log = logging.getLogger("workbench")


def is_wanted(example: Example) -> bool:
    """Whether an example waits for a proposal, or for its review."""
    return is_open(example) and not example.excluded


def doubt_of(example: Example) -> float:
    """A rank for review: its proposal's doubt, 0 with no proposal, and -1 if it needs none."""
    return (example.doubt or 0) if is_wanted(example) else -1


class ProposalBatch:
    """The project as it was when the work was asked for, so that `run` may be on another thread."""

    def __init__(
        self,
        session: Session,
        model: Model,
        keys: Collection[Key],
        in_sequence: bool = False,
        tracks: bool = True,
    ) -> None:
        """`in_sequence` follows a lone object from each picture to the next.

        With `tracks`, a video whose open examples are all among `keys` is tracked.
        """
        self.images = session.project.image_set()
        self._model = model
        self._wanted = {key for key in keys if is_wanted(session.project.examples[key])}
        self._in_sequence = in_sequence
        videos = {key.image for key in self._wanted if tracks} & session.catalogue.videos.keys()
        whole = [video for video in sorted(videos) if self._is_wanted_whole(session, video)]
        self._stretches = [Stretch.of(session, video) for video in whole]
        chosen = (key for key in session.project.examples if in_sequence or key in self._wanted)
        frames = dict.fromkeys(key[:2] for key in chosen if key.image not in whole)
        self._finders = [Finder.at(session, model, Key(*frame)) for frame in frames]
        self._pictures = len({key[:2] for key in self._wanted if key.image not in whole})
        self._total = self._pictures + sum(len(each.frames) for each in self._stretches)

    def _is_wanted_whole(self, session: Session, video: str) -> bool:
        keys = session.catalogue.keys_of(Key(video))
        return all(key in self._wanted or not is_wanted(session.project.examples[key]) for key in keys)

    def run(self, progress: Progress) -> list[Found]:
        """The proposals. An image that cannot be read is reported, and passed over."""
        found: list[Found] = []

        def follow(run: Sequence[Finder]) -> None:
            previous = None
            for finder in run:
                first = finder.examples[0]
                if self._wanted.isdisjoint(each.key for each in finder.examples):
                    previous = first.points
                    continue
                progress(len(found) / self._total, f"{len(found) + 1} of {self._pictures}: {first.key.image}")
                try:
                    result = self._propose(finder, previous)
                except WorkbenchError as error:
                    log.error("%s", error)
                    continue
                found.append(result)
                previous = next((each.points for each in result.proposals.values()), None)

        def track(stretch: Stretch) -> None:
            def report(share: float, text: str) -> None:
                progress(
                    (len(found) + share * len(stretch.frames)) / self._total, f"{stretch.path.name}: {text}"
                )

            found.extend(stretch.tracked(self._model, stretch.annotated_count(self._model), report))

        map_on_cores(follow, [self._finders] if self._in_sequence else [[each] for each in self._finders])
        map_on_cores(track, self._stretches)
        return found

    def _propose(self, finder: Finder, previous: np.ndarray | None) -> Found:
        first = finder.examples[0]
        pixels = self.images.pixels(first)
        if finder.is_crowded:
            more = all(each.key in self._wanted for each in finder.examples if is_wanted(each))
            return finder.propose(pixels, self._wanted, more)
        proposal = Proposal.make(
            self._model, finder.scheme, first, pixels, previous, True, marked_hand(first)
        )
        return Found(finder.examples, {first.key.object: proposal})
