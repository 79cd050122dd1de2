"""The tracker's results for a stretch of a video, as proposals under the project's own names."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from workbench.annotating.assistant.finding import Found, is_dismissed
from workbench.annotating.assistant.proposals import Proposal
from workbench.annotating.session import Session
from workbench.annotating.tools import objects
from workbench.data.example import Example, Key
from workbench.data.images import load_image
from workbench.data.scheme import Scheme
from workbench.model.model import Model
from workbench.parallel import Progress
from workbench.tracking import anchors_of, track

log = logging.getLogger("workbench")


@dataclass(frozen=True)
class Stretch:
    """Frames of a video as they were when tracking began. It may go to another thread."""

    path: Path
    scheme: Scheme
    frames: Mapping[int, Sequence[Example]]
    names: Collection[str]  # of individuals anywhere in the video

    @classmethod
    def of(cls, session: Session, video: str, frames: range | None = None) -> "Stretch":
        """Some of a video's frames, or all."""
        chosen = [each for each in session.catalogue.videos[video] if frames is None or each in frames]
        own = {frame: session.objects(Key(video, frame)) for frame in chosen}
        return cls(session.project.root / video, session.scheme, own, session.catalogue.individuals(video))

    def annotated_count(self, model: Model) -> int | None:
        """How many individuals a person has annotated here. With none it is 1, or None if the model expects several."""
        names = {each.key.object for each in chain(*self.frames.values()) if each.confirmed.any()}
        return len(names) or (1 if model.most_objects == 1 else None)

    def tracked(self, model: Model, count: int | None, progress: Progress) -> list[Found]:
        """Follow `count` individuals, or any number for None, both ways from a person's frames."""
        anchors = anchors_of(chain(*self.frames.values()), self.scheme, model)
        names = {name: name for own in anchors.values() for name in own}  # the tracker's, and ours for them
        span = range(min(self.frames), max(self.frames) + 1)
        found = []
        faults = []
        for result in track(model, partial(load_image, self.path), span, anchors, count, progress):
            own = self.frames.get(result.frame)
            if result.fault:
                faults.append(result.fault)
            elif own:
                proposals = {}
                for name, fit in result.fits.items():
                    if not is_dismissed(fit.points, own):
                        if name not in names:
                            names[name] = self._name(fit.points, own, names.values(), count)
                        proposals[names[name]] = Proposal.of(fit, model, self.scheme)
                found.append(Found(own, proposals, is_whole=True))
        if faults:
            log.warning("%d frames could not be tracked. %s", len(faults), faults[0])
        return found

    def _name(
        self, points: np.ndarray, own: Sequence[Example], given: Collection[str], count: int | None
    ) -> str:
        """For an individual that no person has named here: that of the object that lay there before, or else a free one."""
        free = [name for name in self.names if name not in given]
        for example in own:
            if (
                example.key.object in free
                and objects.has_shape(example)
                and objects.same_ground(points, example.points)
            ):
                return example.key.object
        if count and free:
            return free[0]
        return "" if count == 1 else objects.new_name([*self.names, *given])
