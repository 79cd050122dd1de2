"""How a cross-validation splits the images into folds, and where its fits start."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from workbench.contracts.options import Options
from workbench.data.example import Example

SWEPT = ("training_images", "displacement")
"""The options of a protocol that can vary between two evaluations without changing their folds."""

UNGROUPED = "none"
"""The value of `group_by` that lets images of one subject fall into different folds."""


class Member(NamedTuple):
    """An example as it was when it was cross-validated, and the fold that held it out."""

    example: Example
    fold: int


class Protocol(Options):
    """How images are split and fits are started."""

    folds: int = Field(5, ge=2, le=1000, description="Each is tested by a model trained on the others.")
    group_by: str = Field(
        "",
        description="A label, or a pattern in file names, whose images share a fold. If it is empty, names that "
        "look like one subject's share a fold; none prevents that.",
    )
    start: Literal["perturbed", "auto"] = Field(
        "perturbed", description="Start near the true points, or let the locator find the object."
    )
    seed: int = Field(
        0, ge=0, le=2**31 - 1, title="Random seed", description="Fixes the folds and the starts."
    )
    training_images: int = Field(
        0, ge=0, le=2**31 - 1, description="Each fold's model learns from at most this many; 0 is all."
    )
    displacement: float = Field(
        5.0,
        ge=0,
        le=50,
        title="Displacement (%)",
        description="Of a perturbed start: up to this % of size and of scale, and as many degrees.",
    )

    def training_examples(self, members: Sequence[Member], fold: int) -> list[Example]:
        """The examples that one fold's model learns from.

        `training_images` takes whole images, with all their objects, from one random order. So the images of a
        smaller limit are among those of every larger one.
        """
        frames = list(dict.fromkeys(member.example.key[:2] for member in members))
        others = [member.example for member in members if member.fold != fold]
        usable = {example.key[:2] for example in others}
        shuffled = [frames[index] for index in np.random.default_rng(self.seed).permutation(len(frames))]
        chosen = set([frame for frame in shuffled if frame in usable][: self.training_images or None])
        return [example for example in others if example.key[:2] in chosen]

    def variations(self) -> list[str]:
        """Those of `SWEPT` that are not at their defaults, each as `option=value`."""
        changed = self.model_dump(include=set(SWEPT), exclude_defaults=True)
        return [f"{name}={value:g}" for name, value in changed.items()]

    def describe(self, test_set: str = "") -> str:
        """The protocol in a few words. `test_set` names the images that were tested in place of folds."""
        groups = "" if self.group_by in ("", UNGROUPED) else f" grouped by {self.group_by}"
        split = f"tested on {test_set}" if test_set else f"{self.folds} folds{groups}"
        starts = f"starts within {self.displacement:g}% of the truth"
        limit = f", training on at most {self.training_images}" if self.training_images else ""
        return f"{split}, {starts if self.start == 'perturbed' else 'auto starts'}, seed {self.seed}{limit}"
