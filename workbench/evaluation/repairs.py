"""What puts a suspect annotation right."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from workbench.data.example import Example, State
from workbench.data.scheme import Scheme


@dataclass(frozen=True)
class Repair:
    """A change to one example. Landmarks go by name."""

    title: str  # a word or two, for a button
    sources: Mapping[str, str] = field(default_factory=dict)  # each takes over the point of another
    proposed: Mapping[str, np.ndarray] = field(default_factory=dict)  # a model's (row, column) for each
    mirrored: bool | None = None  # the hand to set, if that is the repair

    def applied_to(self, example: Example, scheme: Scheme) -> Example:
        """The repaired example. A model's points are proposals, which wait for a person to accept them."""
        order = scheme.indices([self.sources.get(name, name) for name in scheme.names])
        example = replace(example, points=example.points[order], states=example.states[order])
        if self.proposed:
            points = list(self.proposed.values())
            example = example.with_points(scheme.indices(list(self.proposed)), points, State.PROPOSED)
        return example if self.mirrored is None else replace(example, mirrored=self.mirrored)
