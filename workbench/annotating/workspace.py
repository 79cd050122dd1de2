"""All that is open in one window: the session, its tools, and the model."""

import logging
from pathlib import Path
from uuid import uuid4

from psygnal import Signal

from workbench.annotating import schemes
from workbench.annotating.assistant.assistant import Assistant
from workbench.annotating.assistant.bulk import BulkProposer
from workbench.annotating.assistant.learner import Learner
from workbench.annotating.assistant.other_work import name_of
from workbench.annotating.assistant.proposals import check_shared
from workbench.annotating.assistant.renewal import Renewal
from workbench.annotating.assistant.storage import Loaded
from workbench.annotating.jobs import Jobs
from workbench.annotating.passes import NO_HELP, NoLearner
from workbench.annotating.read_ahead import ReadAhead
from workbench.annotating.session import Session
from workbench.annotating.tools.tools import Tools
from workbench.annotating.video.timeline import Timeline
from workbench.annotating.video.tracking import Tracking
from workbench.data.image_set import ImageSet
from workbench.data.passes import PassProject
from workbench.data.project import Project
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.evaluation.results import Evaluation
from workbench.io.read.sources import open_set
from workbench.model.model import Model

READING_OTHER = "Reading other work"
_EVALUATION = "evaluation/"

log = logging.getLogger("workbench")


class Workspace:
    """Makes the parts that work on one project, and keeps its evaluations."""

    evaluations_changed = Signal()

    def __init__(self, project: Project) -> None:
        self.project = project
        self.jobs = Jobs()
        self.session = Session(project)
        self._read_ahead = ReadAhead(self.session, self.jobs)
        self.pass_name = project.name if isinstance(project, PassProject) else ""  # empty for the first pass
        self.learner = (NoLearner if self.pass_name else Learner)(self.session, self.jobs)
        self.model_changed = self.learner.model_changed
        self.assistant = Assistant(self.learner)
        self.tracking = Tracking(self.assistant)
        self.bulk = BulkProposer(self.assistant, self.tracking)
        self.renewal = Renewal(self.bulk)
        self.timeline = Timeline(self.session, self.jobs)
        self.tools = Tools(self.assistant, self.tracking, self.bulk)
        self.evaluations: dict[str, Evaluation] = {}
        for name in project.stored(_EVALUATION):
            try:
                if data := project.fetch(name):
                    self.evaluations[name] = Evaluation.from_bytes(data)
            except WorkbenchError as error:  # the annotations matter more, and must still open
                log.error("%s", error)

    @property
    def model(self) -> Model | None:
        """The project's model, if it has one yet."""
        return self.learner.model

    def model_is_outdated(self) -> bool:
        """Whether `model` learned from points of this project that have since been changed or removed."""
        return self.learner.is_outdated()

    def load_model(self, path: Path) -> None:
        """Propose at once with a saved model. A project with no landmarks yet takes the model's."""
        try:
            data = path.read_bytes()
        except OSError as error:
            raise WorkbenchError(f"{path} cannot be read: {error.strerror}.") from error
        loaded = Loaded.from_bytes(data, path.name)
        self._take_scheme(loaded.model.scheme)
        check_shared(loaded.model, self.session.scheme)
        self.learner.load(loaded, data, path.name)
        self.assistant.propose()

    def learn_also_from(self, source: Path) -> None:
        """Have the model learn from another project as well, once that has been read and its landmarks match."""
        own = self.project.image_set().subset([])

        def read(_: object) -> ImageSet:
            other = open_set(source).annotated()
            own.joined_with(other)  # which refuses a set that cannot be learned from
            return other

        def take(other: ImageSet) -> None:
            self._take_scheme(other.scheme)
            self.learner.learn_also_from(source)
            log.info("The model now learns also from the %d examples of %s.", len(other), name_of(source))

        self.jobs.start(READING_OTHER, read, take)

    def _take_scheme(self, scheme: Scheme) -> None:
        """Give a project that has no landmarks these ones."""
        if self.pass_name:
            raise WorkbenchError(NO_HELP)
        if not len(self.session.scheme):
            schemes.adopt(self.session, scheme)
            self.session.go_to(self.session.key)

    def keep(self, evaluation: Evaluation) -> None:
        """Add an evaluation to those that the project stores."""
        last = max((name.removeprefix(_EVALUATION)[:6] for name in self.evaluations), default="0")
        name = f"{_EVALUATION}{int(last) + 1:06}-{uuid4().hex}"  # in order, and safe from a second window
        self.evaluations[name] = evaluation
        self.evaluations_changed.emit()
        self.project.store(name, evaluation.to_bytes())

    def forget(self, evaluation: Evaluation) -> None:
        """Remove an evaluation from the project."""
        for name in [name for name, each in self.evaluations.items() if each is evaluation]:
            self.project.discard(name)
            del self.evaluations[name]
        self.evaluations_changed.emit()

    def guiding_images(self) -> ImageSet:
        """The examples that may show where the landmarks go. A second pass must not see its images' first points."""
        if not isinstance(self.project, PassProject):
            return self.project.image_set()
        hidden = set(self.project.examples.images())
        whole = self.project.whole
        others = (each for each in whole.examples.singles.values() if each.key.image not in hidden)
        return whole.image_set().subset([*self.project.examples.singles.values(), *others])

    def close(self) -> None:
        """Stop the background work, and close the project."""
        self.jobs.close()
        self.learner.close()
        self.session.remember_place()
        (self.project.whole if isinstance(self.project, PassProject) else self.project).close()
