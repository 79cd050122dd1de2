"""All that is open in one window: the session, its tools, and the models at hand."""

import hashlib
import io
import json
import logging
from collections.abc import Mapping
from uuid import uuid4

from psygnal import Signal

from workbench.annotating.assistant.assistant import Assistant
from workbench.annotating.jobs import Jobs
from workbench.annotating.passes import NoAssistant
from workbench.annotating.session import Session
from workbench.annotating.tools.tools import Tools
from workbench.annotating.video.timeline import Timeline
from workbench.annotating.video.tracking import Tracking
from workbench.data.example import Key
from workbench.data.image_set import ImageSet
from workbench.data.passes import PassProject
from workbench.data.project import Project
from workbench.errors import WorkbenchError
from workbench.evaluation.results import Evaluation
from workbench.model.file.loading import read_model, write_model
from workbench.model.model import Model
from workbench.model.training.crops import AnnotationDigest, annotation_digest

_MODEL = "model"
_MODEL_EXAMPLES = "model examples"  # a digest of each example that the working model was trained on
_PROPOSES = "model proposes"
_EVALUATION = "evaluation/"
_KEPT_MODELS = 5  # for Fit to show side by side; each can be tens of megabytes

log = logging.getLogger("workbench")


class Workspace:
    """The working model and the evaluations are kept in the project."""

    model_changed = Signal()
    evaluations_changed = Signal()

    def __init__(self, project: Project) -> None:
        self.project = project
        self.jobs = Jobs()
        self.session = Session(project)
        self.pass_name = project.name if isinstance(project, PassProject) else ""  # empty for the first pass
        self.assistant = (NoAssistant if self.pass_name else Assistant)(self.session, self.jobs)
        self.tracking = Tracking(self.assistant)
        self.timeline = Timeline(self.session, self.jobs)
        self.tools = Tools(self.assistant, self.tracking)
        self.models: list[Model] = []  # trained or loaded by the user, the working one first
        self._trained_from = {
            Key(*key): each for key, each in json.loads(project.fetch(_MODEL_EXAMPLES) or "[]")
        }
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

    def model_is_outdated(self) -> bool:
        """Whether `model` learned from points of this project that have since been changed or removed."""
        learned = self._trained_from if self.models else _hashed(self.assistant.learned_from)
        examples = self.project.examples
        return learned != _hashed(
            {key: annotation_digest(examples[key]) for key in learned if key in examples}
        )

    def adopt(self, model: Model, trained_on: ImageSet | None = None) -> None:
        """Make a model the working one. `trained_on` is its examples, if they were this project's."""
        self._trained_from = _hashed({each.key: annotation_digest(each) for each in trained_on or ()})
        self.models = [model, *self.models][:_KEPT_MODELS]
        if self.assistant.own:
            self.assistant.use(model)
        self.model_changed.emit()
        file = io.BytesIO()
        write_model(model, file)
        self.project.store(_MODEL, file.getvalue())
        self.project.store(_MODEL_EXAMPLES, json.dumps(list(self._trained_from.items())).encode())

    def propose_with_own(self, own: bool) -> None:
        """Let the working model take the place of the one that learns, or give it back."""
        self.assistant.use(self.models[0] if own and self.models else None)
        self.project.store(_PROPOSES, b"1" if self.assistant.own else b"")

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
        """The examples that may show where the landmarks go. In a second pass, first passes of its images may not."""
        if not isinstance(self.project, PassProject):
            return self.project.image_set()
        hidden = {key.image for key in self.project.examples}
        whole = self.project.whole.image_set()
        return whole.subset(
            [*self.project.examples.values(), *(each for each in whole if each.key.image not in hidden)]
        )

    def close(self) -> None:
        """Stop the background work, and close the project."""
        self.jobs.close()
        self.session.remember_place()
        (self.project.whole if isinstance(self.project, PassProject) else self.project).close()


def _hashed(digests: Mapping[Key, AnnotationDigest]) -> dict[Key, str]:
    """Digests as short text, which can be stored."""
    return {
        key: hashlib.blake2b(points + accepted + bytes([bool(mirrored)]), digest_size=8).hexdigest()
        for key, (points, accepted, mirrored) in digests.items()
    }
