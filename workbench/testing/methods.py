"""Checks of shape and texture models, features, warps, fitters, locators and presets."""

import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from workbench.appearance.fitter import Fitter
from workbench.appearance.pyramid import Pyramid
from workbench.contracts.component import Component, errors_attributed_to
from workbench.geometry.pins import Pins
from workbench.geometry.pose import flip_columns, make_pose, transform
from workbench.geometry.sampling import as_image
from workbench.model.file.loading import read_model, write_model
from workbench.model.model import Model
from workbench.model.training.train import train
from workbench.registry import describe_options, summary
from workbench.testing.harness import check, draw, images, recipe_with, require

_MOST_ERROR = 1.6  # pixels, which is under half of the error that the fits start with
_last_trained: list[tuple[Component, Model]] = []  # the checks of one component share a model


def _train(component: Component) -> Model:
    if not _last_trained or _last_trained[0][0] != component:
        _last_trained[:] = [(component, train(images(), recipe_with(component)))]
    return _last_trained[0][1]


def _case(component: Component, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """An unseen image, its true points, and a start three or four pixels off; a locator gets no start."""
    pixels, truth = draw(100 + seed)
    start = transform(make_pose(1.03, 0.04, (2.5, 2.0 * (-1) ** seed), truth.mean(axis=0)), truth)
    return pixels, truth, None if component.kind == "locator" else start


def _fit(model: Model, component: Component, seed: int = 0) -> np.ndarray:
    pixels, _, start = _case(component, seed)
    return model.fit(pixels, start).points


def _mirrored_error(model: Model, component: Component, seed: int) -> float:
    pixels, truth, start = _case(component, seed)
    width = pixels.shape[1]
    fit = model.fit(pixels[:, ::-1], None if start is None else flip_columns(start, width), mirrored=True)
    return float(np.linalg.norm(flip_columns(fit.points, width) - truth, axis=1).mean())


def _saved(model: Model) -> bytes:
    write_model(model, file := io.BytesIO())
    return file.getvalue()


def _arrays(model: Model) -> list[np.ndarray]:
    return [array for section in model.contents().arrays.values() for array in section.values()]


@check
def check_definition(component: Component) -> None:
    """The component can be registered, and it and each of its options have a description."""
    require(summary(type(component)), "Give the class a docstring; its first paragraph is shown to users.")
    for name, _, description in describe_options(type(component)):
        require(description, f"Describe the option {name}, as in `Field(default, description=...)`.")


@check
def check_orthonormal_basis(component: Any) -> None:
    """The modes that it learns are orthonormal, as projection assumes."""
    samples = np.random.default_rng(0).normal(size=(12, 30)) * np.linspace(3, 1, 30)
    with errors_attributed_to(component):
        basis = component.learn(samples, np.linspace(0.5, 1, 12)).basis
    orthonormal = np.allclose(basis @ basis.T, np.eye(len(basis)), atol=1e-3)
    require(orthonormal, "The rows of `basis` must be orthonormal; put their lengths in `variances`.")


@check
def check_same_result_for_same_seed(component: Component) -> None:
    """Training twice gives the same fits."""
    same = np.array_equal(
        _fit(_train(component), component), _fit(train(images(), recipe_with(component)), component)
    )
    require(
        same, "Two trainings with one seed fit differently. Draw from `np.random.default_rng(seed)` only."
    )


@check
def check_inputs_unchanged(component: Any) -> None:
    """Neither learning nor fitting changes the arrays that it is given, since other code goes on to use them."""
    remedy = "changed an array that it was given. Copy it first, or use `a = a + b` rather than `a += b`."
    given = np.random.default_rng(0).random((12, 30), np.float32)
    samples = given.copy()
    with errors_attributed_to(component):
        if component.kind in ("shape", "texture"):
            component.cluster(samples, 0)
            component.learn(samples, np.ones(12))
        elif component.kind == "feature":
            component.compute(samples.reshape(12, -1, 3 if component.colour else 1))
    require(np.array_equal(samples, given), f"It {remedy}")

    model = _train(component)
    pixels, _, start = _case(component, 0)
    before = [array.copy() for array in _arrays(model)]
    model.fit(pixels, start)
    if isinstance(component, Fitter) and start is not None:
        [part] = model.pipeline.parts
        finest = Pyramid.from_arrays(part.fitter.arrays, model.recipe.feature).branches[0][-1]
        view = finest.level.view(as_image(pixels), start)
        seen = [view.points.copy(), view.channels.copy()]
        with errors_attributed_to(component):
            list(islice(component.search(finest.level, finest.arrays, view, Pins.at({})), 3))
        require(all(map(np.array_equal, seen, [view.points, view.channels])), f"`search` {remedy}")
    require(all(map(np.array_equal, before, _arrays(model))), f"Fitting {remedy}")


@check
def check_save_and_load(component: Component) -> None:
    """A model fits the same once it is saved and loaded."""
    model = _train(component)
    loaded = read_model(io.BytesIO(_saved(model)), "the saved model")
    same = np.allclose(_fit(model, component), _fit(loaded, component), atol=1e-6)
    require(
        same,
        "A loaded model fits differently. Return all that is learned as arrays; keep none on the component.",
    )


@check
def check_recovers_displacement(component: Component) -> None:
    """It fits unseen images, and their mirror images, from a start a few pixels off."""
    model = _train(component)
    error = np.median(
        [
            np.linalg.norm(_fit(model, component, seed) - _case(component, seed)[1], axis=1).mean()
            for seed in range(5)
        ]
    )
    require(
        error < _MOST_ERROR,
        f"Fits of plain spots end {error:.1f} px from the truth, and should be within {_MOST_ERROR}. "
        "Check the sign of the update, and that points are (row, column).",
    )
    mirrored = np.median([_mirrored_error(model, component, seed) for seed in range(5)])
    require(
        mirrored < _MOST_ERROR,
        f"Fits of mirrored spots end {mirrored:.1f} px from the truth. Sample through a pose that reflects "
        "when the start's does, as in `similarity(shape, points, start.mirrored)`.",
    )


@check
def check_holds_pins(component: Any) -> None:
    """An exact pin stays in place, and a fitter that sets `solves_pins` really moves toward its pins."""
    model = _train(component)
    pixels, truth, start = _case(component, 0)
    pin = truth[2] + (4, -4)
    held = np.allclose(model.fit(pixels, start, {2: pin}).points[2], pin, atol=0.01)
    require(held, "A pinned point ended away from its pin.")
    if isinstance(component, Fitter) and component.solves_pins:
        # The core moves points onto exact pins itself, so only a pin with a spread tests the fitter.
        free, pinned = (model.fit(pixels, start, each) for each in (None, Pins.at({2: pin}, 0.1)))
        gaps = [np.linalg.norm(fit.points[2] - pin) for fit in (free, pinned)]
        require(
            gaps[1] < 0.9 * gaps[0],
            "It sets `solves_pins` but its steps ignore `pins`. Use them, or leave it False.",
        )


@check
def check_thread_safe(component: Component) -> None:
    """Fits on several threads, in another order, are the same."""
    model = _train(component)
    alone = [_fit(model, component, seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(partial(_fit, model, component), reversed(range(8))))[::-1]
    same = np.allclose(alone, together, atol=1e-4)
    require(same, "Fits differ when they overlap or change order. Keep a search's state in local variables.")
