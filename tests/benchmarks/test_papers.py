"""The experiments of the two papers, on the IMM faces."""

import time
from pathlib import Path

import numpy as np
import pytest

import workbench
from tests.benchmarks.aims import Measured, hold
from tests.benchmarks.protocol import CROPS, distances, pixels, split, start, train
from workbench import Recipe
from workbench.evaluation.figures.style import save_figure

PAPER = Recipe.preset("paper").using(texture="mppca")
PLAIN = {"search.levels": 1, "fitter.prior": 0, "fitter.texture_prior": 0}

# The figures that docs/papers.md reports. A run may be this much worse before the page is wrong.
SLACK = 1.03
COMPONENTS = (1, 5)
# For each of those: the mean point error in pixels, and the squared appearance error per pixel × 10⁻³.
PUBLISHED = [(6.43, 9.22), (6.55, 7.72)]
TABLE_2 = {
    "preset": [(5.14, 1.44), (5.07, 1.35)],
    "plain": [(11.22, 2.73), (8.52, 1.99)],
    "by person": [(5.63, 1.74), (5.45, 1.63)],
}


@pytest.mark.parametrize(
    ("column", "options", "group_by"),
    [("preset", {}, "none"), ("plain", PLAIN, "none"), ("by person", {}, "group")],
    ids=list(TABLE_2),
)
def test_table_2(imm, column, options, group_by):
    measured = []
    for count in COMPONENTS:
        began = time.perf_counter()
        recipe = PAPER.set({"texture.components": count, **options})
        cache = CROPS if count > 1 else None  # the first row is timed from the files
        figures = workbench.evaluate(imm, recipe, folds=10, group_by=group_by, cache=cache).summary()
        point_error = figures["point_error_mean"]
        appearance_error = 1000 * figures["appearance_error_mean"]
        measured.append((point_error, appearance_error))
        print(
            f"\nK={count}: {point_error:.2f} px, appearance {appearance_error:.2f}e-3, "
            f"{figures['diverged_share']:.1%} diverged, {1000 * figures['fit_seconds_median']:.1f} ms a fit, "
            f"{time.perf_counter() - began:.0f} s in all",
            end="",
        )
    figures = []
    for count, *rows in zip(COMPONENTS, measured, PUBLISHED, TABLE_2[column], strict=True):
        for name, *values in zip(("px", "appearance error"), *rows, strict=True):
            figures.append(Measured(f"K={count}, {name}", *values, SLACK))
    fall, before = (100 * (1 - each[-1][1] / each[0][1]) for each in (measured, TABLE_2[column]))
    hold(*figures, Measured("% by which the appearance error falls", fall, 16, before, 1.3, higher=True))
    # The paper's finding: five components beat one, in both errors.
    np.testing.assert_array_less(measured[-1], measured[0])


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
    assert errors[2] < errors[1] < errors[0]
    np.testing.assert_array_less(errors, SLACK * np.array([1.28e-3, 1.23e-3, 0.67e-3]))
    hold(
        Measured(
            "% by which five components beat one", 100 * (1 - errors[1] / errors[0]), 16, 4, 1.3, higher=True
        )
    )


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

    def mean_error(model, pinned, amount):
        errors = []
        for each in tests:
            pins = {index: each.points[index] for index in pinned}
            errors.append(distances(model.fit(pixels(imm, each), start(model, each, amount), pins), each))
        return np.mean(errors)

    amounts = np.linspace(0, 0.3, 7)
    curves = {}
    for title, (name, pinned) in cases.items():
        curves[title] = [mean_error(models[name], pinned, amount) for amount in amounts]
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
    worst = max(curves["Constrained: prior and two pins"])
    hold(Measured("px with two pins, from the worst start", worst, 6.5, 6.5, SLACK))


@pytest.mark.parametrize(("modes", "minor", "recorded"), [(30, 0, 0.808), (30, 30, 0.804), (60, 0, 0.846)])
def test_identification(imm, modes, minor, recorded):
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
    hold(Measured("share named rightly", np.mean(right), 0.8, recorded, SLACK, higher=True))
