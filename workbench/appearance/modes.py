"""Families of modes. Each turns amounts, in standard deviations, into shape and texture parameters."""

from dataclasses import dataclass

import numpy as np

from workbench.appearance.identity import Identity
from workbench.appearance.level import Level


@dataclass(frozen=True)
class Modes:
    """One family of modes, such as those of shape or of identity."""

    name: str
    shape: np.ndarray  # (modes, shape parameters): one standard deviation along each
    texture: np.ndarray  # (modes, texture parameters)

    def __len__(self) -> int:
        return len(self.shape)

    def parameters(self, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Shape and texture parameters, for amounts of the first modes."""
        return amounts @ self.shape[: len(amounts)], amounts @ self.texture[: len(amounts)]


def families(level: Level, identity: Identity | None = None) -> dict[str, Modes]:
    """Shape, texture and combined modes; with classes, also those between and within them."""
    shape, texture = (np.diag(np.sqrt(each.variances)) for each in (level.shape, level.texture))

    def combined(name: str, directions: np.ndarray) -> Modes:
        moved = level.combined.split(directions)
        centre = level.combined.split(np.zeros(directions.shape[1]))
        return Modes(name, moved[0] - centre[0], moved[1] - centre[1])

    found = [
        Modes("shape", shape, np.zeros((len(shape), len(texture)))),
        Modes("texture", np.zeros((len(texture), len(shape))), texture),
        combined("combined", np.diag(np.sqrt(level.combined.variances))),
    ]
    if identity:
        found += [combined("identity", identity.between), combined("the rest", identity.within)]
    return {modes.name: modes for modes in found}
