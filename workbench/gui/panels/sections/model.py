"""The project's model: what is said of it, and loading and saving it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtCore import QTimer
from qtpy.QtGui import QAction
from qtpy.QtWidgets import QWidget

from workbench.annotating.assistant import status
from workbench.annotating.workspace import READING_OTHER, Workspace
from workbench.data.kept_examples import MODEL_SUFFIX
from workbench.gui.messages import attempt, log
from workbench.gui.widgets.controls import JobBar, heading, menu_button, push, sentence, stack
from workbench.gui.widgets.questions import ask_to_open, ask_to_save, confirm
from workbench.model.model import Model

SAVING = "Saving the model"


def choose_model(parent: QWidget, workspace: Workspace) -> None:
    """Ask for a model file, and propose with it."""
    if path := ask_to_open(
        parent, "Load a model", workspace.project.root.parent, f"Models (*{MODEL_SUFFIX})"
    ):
        offer_model(parent, workspace, path)


def offer_model(parent: QWidget, workspace: Workspace, path: Path) -> None:
    """Propose with a saved model. If that replaces one that was loaded before, ask first."""
    learner = workspace.learner
    if not learner.loaded or confirm(parent, f"Replace {learner.choices.loaded_name} with {path.name}?"):
        workspace.load_model(path)
        log.info("Loaded %s.", path.name)


def choose_other_work(parent: QWidget, workspace: Workspace) -> None:
    """Ask for another project, or a model with its pictures, and learn from that as well."""
    title = "Learn also from a project, an annotation file, or a model with its pictures"
    if path := ask_to_open(parent, title, workspace.project.root.parent):
        workspace.learn_also_from(path)


def forget_other_work(parent: QWidget, workspace: Workspace) -> None:
    """Go back to a model of this project alone, if the user agrees."""
    question = "Drop the loaded model and the other projects? Their files are not changed."
    if confirm(parent, question, "Drop them"):
        workspace.learner.forget_other_work()


def save_model(parent: QWidget, workspace: Workspace, with_pictures: bool = False) -> None:
    """Ask for a name, and write the model once it has learned all the finished work."""
    learner = workspace.learner
    if not (learner.trainer.examples.digests() or learner.choices.sources):
        learner.required_model()  # says that there is none, before a name is asked for
    project = workspace.project
    name = project.root.name + MODEL_SUFFIX
    path = ask_to_save(parent, "Save the model", project, name, {"Model": MODEL_SUFFIX})
    if not path:
        return

    def write(model: Model) -> None:
        whole_set = learner.trainer.whole_set()
        pictures = " It holds the annotated pictures." if with_pictures else ""
        said = f"Saved {path.name}, which learned from {model.example_count} images.{pictures}"
        workspace.jobs.start(
            SAVING,
            lambda _: model.save(path, whole_set() if with_pictures else None),
            lambda _: log.info("%s", said),
        )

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
        # The button must wait for a parent, or it would show as a window.
        QTimer.singleShot(0, self.button.native, self.refresh)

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
            "Save the model with its pictures…": partial(save_model, parent, workspace, with_pictures=True),
            "Learn also from another project…": partial(choose_other_work, parent, workspace),
            "Learn from this project alone": partial(forget_other_work, parent, workspace),
        }
        self.button = menu_button("Model", actions)
        self.menu = self.button.native.menu()
        self._alone = self.menu.actions()[-1]
        self.menu.addSeparator()
        self._learning = self.add_switch("Keep learning as I work", learner.learns, learner.set_learning)
        self.renew = RenewButton(workspace)
        self.widget = stack(
            heading("The model", self.button),
            self.which,
            self.quality,
            self.renew.button,
            JobBar(workspace.jobs, SAVING, READING_OTHER),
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
        self._alone.setEnabled(bool(self._learner.loaded or self._learner.choices.sources))
        self._show_quality()

    def _show_quality(self) -> None:
        self.quality.value = status.how_good(self._learner)
