"""What the window says of the project's model."""

import numpy as np

from workbench.annotating.assistant.learner import Learner
from workbench.annotating.assistant.other_work import name_of
from workbench.annotating.assistant.trainer import FETCHING, LEARNING
from workbench.annotating.naming import setting_in_words
from workbench.annotating.tools.objects import has_shape
from workbench.data.example import State
from workbench.geometry.pose import object_size
from workbench.morphometrics.units import PIXELS, Lengths

ENOUGH_TO_BEGIN = 5  # finished images, from which the default model proposes well
_SIZED = 50  # examples from which the objects' usual size is taken
_EARLIER = 0.75  # of a model's images: its error is compared with that of a model of at most so many
_STILL_FALLING = 0.93  # of that earlier error. A smaller fall is lost in the noise of a few held-out images.
_FEW = 10  # images. With fewer, an error that has not fallen says little about what more would do.


def _images(learner: Learner, count: int) -> str:
    """A count of examples. They are called images only where each is one."""
    session = learner.session
    noun = "example" if session.frames or session.key.object else "image"
    return f"{count:,} {noun if count == 1 else noun + 's'}"


def which_model(learner: Learner) -> str:
    """Which model proposes, from how many images, and whether it is up to date."""
    model = learner.model
    trainer = learner.trainer
    is_busy = bool(learner.jobs.running.keys() & {LEARNING, FETCHING})
    if not model:
        if is_busy:
            return "No model yet. It is learning from the finished images…"
        if trainer.failure:
            return f"No model yet. {trainer.failure}"
        if not learner.learns:
            return "No model, and learning is off."
        return "No model yet. It learns from the first image that you finish."
    count = _images(learner, model.example_count)
    if model is learner.loaded:
        state = "until this project's own does better" if learner.learns else "and learning is off"
        return f"Proposing with {learner.choices.loaded_name}, from {count}, {state}."
    name = "a quick, simpler model" if trainer.is_stand_in else "this project's model"
    if learner.choices.recipe:
        name += f" ({setting_in_words(learner.recipe.title())})"
    held_out = f", with {trainer.held_out:.0%} held out" if trainer.held_out else ""
    work = trainer.other_work
    others = [name_of(each) for each in (*work.sources, work.kept) if each]
    origin = f" of this project and {', '.join(others)}" if others else ""
    return f"Proposing with {name}, from {count}{origin}{held_out}. {_state(learner, is_busy)}"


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


def how_good(learner: Learner) -> str:
    """The model's error in the user's units, and whether more images are still helping."""
    standing = learner.standing
    choices = learner.choices
    if not standing:
        return ""
    if not standing.error:
        return (
            "Its error will be known once it has a few more images." if learner.model is learner.own else ""
        )
    error = _length(learner, standing.error)
    if learner.model is learner.loaded:
        if choices.loaded_error:
            return f"On {_images(learner, choices.loaded_tried)} of yours, its points are {error} off on average."
        return f"On images like those that it learned from, its points are about {error} off."
    said = f"On images that it has not seen, its points are about {error} off"
    earlier = [count for count in choices.errors if count <= _EARLIER * standing.images]
    if earlier and standing.error < _STILL_FALLING * choices.errors[max(earlier)]:
        before = _length(learner, choices.errors[max(earlier)])
        return f"{said}, down from {before} with {max(earlier)}. More images still help."
    if earlier and standing.images >= _FEW:
        return f"{said}, much as with {max(earlier)}. More images now help little."
    return f"{said}. It is too soon to tell if more images help."


def _length(learner: Learner, share: float) -> str:
    """A share of the objects' usual size, in the project's unit."""
    session = learner.session
    keys = list(learner.trainer.examples.digests())[:_SIZED] or [session.key]
    examples = [each for key in keys if has_shape(each := session.project.examples[key])]
    if not examples:
        return f"{share:.1%} of the object's size"
    lengths = Lengths.of(examples)
    sizes = [object_size(each.points * (each.aspect, 1)) for each in examples]
    length = share * float(np.nanmedian(sizes * lengths.factors))
    figure = np.format_float_positional(length, precision=2, fractional=False, trim="-")
    return f"{figure} {'px' if lengths.unit == PIXELS else lengths.unit}"


def next_step(learner: Learner, defining: bool = False) -> str:
    """What to do next with a set of pictures as a whole. While `defining` landmarks, no image counts as finished."""
    session = learner.session
    finished = len(learner.trainer.examples.digests())
    following = session.next_unfinished()
    if not (following or defining) and session.saved.finished:
        return "Every image is done. Look for mistakes in Check, then export or analyse."
    if finished < ENOUGH_TO_BEGIN and not (learner.loaded or learner.choices.sources):
        so_far = f" You have finished {finished}." if finished and not defining else ""
        return f"Finish about five images, and the model does the rest.{so_far}"
    if (
        learner.choices.proposed_by
        and following
        and session.project.examples[following].count(State.PROPOSED)
    ):
        return "Proposals are waiting. Review shows many at once, the most doubtful first."
    return "Once the proposals need few corrections, press Propose for all."
