"""The project's model: what is said of it, and loading and saving it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtCore import QTimer
from qtpy.QtGui import QAction
from qtpy.QtWidgets import QWidget

from workbench.annotating.assistant import status
from workbench.annotating.workspace import Workspace
from workbench.gui.messages import attempt, log
from workbench.gui.widgets.controls import JobBar, beside, heading, menu_button, push, sentence, stack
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


class RenewButton:
    """Shows only while a clearly better model could make the waiting proposals again."""

    def __init__(self, workspace: Workspace) -> None:
        self._renewal = workspace.renewal
        self.button = push(
            "", self._renew, "Those that no one has touched. Undo takes it back.", primary=True
        )
        self.button.native.hide()
        workspace.learner.state_changed.connect(self.refresh)
        QTimer.singleShot(
            0, self.button.native, self.refresh
        )  # once it has a parent, or it would be a window

    def _renew(self) -> None:
        self._renewal.renew()
        self.button.native.hide()

    def refresh(self) -> None:
        """Show the button if there is anything to renew."""
        count = len(self._renewal.offered())
        self.button.text = f"The model is better now: renew {count:,}"
        self.button.native.setVisible(count > 0)


class ModelSection:
    """Says which model proposes and how good it is, with a menu of what can be done with it."""

    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        self._learner = learner = workspace.learner
        self.which = sentence()
        self.quality = sentence()
        actions = {
            "Load a model…": partial(choose_model, parent, workspace),
            "Save the model…": partial(save_model, parent, workspace),
        }
        self.button = menu_button("Model", actions)
        self.menu = self.button.native.menu()
        self.menu.addSeparator()
        self._learning = self.add_switch("Keep learning as I work", learner.learns, learner.set_learning)
        self.renew = RenewButton(workspace)
        self.widget = stack(
            beside(heading("The model"), self.button, stretch=(1,)),
            self.which,
            self.quality,
            self.renew.button,
            JobBar(workspace.jobs, SAVING),
        )
        learner.state_changed.connect(self.refresh)
        workspace.assistant.updated.connect(self._show_quality)  # a first proposal gives the objects' size
        self.refresh()

    def add_switch(self, title: str, value: bool, action: Callable[[bool], object]) -> QAction:
        """Add an entry with a tick to the menu."""
        entry = self.menu.addAction(title)
        entry.setCheckable(True)
        entry.setChecked(value)
        entry.triggered.connect(lambda: attempt(action, entry.isChecked()))
        return entry

    def refresh(self) -> None:
        """Say how the model now stands."""
        self.which.value = status.which_model(self._learner)
        self._learning.setChecked(self._learner.learns)
        self._show_quality()

    def _show_quality(self) -> None:
        self.quality.value = status.how_good(self._learner)
