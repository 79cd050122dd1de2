"""Which hand a model expects, and how much better a mirror image must fit before it is believed."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from workbench.contracts.search import Hands
from workbench.contracts.training import TrainingSet
from workbench.data.image_set import ImageSet
from workbench.geometry.pose import object_size
from workbench.model.hands import MOST_MATCHED
from workbench.model.model import Model
from workbench.parallel import map_on_cores

# The share of the examples that the rarer hand needs, to be as likely as the other: for most objects, and for a
# symmetric one, whose hand no picture can tell.
_BOTH_HANDS = 0.1
_EVEN_HANDS = 0.3
# The margins, in mismatch, for training images whose wrong hand fits with these multiples of the convincing mismatch.
# Too narrow a margin swaps a face's eyes, and too wide a one misses a mirrored wing.
_OTHER_HAND_MISMATCHES = (0.6, 1.5)
_HAND_MARGINS = (0.5, 0.08)
# If the wrong hand puts its points within this share of the object's size of the true ones, under other names, the
# object is symmetric, and the credit is taken off that multiple.
_SAME_PLACES = 0.06
_SAME_PLACES_CREDIT = 0.4


def learn_hands(model: Model, images: ImageSet, mirrored: np.ndarray, examples: TrainingSet) -> Hands:
    """The usual hand of the examples, and a margin that is wide if the object looks like its mirror image.

    Which fits a face better is chance, and the wrong one swaps its eyes. A wing needs no such protection.
    """
    if model.is_scene:
        return Hands((False,))
    usual = bool(mirrored.mean() > 0.5)
    if model.pipeline.sides:
        return Hands((usual, not usual))
    unusual = np.mean(mirrored != usual)
    if unusual >= _BOTH_HANDS:
        # No picture tells the hand of a symmetric object, so the commoner one remains the better guess.
        margin = np.interp(unusual, (_BOTH_HANDS, _EVEN_HANDS), (max(_HAND_MARGINS), 0))
        return Hands((usual, not usual), float(margin) if examples.scheme.mirror_pairs else 0.0)
    if model.scheme.mirror_pairs:  # a person has said that it is symmetric
        return Hands((usual, not usual), max(_HAND_MARGINS))

    def mismatch(index: int) -> float:
        example = images[index]
        fit = model.first_guess(images.pixels(example), not mirrored[index])
        truth = example.points[example.confirmed]
        stride = 1 + len(fit.points) // MOST_MATCHED
        gaps = cdist(truth[::stride], fit.points[::stride])
        # Landing on the same places under other names is a sign of symmetry that a turned head does not hide.
        same_places = gaps[linear_sum_assignment(gaps)].mean() < _SAME_PLACES * object_size(truth)
        return fit.mismatch / fit.convincing - (_SAME_PLACES_CREDIT if same_places else 0)

    tried = {0, len(images) // 2, len(images) - 1}
    in_other_hand = examples.remembered("other hand", lambda: min(map_on_cores(mismatch, tried)))
    return Hands((usual, not usual), float(np.interp(in_other_hand, _OTHER_HAND_MISMATCHES, _HAND_MARGINS)))
