"""What a person says of a video: where some individuals are in some frames."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from workbench.data.example import Example
from workbench.data.scheme import Scheme
from workbench.geometry.pins import Pins
from workbench.geometry.pose import object_size
from workbench.model.model import Model


@dataclass(frozen=True)
class Anchor:
    """What is known of one individual in one frame."""

    start: np.ndarray | None = None  # (n, 2), which may hold NaN
    pins: Pins | None = None
    mirrored: bool | None = None


Anchors = Mapping[int, Mapping[str, Anchor]]
"""By frame, and then by individual."""


def anchors_of(examples: Iterable[Example], scheme: Scheme, model: Model) -> dict[int, dict[str, Anchor]]:
    """The anchors among one video's examples, whose landmarks are those of `scheme`.

    A frame is one if a person has placed or accepted a point in it. Its other objects start from their proposals.
    """
    by_frame = defaultdict(list)
    for example in examples:
        by_frame[example.key.frame].append(example)
    anchors: dict[int, dict[str, Anchor]] = defaultdict(dict)
    for frame, own in by_frame.items():
        for example in own if any(each.confirmed.any() for each in own) else ():
            points = model.scheme.take(scheme, example.points)
            pins = Pins.where_known(model.scheme.take(scheme, example.truth))
            if object_size(points) >= 1:
                anchors[frame][example.key.object] = Anchor(
                    points, pins, model.hand_of(points, example.mirrored)
                )
            elif len(pins):
                anchors[frame][example.key.object] = Anchor(None, pins)
    return dict(anchors)
