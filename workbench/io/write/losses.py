"""Cutting a set down to what a format holds, with a sentence for each thing that goes."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from workbench.contracts.formats import Format, Holds
from workbench.data.example import Example, State
from workbench.data.image_set import ImageSet
from workbench.data.passes import pass_names
from workbench.data.scheme import Scheme
from workbench.io.parsing import formats
from workbench.io.read.merging import only_numbered

_WHOLE_PIXELS = 0.5  # the precision of a format that rounds


def fit_to(format: Format, images: ImageSet) -> tuple[list[Example], list[str]]:
    """The examples that can be written, and what is lost."""
    examples = [each for each in images if has_content(each)]
    losses = []
    cannot = f"The format '{format.name}' cannot hold"

    def leave_out(feature: Holds, what: str, has: Callable[[Example], object]) -> None:
        if feature not in format.holds and (gone := [each for each in examples if has(each)]):
            losses.append(f"{cannot} {what}: {len(gone)} example(s) were left out, such as {gone[0].key}.")
            examples[:] = [each for each in examples if not has(each)]

    if Holds.STATES not in format.holds:
        # Written without its state, a proposal would come back as a person's point.
        if proposed := sum(each.count(State.PROPOSED) for each in examples):
            losses.append(f"{cannot} proposals: {proposed} point(s) that nobody has accepted were left out.")
        examples = [
            each.with_points(each.states == State.PROPOSED, np.nan, State.UNPLACED) for each in examples
        ]
        examples = [
            each for each in examples if each.states.any() or (each.curves and Holds.CURVES in format.holds)
        ]
    if not format.frame_folder:
        leave_out(Holds.FRAMES, "frames after the first", lambda each: each.key.frame)
    leave_out(Holds.MISSING, "missing points", lambda each: np.isnan(each.points).any())
    objects = Counter(each.key[:2] for each in examples)
    leave_out(Holds.OBJECTS, "several objects in an image", lambda each: objects[each.key[:2]] > 1)

    oblong = sum(1 for each in examples if each.scale and each.aspect != 1)
    if oblong and Holds.SCALE in format.holds and Holds.ASPECT not in format.holds:
        # One number for both axes would give wrong lengths.
        losses.append(f"{cannot} pixels that are not square: {oblong} example(s) were written with no scale.")
        examples = [each if each.aspect == 1 else replace(each, scale=None, unit="") for each in examples]
    elif (
        Holds.ASPECT not in format.holds
        and format.ordered_curves
        and any(each.aspect != 1 for each in examples)
    ):
        losses.append(
            f"{cannot} pixels that are not square: `export-shapes` writes true shapes for statistics."
        )
    if lost := _lost_details(format, images.scheme, examples):
        losses.append(f"{cannot} these, so they were not kept: {'; '.join(lost)}.")
    if format.precision >= _WHOLE_PIXELS and any((each.points % 1 > 0).any() for each in examples):
        losses.append(f"{cannot} fractions of a pixel: the points were rounded.")
    return examples, losses


def lost_definitions(format: Format, images: ImageSet, scheme_saved: bool) -> list[str]:
    """Sentences on the further passes, the measurements and the curves that a format will not keep as such."""
    cannot = f"The format '{format.name}' cannot hold"
    losses = []
    if passes := pass_names(images):
        losses.append(f"Only the first pass was written, and not: {', '.join(passes)}.")
    if images.scheme.measurements and not scheme_saved:
        losses.append(f"{cannot} the definitions of measurements.")
    if images.scheme.curves and not (scheme_saved or format.ordered_curves):
        losses.append(f"{cannot} semilandmarks: they were written as landmarks.")
    return losses


def has_content(example: Example) -> bool:
    """Whether an example has anything to write."""
    return bool(example.states.any() or example.curves or example.labels or example.scale)


def _lost_details(format: Format, scheme: Scheme, examples: list[Example]) -> list[str]:
    """In words, what the scheme and the examples have that the format will drop."""
    labels = sorted({name for each in examples for name in each.labels} - {*format.own_labels})
    present = {
        Holds.NAMES: ("landmark names", not only_numbered(scheme)),
        Holds.MIRROR_PAIRS: ("mirror pairs", scheme.mirror_pairs),
        Holds.STATES: (
            "which gaps are unplaced rather than missing",
            any(each.count(State.UNPLACED) for each in examples),
        ),
        Holds.OBJECT_NAMES: ("object names", any(each.key.object for each in examples)),
        Holds.LABELS: (f"labels ({', '.join(labels)})", labels),
        Holds.SCALE: ("scales", any(each.scale for each in examples)),
        Holds.UNIT: ("units", any(each.unit for each in examples)),
        Holds.CURVES: ("curves", any(each.curves for each in examples)),
        Holds.MIRRORED: ("which examples are mirrored", any(each.mirrored for each in examples)),
    }
    lost = [what for feature, (what, there) in present.items() if there and feature not in format.holds]
    if paths := sum(not format.keeps_path(scheme, path) for path in scheme.paths):
        lost.append("paths" if paths == len(scheme.paths) else f"{paths} of the paths")
    if scheme.reference:
        lost.append("the reference picture")
    details = {each.name: each.own_details for each in formats()}
    for name in sorted({name for each in examples for name in each.foreign} - {format.name}):
        lost.append(f"{details.get(name) or 'details'} from '{name}'")
    return lost
