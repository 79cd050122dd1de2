"""The Train tab: the recipe by which the project's model learns."""

import json

from magicgui.widgets import SpinBox

from workbench.annotating.workspace import Workspace
from workbench.data.files import replacing
from workbench.gui.canvas.canvas import Canvas
from workbench.gui.messages import log
from workbench.gui.panels.panel import Panel
from workbench.gui.panels.sections.model import ModelSection
from workbench.gui.widgets.controls import JobBar, beside, fill, menu_button, push, scrolled, sentence, stack
from workbench.gui.widgets.forms import RecipeEditor
from workbench.gui.widgets.questions import ask_to_open, ask_to_save
from workbench.model.model import Model
from workbench.model.recipe import Recipe

TRAINING = "Training"
_ABOUT = (
    "The model learns by itself, so this tab is only for trying another method. "
    "After Train, it proposes and goes on learning by the recipe that you chose."
)


def _describe(model: Model) -> str:
    """The size of its appearance model, if its fitter has one to use, and its notes."""
    if not (model.recipe.fitter.uses and model.has_appearance):
        return " ".join(model.notes)
    whole = model.appearance.whole
    modes = f"The model has {len(whole.shape.modes)} shape and {len(whole.texture.basis)} texture modes."
    return " ".join([modes, *model.notes])


class TrainPanel(Panel):
    """Edits a recipe, and trains the project's model by it."""

    title = "Train"

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__(workspace, canvas)
        self.hint = sentence()
        self.summary = sentence()
        self.model = ModelSection(self, workspace)
        self.editor = RecipeEditor(self.refresh, explained=True)
        self.held_out = SpinBox(
            max=90,
            value=round(100 * workspace.learner.trainer.held_out),
            label="Hold out (%)",
            tooltip="Images kept out of the model, for the errors that Fit shows",
        )
        start = push(
            "Train", lambda: self.train(self.editor.recipe(), self.held_out.value / 100), primary=True
        )
        recipes = menu_button("Recipe", {"Load…": self._load_recipe, "Save…": self._save_recipe})
        content = stack(
            scrolled(sentence(_ABOUT), self.editor, self.hint),
            beside(stack(self.held_out, labels=True), recipes, start, stretch=(1, 0, 1)),
            JobBar(self.jobs, TRAINING),
            self.summary,
            self.model.widget,
            stretch=(1,),
        )
        fill(self, content)
        workspace.model_changed.connect(self.touch)
        self.editor.show_recipe(workspace.learner.recipe)

    def refresh(self) -> None:
        """Say what the recipe's choices will not change, and what training had to say."""
        recipe = self.editor.recipe()
        unused = ", ".join(recipe.unused_kinds())
        hint = (
            f"With the fitter {recipe.fitter.name}, these change reconstructions but not landmarks: {unused}."
        )
        self.hint.value = hint if unused else ""
        model = self.workspace.model
        self.summary.value = _describe(model) if model else ""

    def train_recipe(self, recipe: Recipe) -> None:
        """Show a recipe, and train it on every annotated image."""
        self.editor.show_recipe(recipe)
        self.train(recipe)

    def train(self, recipe: Recipe, held_out: float = 0.0) -> None:
        """Train the project's model in the background, without the share `held_out` of the images."""
        learner = self.workspace.learner
        count = len(learner.trainer.examples.digests())

        def done(model: Model) -> None:
            rest = f", with {count - model.example_count} held out" if held_out else ""
            log.info("Trained on %d images%s. Try it in Fit.", model.example_count, rest)

        learner.train_with(TRAINING, recipe, held_out, done)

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
