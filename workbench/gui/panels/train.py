"""The Train tab: a recipe, and the working model."""

import json

from magicgui.widgets import SpinBox

from workbench.annotating.workspace import Workspace
from workbench.data.files import replacing
from workbench.errors import WorkbenchError
from workbench.evaluation.crossvalidation import hold_out
from workbench.gui.canvas.canvas import Canvas
from workbench.gui.messages import log
from workbench.gui.panels.panel import NO_MODEL, Panel
from workbench.gui.widgets.controls import JobBar, beside, fill, menu_button, push, scrolled, sentence, stack
from workbench.gui.widgets.forms import RecipeEditor
from workbench.gui.widgets.questions import ask_to_open, ask_to_save
from workbench.model.file.loading import load_model
from workbench.model.model import Model
from workbench.model.recipe import Recipe
from workbench.model.training.train import train
from workbench.parallel import Progress

TRAINING = "Training"
SAVING = "Saving the model"
_ABOUT = (
    "Proposals need no training here. Train a model to save it, to run it on other folders, "
    "or to try another method. The default recipe needs no choices."
)


class TrainPanel(Panel):
    """Edits a recipe, and trains, saves and loads the working model."""

    title = "Train"

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__(workspace, canvas)
        self.hint = sentence()
        self.summary = sentence()
        self.editor = RecipeEditor(self.refresh, explained=True)
        self.held_out = SpinBox(
            max=90,
            label="Hold out (%)",
            tooltip="Images kept out of the model, for the errors that Fit shows",
        )
        start = push("Train", lambda: self.train(self.editor.recipe(), self.held_out.value / 100))
        recipes = menu_button("Recipe", {"Load…": self._load_recipe, "Save…": self._save_recipe})
        content = stack(
            scrolled(sentence(_ABOUT), self.editor, self.hint),
            beside(stack(self.held_out, labels=True), start, stretch=(1, 1)),
            JobBar(self.jobs, TRAINING, SAVING),
            sentence("Working model", bold=True),
            self.summary,
            beside(push("Save the model…", self._save), push("Load a model…", self._load), recipes),
            stretch=(1,),
        )
        fill(self, content)
        workspace.model_changed.connect(self.touch)
        workspace.assistant.updated.connect(self.touch)

    def refresh(self) -> None:
        """Say what the recipe's choices will not change, and what the working model is."""
        recipe = self.editor.recipe()
        unused = ", ".join(recipe.unused_kinds())
        hint = (
            f"With the fitter {recipe.fitter.name}, these change reconstructions but not landmarks: {unused}."
        )
        self.hint.value = hint if unused else ""
        model = self.workspace.model
        self.summary.value = (
            self._describe(model) if model else "None yet. Annotate a few images, then press Train."
        )

    def _describe(self, model: Model) -> str:
        sentences = [f"{model.recipe.title()}: {model.example_count} images."]
        if not self.workspace.models:
            # To count this one's modes would build its appearance model.
            sentences.append("It learned by itself from your annotation.")
        else:
            if model.has_appearance:
                whole = model.appearance.whole
                sentences.append(
                    f"It has {len(whole.shape.modes)} shape and {len(whole.texture.basis)} texture modes."
                )
            if self.workspace.model_is_outdated():
                sentences.append("Some of the points that it learned from have changed since.")
        return " ".join([*sentences, *model.notes])

    def train_recipe(self, recipe: Recipe) -> None:
        """Show a recipe, and train it on every annotated image."""
        self.editor.show_recipe(recipe)
        self.train(recipe)

    def train(self, recipe: Recipe, held_out: float = 0.0) -> None:
        """Train the working model in the background, without the share `held_out` of the images."""
        images = self.session.project.image_set()
        used = hold_out(images, held_out)

        def done(model: Model) -> None:
            self.workspace.adopt(model, used)
            rest = len(images.annotated()) - len(used)
            log.info(
                "Trained on %d images%s. Try it in Fit.",
                model.example_count,
                f", with {rest} held out" if rest else "",
            )

        def work(progress: Progress) -> Model:
            model = train(used, recipe, progress, skip_bad=True)
            if model.has_appearance:
                _ = model.appearance  # built here, or storing the model would build it on the main thread
            return model

        self.jobs.start(TRAINING, work, done)

    def _save(self) -> None:
        if not (model := self.workspace.model):
            raise WorkbenchError(NO_MODEL)
        if path := ask_to_save(self, "Save the model", self.session.project, "model.aam", {"Model": ".aam"}):
            self.jobs.start(
                SAVING,
                lambda _: model.save(path),
                lambda _: log.info(
                    "Saved %s, which was trained on %d images.", path.name, model.example_count
                ),
            )

    def _load(self) -> None:
        if path := ask_to_open(self, "Load a model", self.session.project.root, "Models (*.aam)"):
            self.workspace.adopt(load_model(path))

    def _load_recipe(self) -> None:
        if path := ask_to_open(self, "Load a recipe", self.session.project.root, "Recipes (*.json *.toml)"):
            self.editor.show_recipe(Recipe.preset().updated_from(path))

    def _save_recipe(self) -> None:
        recipe = self.editor.recipe()
        if path := ask_to_save(
            self, "Save the recipe", self.session.project, "recipe.json", {"Recipe": ".json"}
        ):
            with replacing(path) as draft:
                draft.write_text(json.dumps(recipe.to_dict(), indent=1), encoding="utf-8")
