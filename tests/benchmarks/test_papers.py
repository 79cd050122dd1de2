"""The experiments of the two papers, on the IMM faces."""

import time
from pathlib import Path

import numpy as np
import pytest

import workbench
from tests.benchmarks.protocol import CROPS, distances, pixels, split, start, train
from workbench import Recipe
from workbench.evaluation.figures.style import save_figure

PAPER = Recipe.preset("paper").using(texture="mppca")
PLAIN = {"search.levels": 1, "fitter.prior": 0, "fitter.texture_prior": 0}


@pytest.mark.parametrize(
    ("options", "group_by"), [({}, ""), (PLAIN, ""), ({}, "group")], ids=["preset", "plain", "by person"]
)
def test_table_2(imm, options, group_by):
    for count in range(1, 6):
        began, recipe = time.perf_counter(), PAPER.set({"texture.components": count, **options})
        figures = workbench.evaluate(
            imm, recipe, folds=10, group_by=group_by, cache=CROPS if count > 1 else None
        ).summary()
        print(
            f"\nK={count}: {figures['point_error_mean']:.2f} px, "
            f"appearance {1000 * figures['appearance_error_mean']:.2f}e-3, "
            f"{figures['diverged_share']:.1%} diverged, {1000 * figures['fit_seconds_median']:.1f} ms a fit, "
            f"{time.perf_counter() - began:.0f} s in all",
            end="",
        )
        assert options or group_by or figures["point_error_mean"] <= 6.37


def test_appearance_at_the_true_points(imm):
    """With the search taken out, what is left is the texture model alone."""
    held = np.random.default_rng(0).permutation(len(imm)) % 5 == 0
    errors = []
    for count, modes in ((1, 30), (5, 30), (1, 150)):
        model = train(
            imm.subset(imm[i] for i in np.flatnonzero(~held)),
            PAPER.set({"texture.components": count, "texture.modes": modes}),
        )
        errors.append(
            np.mean(
                [
                    model.appearance.interpret(pixels(imm, imm[i]), imm[i].points).error
                    for i in np.flatnonzero(held)
                ]
            )
        )
        print(f"\nK={count} of {modes} modes: {1000 * errors[-1]:.2f}e-3", end="")
    assert errors[1] < errors[0]


def test_constrained_search(imm):
    """Writes the figure in docs/. The pins are the outer corners of the eyes."""
    training, tests = split(imm, 0)
    models = {
        name: train(training, Recipe.preset("cootes").using(fitter=name))
        for name in ("regression", "constrained")
    }
    cases = {
        "Regression": ("regression", ()),
        "Constrained: prior": ("constrained", ()),
        "Constrained: prior and two pins": ("constrained", (13, 21)),
    }
    amounts, curves = np.linspace(0, 0.3, 7), {}
    for title, (name, pinned) in cases.items():
        model = models[name]
        curves[title] = [
            np.mean(
                [
                    distances(
                        model.fit(
                            pixels(imm, each), start(model, each, amount), {i: each.points[i] for i in pinned}
                        ),
                        each,
                    )
                    for each in tests
                ]
            )
            for amount in amounts
        ]
        print(f"\n{title}: {np.round(curves[title], 1)}", end="")

    def draw(figure):
        axes = figure.add_subplot(
            xlabel="Start off by up to (% of size, % of scale, and degrees)", ylabel="Mean error (px)"
        )
        for title, errors in curves.items():
            axes.plot(100 * amounts, errors, ".-", label=title)
        axes.set_ylim(0)
        axes.legend()

    save_figure(draw, Path(__file__).parents[2] / "docs/images/constrained.png", (4.6, 2.8))
    assert curves["Constrained: prior and two pins"][-1] < curves["Regression"][-1]


@pytest.mark.parametrize(("modes", "minor"), [(30, 0), (30, 30), (60, 0)])
def test_identification(imm, modes, minor):
    """Each of a person's six photographs is held out in turn, fitted, and named among the forty."""
    recipe = Recipe.preset("paper").set(
        {"identity.label": "group", "texture.modes": modes, "texture.minor": minor, "combined.variance": 1}
    )
    right = []
    for photograph in "123456":
        model = train(imm.subset(each for each in imm if each.key.image[3] != photograph), recipe)
        for each in (each for each in imm if each.key.image[3] == photograph):
            image = pixels(imm, each)
            right.append(
                model.classify(image, model.fit(image, start(model, each)).points) == each.labels["group"]
            )
    print(
        f"\n{modes} major and {minor} minor modes: {np.mean(right):.1%}; "
        f"by photograph {np.mean(np.reshape(right, (6, -1)), axis=1).round(2)}",
        end="",
    )
    assert np.mean(right) > 0.5
