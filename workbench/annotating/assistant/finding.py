"""Proposals for all the objects in a frame, so that no two lie on one, and none on what was deleted."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from workbench.annotating.assistant.proposals import Proposal, is_open, marked_hand
from workbench.annotating.session import Session
from workbench.annotating.tools import objects
from workbench.annotating.tools.objects import Edits, has_shape, is_unreviewed, known
from workbench.batch.stills import find_objects
from workbench.contracts.image import ImageLike, prepare
from workbench.data.example import Example, Key
from workbench.data.scheme import Scheme
from workbench.model.fit import Fit
from workbench.model.model import Model


class Found(NamedTuple):
    """What a model makes of one frame."""

    examples: Sequence[Example]  # all of the frame's, as they were when it began
    proposals: Mapping[str, Proposal]  # by object, which may be a new one
    is_whole: bool = False  # whether unreviewed objects that it lacks are to go


def landed(session: Session, found: Iterable[Found]) -> Edits:
    """The edits that put proposals in the project. A frame whose points have changed meanwhile is left alone."""
    edits: Edits = {}
    for examples, proposals, is_whole in found:
        key = examples[0].key
        now = session.objects(key)
        is_dragged = session.draft and session.key[:2] == key[:2]
        # A label or a scale may have changed, and the proposal is none the worse for it.
        if is_dragged or len(now) != len(examples) or not all(map(_same_points, now, examples)):
            continue
        after = {each.key.object: each for each in now}
        for name, proposal in proposals.items():
            example = after.get(name) or objects.blank_beside(now[0], name)
            after[name] = proposal.given_to(example) if is_open(example) else example
        for name, example in list(after.items()):
            stood_in = proposals and not name and not example.states.any()
            if name not in proposals and is_unreviewed(example) and (is_whole or stood_in):
                del after[name]
        edits |= objects.rewritten(now, list(after.values()))
    return edits


def _same_points(one: Example, other: Example) -> bool:
    return one is other or (
        (one.key, one.mirrored, one.dismissed) == (other.key, other.mirrored, other.dismissed)
        and np.array_equal(one.states, other.states)
        and np.array_equal(one.points, other.points, equal_nan=True)
    )


@dataclass(frozen=True)
class Finder:
    """A model at work on one frame. It holds nothing that changes, so it may go to another thread."""

    model: Model
    scheme: Scheme
    examples: Sequence[Example]  # all of the frame's
    individuals: Mapping[str, Example]  # of the video: each where it is nearest in time

    @classmethod
    def at(cls, session: Session, model: Model, key: Key) -> "Finder":
        """For the frame of an example."""
        return cls(model, session.scheme, session.objects(key), nearest_in_time(session, key))

    @property
    def is_crowded(self) -> bool:
        """Whether the frame needs more than the model's one best fit."""
        is_alone = len(self.examples) == 1 and not self.examples[0].dismissed
        return not is_alone or self.model.most_objects > 1 or any(self.individuals)

    @property
    def is_bare(self) -> bool:
        """Whether nothing in the frame has been placed, proposed or marked yet."""
        return not any(each.states.any() for each in self.examples)

    def propose(self, image: ImageLike, wanted: Collection[Key], more: bool) -> Found:
        """Propose the `wanted` examples afresh, each on the object where it lies. With `more`, find others too."""
        image = prepare(image)
        own = {each.key.object: each for each in self.examples}
        shapes = {name: each.points for name, each in own.items() if has_shape(each)}
        proposals = {}
        blanks = []
        for name, example in own.items():
            if example.key not in wanted or not is_open(example):
                continue
            if not len(known(example.points)):
                blanks.append(name)
                continue
            shapes.pop(name, None)
            proposals[name] = self._again(image, example, self._taken(shapes.values()))
            shapes[name] = proposals[name].points
        if self.individuals and (more or blanks):
            absent = [name for name in self.individuals if name in blanks or (more and name not in own)]
            absent += [name for name in blanks if name and name not in absent]
            found = self._individuals(image, absent, shapes.values())
        elif (more := more and self.model.most_objects > 1) or blanks:
            found = self._objects(image, blanks, shapes.values(), more)
        else:
            found = {}
        return Found(self.examples, proposals | found)

    def propose_at(self, image: ImageLike, place: np.ndarray, passed_over: Key | None) -> Proposal | None:
        """The fit of the object at a (row, column), though it was once deleted. It lies on no example but `passed_over`."""
        shapes = [each.points for each in self.examples if has_shape(each) and each.key != passed_over]
        fit = self.model.find_at(image, place, [self.model.scheme.take(self.scheme, each) for each in shapes])
        return self._proposal(fit) if fit else None

    def _taken(self, shapes: Iterable[np.ndarray]) -> list[np.ndarray]:
        """The ground of these shapes and of the deleted ones, as the model's landmarks."""
        dismissed = [
            each for each in objects.dismissed_in(self.examples) if len(each) == len(self.model.scheme)
        ]
        return [*(self.model.scheme.take(self.scheme, each) for each in shapes), *dismissed]

    def _find(self, image: ImageLike, most: int | None, shapes: Iterable[np.ndarray]) -> list[Proposal]:
        fits = self.model.find(image, most, self._taken(shapes))
        return [self._proposal(fit) for fit in fits if not is_dismissed(fit.points, self.examples)]

    def _proposal(self, fit: Fit) -> Proposal:
        return Proposal.of(fit, self.model, self.scheme)

    def _again(self, image: ImageLike, example: Example, taken: Sequence[np.ndarray]) -> Proposal:
        if is_unreviewed(example):
            centre = np.clip(known(example.points).mean(axis=0), 0, np.array(image.shape[:2]) - 1)
            if fit := self.model.find_at(image, centre, taken):
                return self._proposal(fit)
        return Proposal.make(
            self.model, self.scheme, example, image, example.points, False, marked_hand(example)
        )

    def _objects(
        self, image: ImageLike, blanks: Sequence[str], shapes: Collection[np.ndarray], more: bool
    ) -> dict[str, Proposal]:
        """The objects of a picture, numbered best first. With none at all, the best guess stands."""
        fits = find_objects(self.model, image, None if more else len(blanks), self._taken(shapes))
        found = [self._proposal(fit) for fit in fits if not is_dismissed(fit.points, self.examples)]
        taken = {each.key.object for each in self.examples}
        names = list(blanks)
        while len(names) < len(found):
            names.append(objects.new_name({*taken, *names}))
        # Objects are numbered from 1, as `fit` numbers them. One that has a further pass keeps its key.
        if (more or len(found) > 1) and "" in names and not any(each.passes for each in self.examples):
            names[names.index("")] = "" if "1" in taken else "1"
        return dict(zip(names, found, strict=False))

    def _individuals(
        self, image: ImageLike, names: Sequence[str], shapes: Iterable[np.ndarray]
    ) -> dict[str, Proposal]:
        """Each from the next or previous frame if it is there, and otherwise on the object nearest to where it was."""
        frame = self.examples[0].key.frame
        shapes = list(shapes)
        proposals = {}
        for name in names:
            last = self.individuals.get(name)
            if last and abs(last.key.frame - frame) == 1:
                blank = objects.blank_beside(last, name)
                followed = Proposal.make(self.model, self.scheme, blank, image, last.points)
                if not followed.status.lost and not any(
                    objects.same_ground(followed.points, each) for each in shapes
                ):
                    proposals[name] = followed
                    shapes.append(followed.points)
        rest = [name for name in names if name not in proposals]
        if found := self._find(image, len(rest), shapes) if rest else []:
            centres = [known(each.points).mean(axis=0) for each in found]
            places = [
                known(self.individuals[name].points).mean(axis=0) for name in rest if name in self.individuals
            ]
            gaps = np.zeros((len(rest), len(found)))
            gaps[[name in self.individuals for name in rest]] = cdist(np.reshape(places, (-1, 2)), centres)
            proposals |= {
                rest[row]: found[column] for row, column in zip(*linear_sum_assignment(gaps), strict=True)
            }
        return proposals


def is_dismissed(points: np.ndarray, examples: Iterable[Example]) -> bool:
    """Whether a shape (n, 2) lies on what a person has deleted from a frame."""
    return any(objects.same_ground(points, shape) for shape in objects.dismissed_in(examples))


def nearest_in_time(session: Session, key: Key) -> dict[str, Example]:
    """For each named individual of a video, its example with a shape in the nearest other frame."""
    examples = session.project.examples
    names = session.catalogue.individuals(key.image)
    nearest = {name: examples.nearest_with_points(key._replace(object=name)) for name in names}
    return {name: example for name, example in nearest.items() if example and has_shape(example)}
