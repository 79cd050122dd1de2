"""Starting a second pass, and comparing one with the first."""

from functools import partial
from typing import Annotated, Literal

from psygnal import Signal

from workbench.annotating.passes import MODEL_PASS, at_random, held_out_proposals
from workbench.annotating.workspace import Workspace
from workbench.data.example import Example
from workbench.data.passes import pass_names, with_blank_pass, with_pass, without_pass
from workbench.errors import WorkbenchError
from workbench.gui.messages import log
from workbench.gui.widgets.controls import (
    JobBar,
    Question,
    beside,
    drop_down,
    labelled,
    push,
    sentence,
    stack,
)
from workbench.gui.widgets.questions import confirm

HOLDING_OUT = "Fitting held-out images"


class PassesSection:
    """The project's further passes. Each signal carries a pass's name."""

    wants_pass = Signal(str)
    wants_comparison = Signal(str)

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.session = workspace.session
        self.passes = drop_down(lambda: pass_names(self.session.project.examples.singles.values()))
        self._existing = beside(
            labelled("Pass", self.passes),
            push("Annotate it", lambda: self.wants_pass.emit(self.passes.value)),
            push("Compare", lambda: self.wants_comparison.emit(self.passes.value)),
            push("Remove", self._remove),
        )
        self.widget = stack(
            sentence(
                "You, or another observer, annotate some images again, without seeing any earlier point."
            ),
            beside(
                push("New pass…", self._new),
                push(
                    "Compare me with the model",
                    self._hold_out,
                    "Trains five models, and fits each image that you placed with one that has not seen it",
                ),
            ),
            self._existing,
            JobBar(workspace.jobs, HOLDING_OUT),
        )

    def refresh(self) -> None:
        """List the passes that there are now."""
        self.passes.reset_choices()
        self._existing.visible = bool(self.passes.choices)

    def _new(self) -> None:
        def begin(
            name: str = "second pass",
            images: Literal[
                "finished ones, at random", "those selected in the list"
            ] = "finished ones, at random",
            count: Annotated[int, {"min": 1, "max": 100_000, "label": "how many at random"}] = 20,
        ) -> None:
            """Both passes are kept. You can leave this one, and go on with it later."""
            whole = self.session.project.image_set()
            keys = at_random(whole.examples, count) if "random" in images else self.session.selected_keys
            self.session.become("Begin a pass", with_blank_pass(whole, name, keys))
            self.wants_pass.emit(name.strip())

        Question(self.widget.native, "New pass", begin).open()

    def _remove(self) -> None:
        name = self.passes.value
        if confirm(self.widget.native, f"Remove the pass '{name}', with its points?", "Remove"):
            self.session.become("Remove a pass", without_pass(self.session.project.image_set(), name))

    def _hold_out(self) -> None:
        images = self.session.project.image_set()

        def keep(proposals: list[Example]) -> None:
            now = self.session.project.image_set()
            if now.scheme.names != images.scheme.names:
                raise WorkbenchError(
                    "The landmarks changed while the images were being fitted; compare again."
                )
            self.session.become(
                "Keep the model's pass", with_pass(without_pass(now, MODEL_PASS), MODEL_PASS, proposals)
            )
            if self.widget.visible:
                self.wants_comparison.emit(MODEL_PASS)
            else:
                log.info("The model's pass is ready to compare, in Check.")

        work = partial(held_out_proposals, images, self._workspace.learner.recipe)
        self._workspace.jobs.start(HOLDING_OUT, work, keep)
