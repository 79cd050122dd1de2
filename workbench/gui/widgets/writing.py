"""Writing a file in the background, and asking before it replaces one."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from qtpy.QtWidgets import QWidget

from workbench.annotating.workspace import Workspace
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.gui.messages import log
from workbench.gui.widgets.questions import confirm
from workbench.io.outputs import OverwriteError
from workbench.parallel import Progress

Result = TypeVar("Result")
Write = Callable[[ImageSet, Path, bool, Progress], Result]


def write_in_background(
    window: QWidget,
    workspace: Workspace,
    path: Path,
    write: Write[Result],
    done: Callable[[Result], object],
    job: str = "",
) -> None:
    """Run `write(images, path, overwrite, progress)` as a job, and again if the user agrees to replace what is there."""
    images = workspace.project.image_set()

    def start(overwrite: bool) -> None:
        log.info("Writing…")
        # Named for what it writes, so that one export does not cancel another.
        workspace.jobs.start(job or f"Writing {path}", partial(write, images, path, overwrite), done, failed)

    def failed(error: WorkbenchError) -> None:
        if type(error) is not OverwriteError:  # a source of the project is never replaced
            log.error("%s", getattr(error, "reason", error))
        elif confirm(window, f"{error.reason} Replace it?"):
            start(overwrite=True)
        else:
            log.info("Nothing was written.")

    start(overwrite=False)
