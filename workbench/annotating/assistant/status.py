"""What the window says of the project's model."""

from workbench.annotating.assistant.learner import Learner
from workbench.annotating.assistant.trainer import FETCHING, LEARNING


def _images(count: int) -> str:
    return f"{count:,} {'image' if count == 1 else 'images'}"


def which_model(learner: Learner) -> str:
    """Which model proposes, from how many images, and whether it is up to date."""
    model = learner.model
    trainer = learner.trainer
    is_busy = bool(learner.jobs.running.keys() & {LEARNING, FETCHING})
    if not model:
        if is_busy:
            return f"No model yet. It is learning from {_images(trainer.unlearned_count)}…"
        if trainer.failure:
            return f"No model yet. {trainer.failure}"
        if not learner.learns:
            return "No model, and learning is off."
        return "No model yet. It learns from the first image that you finish."
    count = _images(model.example_count)
    if model is learner.loaded:
        state = "until this project's own does better" if learner.learns else "and learning is off"
        return f"Proposing with {learner.choices.loaded_name}, from {count}, {state}."
    name = "a quick model without the network" if trainer.is_stand_in else "this project's model"
    if learner.choices.recipe:
        name += f" ({learner.recipe.title()})"
    held_out = f", with {trainer.held_out:.0%} held out" if trainer.held_out else ""
    return f"Proposing with {name}, from {count}{held_out}. {_state(learner, is_busy)}"


def _state(learner: Learner, is_busy: bool) -> str:
    unlearned = learner.trainer.unlearned_count
    if not learner.learns:
        return "Learning is off."
    if learner.trainer.failure:
        return "It could not learn your latest work."
    if LEARNING in learner.jobs.running and unlearned:
        return f"It is learning {unlearned:,} more…"
    if is_busy and (learner.trainer.is_stand_in or LEARNING in learner.jobs.running):
        return "A better one is on its way…"
    return f"It has {unlearned:,} more to learn." if unlearned else "It is up to date."
