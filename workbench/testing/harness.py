"""What the checks run on: a component in a recipe, and a few small synthetic images."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from workbench.appearance.fitter import APPEARANCE_KINDS
from workbench.contracts.component import Arrays, Component
from workbench.contracts.encoder import Encoder, Forward
from workbench.data.example import Example, Key
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Contour, Scheme
from workbench.errors import WorkbenchError
from workbench.geometry.pose import make_pose, transform
from workbench.model.recipe import Recipe
from workbench.registry import installed

_CORNERS = np.array([[-26, -18], [-28, 14], [-2, 28], [24, 18], [27, -16], [2, -27], [-8, -5], [9, 7]], float)
_NAMES = tuple("abcdefgh")
SCHEME = Scheme(names=_NAMES, paths=(Contour(landmarks=_NAMES[:6], closed=True),))


def draw(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A 128×144 picture of spots on a soft disc, with a landmark on each spot."""
    rng = np.random.default_rng(seed)
    shape = _CORNERS * rng.uniform(0.92, 1.08, 2) + rng.normal(0, 0.5, _CORNERS.shape)
    points = transform(
        make_pose(rng.uniform(0.95, 1.1), rng.uniform(-0.1, 0.1), rng.uniform(-8, 8, 2) + np.array([64, 72])),
        shape,
    )
    grid = np.indices((128, 144)).transpose(1, 2, 0)
    spots = np.exp(-np.square(grid[..., None, :] - points).sum(axis=-1) / (2 * 5.5**2))
    disc = 1 / (1 + np.exp((np.linalg.norm(grid - points.mean(axis=0), axis=-1) - 38) / 3))
    contrasts = np.array([0.4, -0.3, 0.35, -0.3, 0.4, -0.25, 0.3, -0.3]) * rng.uniform(
        0.85, 1.15, len(points)
    )
    grey = 0.25 + 0.25 * disc + spots @ contrasts + rng.normal(0, 0.01, disc.shape)
    return np.rint(255 * np.clip(grey[..., None] * (1, 0.9, 0.75), 0, 1)).astype(np.uint8), points


@cache
def _folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="workbench-checks-")


@cache
def images() -> ImageSet:
    """Ten training images; `draw` with a seed of 100 or more gives others."""
    root = Path(_folder().name)
    examples = []
    for seed in range(10):
        pixels, points = draw(seed)
        Image.fromarray(pixels).save(root / f"spots-{seed}.png")
        examples.append(Example.placed(Key(f"spots-{seed}.png"), points))
    return ImageSet(root, SCHEME, tuple(examples), "the checks' images")


class CellColours(Encoder):
    """The pixels of each cell. It stands in for the network, so that nothing is downloaded."""

    name = "cell-colours"
    stride = 4

    def build(self, tensors: Arrays) -> Forward:
        def forward(picture: np.ndarray) -> np.ndarray:
            rows = len(picture) // self.stride
            cells = picture.reshape(rows, self.stride, -1, self.stride, 3).swapaxes(1, 2)
            return cells.reshape(rows, cells.shape[1], -1)

        return forward


def recipe_with(component: Component) -> Recipe:
    """A small recipe whose landmarks depend on the component."""
    if component.kind == "preset":
        return Recipe.preset(component.name)
    recipe = Recipe.preset("light").set({"search.size": 56, "search.levels": 2})
    if component.kind == "estimator":
        recipe = replace(recipe, encoder=CellColours()).set({"fitter.effort": 0.3})
    elif component.kind != "fitter":
        fitters: list[Any] = [entry.component for entry in installed().entries("fitter")]
        recipe = replace(
            recipe,
            fitter=next(each for each in fitters if each.uses.issuperset(APPEARANCE_KINDS))(),
        )
    parts: dict[str, Any] = {component.kind: component}
    return replace(recipe, **parts)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except WorkbenchError as error:
        raise AssertionError(str(error)) from error


def check(body: Callable[[Any], None]) -> Callable[[Any], None]:
    """Decorator for a check. It then takes a class or an instance, installed or not, and fails on a WorkbenchError."""

    @wraps(body)
    def run(component: type[Component] | Component) -> None:
        kind = component if isinstance(component, type) else type(component)
        with _explained(), installed().trying(kind), installed().trying(CellColours):
            body(component() if isinstance(component, type) else component)

    return run


def require(condition: object, remedy: str) -> None:
    """Fail the check, saying what to fix, unless the condition holds."""
    if not condition:
        raise AssertionError(remedy)
