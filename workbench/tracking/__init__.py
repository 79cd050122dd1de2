"""Following individuals through the frames of a video, a stack or a run of stills.

`passes` cuts the frames into stretches, which can be tracked side by side. Within a `stretch`:

1. `sweep` finds everyone, when `searches` says that a search is worth its cost.
2. `following` carries each one's `beliefs` on by the `motion` of the pixels, and asks the model for `looks`.
3. `joining` weighs all those looks, forwards and backwards, into a fit for each frame.

`naming` then decides who is who, by place, `markings` and a person's `anchors`. `flags` and `concerns` say what a
person should look at, `correcting` carries a correction to the frames around it, and `choosing` picks the frames to
annotate first. A radius, as a unit, is that of `geometry.footprint.radius`.
"""

from workbench.tracking.anchors import Anchor, anchors_of
from workbench.tracking.choosing import most_different
from workbench.tracking.concerns import Concern, concerns
from workbench.tracking.correcting import correct
from workbench.tracking.fits import stored_fit
from workbench.tracking.flags import Flag
from workbench.tracking.passes import Tracked, track

__all__ = [
    "Anchor",
    "Concern",
    "Flag",
    "Tracked",
    "anchors_of",
    "concerns",
    "correct",
    "most_different",
    "stored_fit",
    "track",
]
