"""What a project keeps of its model, so that it reopens ready to propose."""

import io
import json
import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ValidationError

from workbench.annotating.assistant.examples import Digests
from workbench.data.example import Key
from workbench.data.image_set import ImageSet
from workbench.data.kept_examples import read_examples
from workbench.data.project import Project
from workbench.errors import WorkbenchError
from workbench.model.file.loading import read_model, write_model
from workbench.model.model import Model

# The names of the project's blobs.
_LOADED = "model"  # a model file that the user gave
_LEARNED = "learned model"  # a line of JSON that says what it learned from, and then a model file
_CHOICES = "model choices"
_DOES_NOT_LEARN = "model proposes"  # empty while the project's model learns

log = logging.getLogger("workbench")


@dataclass(frozen=True)
class Learned:
    """A model that was trained on this project, and what it was trained from."""

    model: Model
    digests: Digests  # of all the examples that there were to learn from
    method: str  # a digest of the scheme and the choices under which it was trained
    names: tuple[str, ...]  # of the project's landmarks at the time
    is_sampled: bool = False  # whether it learned from only a sample of a large set

    def to_bytes(self) -> bytes:
        """As the project stores it. This may have to learn the appearance model, so it can take seconds."""
        about = {
            "digests": list(self.digests.items()),
            "method": self.method,
            "names": self.names,
            "is_sampled": self.is_sampled,
        }
        return json.dumps(about).encode() + b"\n" + model_bytes(self.model)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Learned":
        """The inverse of `to_bytes`."""
        line, _, file = data.partition(b"\n")
        about = json.loads(line)
        return cls(
            read_model(io.BytesIO(file), "The project's model"),
            {Key(*key): digest for key, digest in about["digests"]},
            about["method"],
            tuple(about["names"]),
            about["is_sampled"],
        )


@dataclass(frozen=True)
class Loaded:
    """A model that the user gave."""

    model: Model
    examples: ImageSet | None  # if it was saved with its pictures

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> Self:
        """From a model's file, which messages call `name`."""
        return cls(read_model(io.BytesIO(data), name), read_examples(io.BytesIO(data), name))


class Standing(NamedTuple):
    """How good a model is."""

    images: int  # that it learned from
    error: float | None  # on images that it has not seen, as a share of the object's size


class ModelChoices(BaseModel):
    """What the user has chosen about the project's model, and what has been found out about it."""

    recipe: dict[str, dict[str, Any]] = {}  # empty for the default preset, whatever that becomes
    held_out: float = 0.0  # the share of the images that is kept out of training
    sources: tuple[str, ...] = ()  # that it also learns from, by their paths from the project's images
    loaded_name: str = "the model that this project kept"
    prefers_loaded: bool = True  # until the project's own model does better
    # On the images that were finished here, as a share of the object's size.
    loaded_error: float | None = None
    loaded_tried: int = 0  # on how many of those
    errors: dict[int, float] = {}  # of the project's own models, by how many images each learned from
    proposed_by: Standing | None = None  # the model that last proposed for many images


def model_bytes(model: Model) -> bytes:
    """A model's file."""
    file = io.BytesIO()
    write_model(model, file)
    return file.getvalue()


class ModelStore:
    """Reads and writes a project's models. Damage never keeps the annotations from opening."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def loaded(self, name: str) -> Loaded | None:
        """The model that the user gave, if any."""
        data = self._project.fetch(_LOADED)
        try:
            return Loaded.from_bytes(data, name) if data else None
        except WorkbenchError as error:
            log.error("%s", error)
            return None

    def keep_loaded(self, data: bytes | None) -> None:
        """Keep a copy of the file that the user gave, or with None forget it."""
        if data:
            self._project.store(_LOADED, data)
        else:
            self._project.discard(_LOADED)

    def learned(self) -> Learned | None:
        """The model that the project last learned. One that cannot be read is simply learned again."""
        with suppress(WorkbenchError, ValueError, LookupError, TypeError):
            learned = Learned.from_bytes(self._project.fetch(_LEARNED) or b"")
            if learned.names == self._project.scheme.names:
                return learned
        return None

    def keep_learned(self, data: bytes) -> None:
        """Keep `Learned.to_bytes`, if the file can be written. Nobody asked for it, so an older format stays."""
        with suppress(WorkbenchError):
            self._project.store(_LEARNED, data, migrate=False)

    def choices(self) -> ModelChoices:
        """The stored choices, or else the defaults."""
        try:
            return ModelChoices.model_validate_json(self._project.fetch(_CHOICES) or b"{}")
        except ValidationError:
            return ModelChoices()

    def keep_choices(self, choices: ModelChoices) -> None:
        """Keep the choices, if the file can be written."""
        with suppress(WorkbenchError):
            self._project.store(_CHOICES, choices.model_dump_json().encode(), migrate=False)

    def learns(self) -> bool:
        """Whether the model learns from the user's work."""
        return not self._project.fetch(_DOES_NOT_LEARN)

    def keep_learns(self, learns: bool) -> None:
        """Keep that choice."""
        self._project.store(_DOES_NOT_LEARN, b"" if learns else b"1")
