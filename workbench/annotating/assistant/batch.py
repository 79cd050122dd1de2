"""Proposals for many of a project's examples at once, through the engine."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from workbench.annotating.assistant.finding import Finder, Found, is_dismissed, nearest_in_time
from workbench.annotating.assistant.proposals import Proposal, is_open, marked_hand
from workbench.annotating.session import Session
from workbench.annotating.video.tracks import Stretch
from workbench.batch.engine import Engine, FrameFault, Task, engine_for
from workbench.batch.films import Film, track_films
from workbench.batch.proposing import check_shared
from workbench.contracts.image import PreparedImage
from workbench.data.example import Example, Key
from workbench.data.scheme import Scheme
from workbench.model.model import Model
from workbench.parallel import Progress, map_on_cores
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
        self,
        session: Session,
        model: Model,
        keys: Collection[Key],
        in_sequence: bool = False,
        tracks: bool = True,
    ) -> None:
        """With `tracks`, a video whose open examples are all among `keys` is tracked.

        With `in_sequence`, the project's stills count as one more video.
        """
        check_shared(model, session.scheme)
        self.images = session.project.image_set()
        self._model = model
        examples = session.project.examples
        wanted = {key for key in keys if is_wanted(examples[key])}
        passed_over = {key.image for key, each in examples.items() if is_wanted(each) and key not in wanted}
        # Only work on the whole project is resumed, so that a small batch leaves an interrupted one's journal alone.
        self._resume = None if passed_over else session.project.path
        videos = session.catalogue.videos.keys()
        tracked = ({key.image for key in wanted} & videos) - passed_over if tracks else set()
        self._stretches = [Stretch.of(session, video) for video in sorted(tracked)]
        frames = dict.fromkeys(Key(*key[:2]) for key in examples if key.image not in tracked)
        self._stills: list[_ProjectTask] = []
        if (
            in_sequence
            and tracks
            and passed_over <= videos
            and any(key.image not in videos for key in wanted)
        ):
            self._stills = [_task(session, key, wanted) for key in frames if key.image not in videos]
        alone = {key[:2] for key in wanted} - {task.key[:2] for task in self._stills}
        self._tasks = [_task(session, key, wanted) for key in frames if key[:2] in alone]
        self._total = len(self._tasks) + len(self._stills) + sum(len(each.frames) for each in self._stretches)

    def run(self, progress: Progress) -> list[Found]:
        """The proposals. An image that cannot be read is reported, and passed over.

        If it is cancelled or killed, the same work on the same project takes up where it stopped.
        """
        found: list[Found] = []

        def part(length: int) -> Progress:
            return lambda share, text: progress((len(found) + share * length) / self._total, text)

        def track(stretch: Stretch) -> list[Found]:
            count = stretch.annotated_count(self._model)
            return stretch.tracked(self._model, count, part(len(stretch.frames)))

        with engine_for(self._model, self._resume) as engine:
            found += list(self._fit_alone(engine, part(len(self._tasks))))
            if self._stills:
                found += list(self._track_stills(engine, part(len(self._stills))))
            for own in map_on_cores(track, self._stretches):
                found += own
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
