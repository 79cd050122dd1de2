"""The project's model: what is said of it, and loading and saving it."""

from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QWidget

from workbench.annotating.assistant import status
from workbench.annotating.workspace import Workspace
from workbench.gui.messages import attempt, log
from workbench.gui.widgets.controls import JobBar, beside, menu_button, sentence, stack
from workbench.gui.widgets.questions import ask_to_open, ask_to_save, confirm
from workbench.model.file.loading import load_model
from workbench.model.model import Model

SAVING = "Saving the model"
MODEL_SUFFIX = ".aam"


def choose_model(parent: QWidget, workspace: Workspace) -> None:
    """Ask for a model file, and propose with it."""
    if path := ask_to_open(
        parent, "Load a model", workspace.project.root.parent, f"Models (*{MODEL_SUFFIX})"
    ):
        offer_model(parent, workspace, path)


def offer_model(parent: QWidget, workspace: Workspace, path: Path) -> None:
    """Propose with a saved model. If that replaces one that was loaded before, ask first."""
    model = load_model(path)
    learner = workspace.learner
    if not learner.loaded or confirm(parent, f"Replace {learner.choices.loaded_name} with {path.name}?"):
        workspace.load_model(model, path.name)
        log.info("Loaded %s.", path.name)


def save_model(parent: QWidget, workspace: Workspace) -> None:
    """Ask for a name, and write the model once it has learned all the finished work."""
    learner = workspace.learner
    if not learner.trainer.examples.digests():
        learner.required_model()  # says that there is none, before a name is asked for
    path = ask_to_save(parent, "Save the model", workspace.project, "model.aam", {"Model": MODEL_SUFFIX})
    if not path:
        return

    def write(model: Model) -> None:
        said = f"Saved {path.name}, which learned from {model.example_count} images."
        workspace.jobs.start(SAVING, lambda _: model.save(path), lambda _: log.info("%s", said))

    learner.once_ready(SAVING, write, thoroughly=True)


class ModelSection:
    """Says which model proposes, with a menu of what can be done with it."""

    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        self._learner = learner = workspace.learner
        self.which = sentence()
        actions = {
            "Load a model…": partial(choose_model, parent, workspace),
            "Save the model…": partial(save_model, parent, workspace),
        }
        self.button = menu_button("Model", actions)
        menu = self.button.native.menu()
        menu.addSeparator()
        self._learning = menu.addAction("Keep learning as I work")
        self._learning.setCheckable(True)
        self._learning.triggered.connect(partial(attempt, learner.set_learning))
        self.widget = stack(beside(self.which, self.button, stretch=(1,)), JobBar(workspace.jobs, SAVING))
        learner.state_changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        """Say how the model now stands."""
        self.which.value = status.which_model(self._learner)
        self._learning.setChecked(self._learner.learns)
