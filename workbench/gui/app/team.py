"""Working with others: the user's name, and taking in a colleague's annotations."""

from pathlib import Path

from qtpy.QtWidgets import QWidget

from workbench.annotating.workspace import Workspace
from workbench.data.image_set import ImageSet
from workbench.data.project import FILE_NAME
from workbench.gui.app import preferences
from workbench.gui.messages import log
from workbench.gui.widgets.controls import Question
from workbench.gui.widgets.questions import ask
from workbench.io.passes import keeping_both
from workbench.io.projects import ImportPlan, mark_imported, plan_import

_BOTH = "Keep both, as two passes"
_KEEP = "Keep mine, and fill the gaps"
_REPLACE = "Replace them"


def ask_for_user_name(window: QWidget, workspace: Workspace | None) -> None:
    """Ask for the name under which the user's work is recorded, here and in later projects."""
    known = preferences.user_name()

    def take(your_name: str = known) -> None:
        """Each example that you place or accept from now on gets this name, as its label 'observer'.

        It goes with the project and its exports. Leave it empty to record nothing.
        """
        name = " ".join(your_name.split())
        preferences.set_user_name(name)
        if workspace:
            workspace.session.observer = name
        log.info(
            "%s", f"Your work is now recorded as {name}'s." if name else "No name is recorded with your work."
        )

    Question(window, "Your name", take).open()


def name_of(path: Path) -> str:
    """What to call a file. Projects mostly have one name, and their folders tell them apart."""
    return f"the project in {path.parent.name}" if path.name == FILE_NAME else path.name


def import_annotations(window: QWidget, workspace: Workspace, path: Path, images: ImageSet) -> None:
    """Take in what was read from `path`, as one step of undo. Where both have points, the user says whose to keep."""
    plan = plan_import(workspace.project, images)
    answer: str | None = _REPLACE
    if plan.replaced:
        question = (
            f"On {len(plan.replaced_in)} of your images, {name_of(path)} would move or remove {plan.replaced} of the "
            "points. Whose shall be kept? Its other work is added in any case."
        )
        answer = ask(window, question, [_BOTH, _KEEP, _REPLACE])
    if answer is None:
        return
    if answer == _BOTH:
        said = _keep_both(workspace, plan, path)
    else:
        change = plan.replacing if answer == _REPLACE else plan.adding
        workspace.session.apply(change)
        count = len(change.examples)
        said = "" if change.empty else f"Imported {count} examples from {name_of(path)}. Undo takes it back."
    mark_imported(workspace.project, images)
    workspace.session.go_to(workspace.session.key)
    log.info("%s", said or f"There is nothing new in {name_of(path)}.")


def _keep_both(workspace: Workspace, plan: ImportPlan, path: Path) -> str:
    """Merge, and return what to say of it."""
    source = path.parent.name if path.name == FILE_NAME else path.stem
    merge = keeping_both(workspace.project, plan, source)
    workspace.session.apply(merge.change)
    if merge.change.empty:
        return ""
    said = f"Added {merge.added} examples from {name_of(path)}."
    if merge.repeated:
        said += f" The {merge.repeated} that you both did are now the pass '{merge.pass_name}'; compare it in Check."
    if merge.copied:
        said += f" {merge.copied} of those share most points with yours, and would flatter the comparison."
    return said
