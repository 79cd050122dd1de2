"""The choices that an appearance model is built from."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from workbench.contracts.appearance import Feature, ShapeModel, TextureModel, Warp
from workbench.contracts.options import Options


class SearchOptions(Options):
    """The image pyramid, stopping, and the search over mixture components."""

    size: int = Field(
        100, ge=20, le=600, description="The object's size in the finest reference frame, in pixels."
    )
    levels: int = Field(3, ge=1, le=5, description="Levels of the pyramid, each half the size of the next.")
    iterations: int = Field(30, ge=1, le=1000, description="Iterations over all levels.")
    tolerance: float = Field(
        0.2, ge=0, le=5, description="A level ends when no point moves this many of its pixels."
    )
    mixture: Literal["all", "coarse-first"] = Field(
        "all", description="Fit every texture component from the start, or refine one PCA fit with each."
    )
    candidates: int | None = Field(
        None, ge=1, le=50, description="Try only this many components, heaviest first."
    )
    pooling: float = Field(
        40,
        ge=0.01,
        le=1000,
        description="How many images' worth of the whole set each mixture component borrows.",
    )
    seed: int = Field(0, ge=0, le=2**31 - 1, description="Seeds all that is random in training.")


class CombinedOptions(Options):
    """The size of the combined appearance model."""

    variance: float = Field(0.98, gt=0, le=1, description="The share of variance to keep.")
    modes: int | None = Field(None, ge=1, le=1000, description="Keep this many modes instead.")


@dataclass(frozen=True)
class AppearanceRecipe:
    """The parts of a recipe that decide the appearance model."""

    shape: ShapeModel
    texture: TextureModel
    feature: Feature
    warp: Warp
    search: SearchOptions
    combined: CombinedOptions
