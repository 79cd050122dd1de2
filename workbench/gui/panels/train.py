"""The Train tab: a recipe, and the working model."""

import json

from qtpy.QtWidgets import QSpinBox

from workbench.annotating.workspace import Workspace
from workbench.data.files import replacing
from workbench.errors import WorkbenchError
from workbench.evaluation.crossvalidation import hold_out
from workbench.gui.canvas import Canvas
from workbench.gui.forms import RecipeEditor
from workbench.gui.panels.panel import NO_MODEL, Panel
from workbench.gui.widgets import (
    JobBar,
    ask_to_open,
    ask_to_save,
    button,
    column,
    heading,
    log,
    menu_button,
    row,
    scrolling,
    text,
)
from workbench.modelling.model import Model
from workbench.modelling.model_file import load_model
from workbench.modelling.recipe import Recipe
from workbench.modelling.training import train

TRAINING = "Training"


class TrainPanel(Panel):
    title = "Train"

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__(workspace, canvas)
        self.hint = text()
        self.summary = text()
        self.editor = RecipeEditor(self.refresh)
        self.held_out = QSpinBox(
            value=20, maximum=90, suffix=" %", toolTip="Images kept back, for the errors that Fit shows"
        )
        self.held_out.setMinimumWidth(100)
        self.start = button("Train", lambda: self.train(self.editor.recipe(), self.held_out.value() / 100))
        self.progress = JobBar(self.jobs, TRAINING)
        recipes = menu_button("Recipe", {"Load…": self._load_recipe, "Save…": self._save_recipe})
        self.setLayout(
            column(
                (scrolling(column(self.editor, self.hint, None)), 1),
                row("Hold out for testing", (self.held_out, 1), (self.start, 2)),
                self.progress,
                heading("Working model"),
                self.summary,
                row(button("Save the model…", self._save), button("Load a model…", self._load), recipes),
            )
        )
        workspace.model_changed.connect(self.touch)
        workspace.assistant.updated.connect(self.touch)

    def refresh(self) -> None:
        fitter = self.editor.recipe().fitter
        model = self.workspace.model
        idle = [kind for kind in ("shape", "texture", "feature", "warp") if kind not in fitter.uses]
        self.hint.setText(
            f"With the fitter {fitter.name}, these change reconstructions but not landmarks: {', '.join(idle)}."
            if idle
            else ""
        )
        if not model:
            return self.summary.setText("None yet. Annotate a few images, then press Train.")
        whole = model.appearance.whole
        origin = "" if self.workspace.models else " It learned by itself from your annotation."
        sizes = f"{len(whole.shape.modes)} shape modes, {len(whole.texture.basis)} texture modes"
        return self.summary.setText(
            " ".join(
                [f"{model.recipe.title()}: {len(model.fingerprints)} images, {sizes}.{origin}", *model.notes]
            )
        )

    def train(self, recipe: Recipe, held_out: float = 0.0) -> None:
        images = self.session.project.image_set()
        used = hold_out(images, held_out)

        def done(model: Model) -> None:
            self.workspace.adopt(model)
            rest = len(images.annotated()) - len(used)
            log.info(
                "Trained on %d images%s. Try it in Fit.",
                len(model.fingerprints),
                f", with {rest} held out" if rest else "",
            )

        self.jobs.start(TRAINING, lambda progress: train(used, recipe, progress, skip_bad=True), done)

    def _save(self) -> None:
        if not (model := self.workspace.model):
            raise WorkbenchError(NO_MODEL)
        if chosen := ask_to_save(
            self, "Save the model", self.session.project.root / "model.aam", {"Model": ".aam"}
        ):
            model.save(chosen[0])
            log.info("Saved %s, which was trained on %d images.", chosen[0].name, len(model.fingerprints))

    def _load(self) -> None:
        if path := ask_to_open(self, "Load a model", self.session.project.root, "Models (*.aam)"):
            self.workspace.adopt(load_model(path))

    def _load_recipe(self) -> None:
        if path := ask_to_open(self, "Load a recipe", self.session.project.root, "Recipes (*.json *.toml)"):
            self.editor.show_recipe(Recipe.preset().updated_from(path))

    def _save_recipe(self) -> None:
        recipe = self.editor.recipe()
        if chosen := ask_to_save(
            self, "Save the recipe", self.session.project.root / "recipe.json", {"Recipe": ".json"}
        ):
            with replacing(chosen[0]) as draft:
                draft.write_text(json.dumps(recipe.to_dict(), indent=1), encoding="utf-8")
