"""All that is open in one window: the session, its tools, and the models at hand."""

import io
import logging
from uuid import uuid4

from psygnal import Signal

from workbench.annotating.assistant import Assistant
from workbench.annotating.jobs import Jobs
from workbench.annotating.session import Session
from workbench.annotating.tools import Tools
from workbench.data.project import Project
from workbench.errors import WorkbenchError
from workbench.evaluation.results import Evaluation
from workbench.modelling.model import Model
from workbench.modelling.model_file import read_model, write_model

_MODEL = "model"
_PROPOSES = "model proposes"
_EVALUATION = "evaluation/"
_KEPT_MODELS = 5

log = logging.getLogger("workbench")


class Workspace:
    """The working model and the evaluations are kept in the project."""

    model_changed = Signal()
    evaluations_changed = Signal()

    def __init__(self, project: Project) -> None:
        self.project = project
        self.jobs = Jobs()
        self.session = Session(project)
        self.assistant = Assistant(self.session, self.jobs)
        self.tools = Tools(self.assistant)
        self.models: list[Model] = []  # trained or loaded by the user, the working one first
        self.evaluations: dict[str, Evaluation] = {}
        for name in [*project.stored(_EVALUATION), _MODEL]:
            try:
                if (data := project.fetch(name)) and name == _MODEL:
                    self.models.append(read_model(io.BytesIO(data), "The project's model"))
                elif data:
                    self.evaluations[name] = Evaluation.from_bytes(data)
            except WorkbenchError as error:  # the annotations matter more, and must still open
                log.error("%s", error)
        if self.models and project.fetch(_PROPOSES):
            self.assistant.use(self.models[0])

    @property
    def model(self) -> Model | None:
        """The working model; without one, the one that learns from the annotation."""
        return self.models[0] if self.models else self.assistant.learned

    def adopt(self, model: Model) -> None:
        """Make a model the working one."""
        self.models = [model, *self.models][:_KEPT_MODELS]
        if self.assistant.own:
            self.assistant.use(model)
        self.model_changed.emit()
        write_model(model, file := io.BytesIO())
        self.project.store(_MODEL, file.getvalue())

    def propose_with_own(self, own: bool) -> None:
        """Let the working model take the place of the one that learns, or give it back."""
        self.assistant.use(self.models[0] if own and self.models else None)
        self.project.store(_PROPOSES, b"1" * bool(self.assistant.own))

    def keep(self, evaluation: Evaluation) -> None:
        last = max((name.removeprefix(_EVALUATION)[:6] for name in self.evaluations), default="0")
        name = f"{_EVALUATION}{int(last) + 1:06}-{uuid4().hex}"  # in order, and safe from a second window
        self.evaluations[name] = evaluation
        self.evaluations_changed.emit()
        self.project.store(name, evaluation.to_bytes())

    def forget(self, evaluation: Evaluation) -> None:
        for name in [name for name, each in self.evaluations.items() if each is evaluation]:
            self.project.discard(name)
            del self.evaluations[name]
        self.evaluations_changed.emit()

    def close(self) -> None:
        self.jobs.close()
        self.project.close()
