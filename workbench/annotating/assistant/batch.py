"""Proposals for many of a project's examples at once, through the engine."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from workbench.annotating.assistant.finding import Finder, Found, is_dismissed, nearest_in_time
from workbench.annotating.assistant.proposals import Proposal, is_open, marked_hand
from workbench.annotating.session import Session
from workbench.batch.engine import Engine, FrameFault, Task, engine_for
from workbench.batch.films import Film, track_films
from workbench.batch.proposing import check_shared
from workbench.contracts.image import PreparedImage
from workbench.data.example import Example, Key
from workbench.data.images import natural_order
from workbench.data.scheme import Scheme
from workbench.model.model import Model
from workbench.parallel import Progress
from workbench.tracking import anchors_of

log = logging.getLogger("workbench")


def is_wanted(example: Example) -> bool:
    """Whether an example waits for a proposal, or for its review."""
    return is_open(example) and not example.excluded


def doubt_of(example: Example) -> float:
    """A rank for review: its proposal's doubt, 0 with no proposal, and -1 if it needs none."""
    return (example.doubt or 0) if is_wanted(example) else -1


@dataclass(frozen=True, kw_only=True)
class _ProjectTask(Task):
    """A frame of a project, with all that a `Finder` needs but the model."""

    scheme: Scheme
    examples: Sequence[Example]
    individuals: Mapping[str, Example]
    wanted: tuple[Key, ...]


class ProposalBatch:
    """The project as it was when the work was asked for, so that `run` may be on another thread."""

    def __init__(
        self, session: Session, model: Model, keys: Collection[Key] | None = None, in_sequence: bool = False
    ) -> None:
        """For these examples, each by itself, or with None for those of every picture. Videos are tracked elsewhere.

        With `in_sequence`, the pictures are tracked as the frames of one film, if all that are open are asked for.
        """
        check_shared(model, session.scheme)
        self.images = session.project.image_set()
        self._model = model
        examples = session.project.examples
        pictures = {
            key: each for key, each in examples.singles.items() if key.image not in session.catalogue.videos
        }
        wanted = {key for key in (pictures if keys is None else keys) if is_wanted(examples[key])}
        is_whole = all(key in wanted for key, each in pictures.items() if is_wanted(each))
        # Only work on every picture is resumed, so that a small batch leaves an interrupted one's journal alone.
        self._resume = session.project.path if is_whole and wanted <= pictures.keys() else None
        self._stills: list[_ProjectTask] = []
        if in_sequence and is_whole and not wanted.isdisjoint(pictures):
            self._stills = [
                _task(session, Key(image), wanted) for image in dict.fromkeys(key.image for key in pictures)
            ]
        alone = {key[:2] for key in wanted} - {task.key[:2] for task in self._stills}
        self._tasks = [_task(session, Key(*frame), wanted) for frame in sorted(alone, key=_frame_order)]
        self._total = len(self._tasks) + len(self._stills)

    def run(self, progress: Progress) -> list[Found]:
        """The proposals. An image that cannot be read is reported, and passed over.

        If it is cancelled or killed, the same work on the same project takes up where it stopped.
        """
        found: list[Found] = []

        def part(length: int) -> Progress:
            return lambda share, text: progress((len(found) + share * length) / self._total, text)

        with engine_for(self._model, self._resume) as engine:
            found += list(self._fit_alone(engine, part(len(self._tasks))))
            if self._stills:
                found += list(self._track_stills(engine, part(len(self._stills))))
        return found

    def _fit_alone(self, engine: Engine, progress: Progress) -> Iterator[Found]:
        total = len(self._tasks)
        for count, (task, proposals) in enumerate(engine.each_frame(_propose, self._tasks), 1):
            progress(count / total, f"{count} of {total}: {task.key.image}")
            if isinstance(proposals, FrameFault):
                log.error("%s", proposals.message)
            else:
                yield Found(task.examples, proposals)

    def _track_stills(self, engine: Engine, progress: Progress) -> Iterator[Found]:
        """Track the stills as the frames of one film, both ways from those that a person has annotated."""
        model = self._model
        scheme = self.images.scheme
        numbered = (
            replace(each, key=each.key._replace(frame=place))
            for place, task in enumerate(self._stills)
            for each in task.examples
        )
        anchors = anchors_of(numbered, scheme, model)
        count = 1 if anchors or model.most_objects == 1 else None  # never fewer than the anchors name
        tasks = [Task(task.path, task.key) for task in self._stills]
        frames = track_films(engine, [Film(tasks.__getitem__, len(tasks), anchors, count)], progress)
        for task, results in zip(self._stills, frames, strict=True):
            if results and results[0].fault:
                log.error("%s", results[0].fault)
            elif task.wanted:
                proposals = {
                    done.object: Proposal.of(done.fit, model, scheme)
                    for done in results
                    if done.fit and not is_dismissed(done.fit.points, task.examples)
                }
                yield Found(task.examples, proposals, is_whole=True)


def _frame_order(frame: tuple[str, int]) -> tuple[object, int]:
    return natural_order(frame[0]), frame[1]


def _task(session: Session, frame: Key, wanted: Collection[Key]) -> _ProjectTask:
    examples = session.objects(frame)
    return _ProjectTask(
        (session.project.root / frame.image).absolute(),
        frame,
        scheme=session.scheme,
        examples=examples,
        individuals=nearest_in_time(session, frame),
        wanted=tuple(each.key for each in examples if each.key in wanted),
    )


def _propose(model: Model, image: PreparedImage, task: _ProjectTask) -> Mapping[str, Proposal]:
    """The proposals for one frame, by object."""
    finder = Finder(model, task.scheme, task.examples, task.individuals)
    if finder.is_crowded:
        more = all(each.key in task.wanted for each in task.examples if is_wanted(each))
        return finder.propose(image, task.wanted, more).proposals
    [example] = task.examples
    proposal = Proposal.make(model, task.scheme, example, image, None, mirrored=marked_hand(example))
    return {example.key.object: proposal}
