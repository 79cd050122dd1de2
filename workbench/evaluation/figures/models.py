"""Figures of what a model learned. A click opens an example's key."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from workbench.appearance.model import Interpretation
from workbench.appearance.modes import Modes
from workbench.data.example import Example, Key
from workbench.evaluation.display import display_limits, stretched
from workbench.evaluation.figures.style import (
    Targets,
    say,
    series_colours,
    show_picture,
)
from workbench.model.model import Model

Interpreted = Sequence[tuple[Example, Interpretation]]


def mode_extremes(figure: Figure, model: Model, modes: Modes, first: int = 0) -> None:
    """Three modes from `first`, each at −3, 0 and +3 standard deviations."""
    shown = range(first, min(first + 3, len(modes)))
    if not shown:
        return say(figure, f"This model has no {modes.name} modes. Train it on more images.")
    panels = figure.subplots(len(shown), 3, squeeze=False, sharex=True, sharey=True)
    cases = [(mode, amount) for mode in shown for amount in (-3, 0, 3)]
    parameters = [modes.parameters(amount * np.eye(len(modes))[mode]) for mode, amount in cases]
    shapes = [shape for shape, _ in parameters]
    for (mode, amount), (shape, texture), axes in zip(cases, parameters, panels.flat, strict=True):
        picture, _ = model.appearance.synthesise(shape, texture, room_for=shapes)
        show_picture(axes, picture, f"Mode {mode + 1}, {amount:+} SD" if amount else "Mean")
    return None


def variance_explained(figure: Figure, model: Model) -> None:
    """The cumulative share of variance, against the number of modes of each family."""
    axes = figure.add_subplot()
    whole = model.appearance.whole
    kinds = {
        "Shape": whole.shape.explained(),
        "Texture": whole.texture.explained(),
        "Combined, of the two": whole.combined.explained,
    }
    for name, shares in kinds.items():
        axes.plot(
            np.arange(len(shares) + 1), 100 * np.r_[0, np.cumsum(shares)], ".-", markersize=4, label=name
        )
    axes.set(xlabel="Modes", ylabel="Variance explained (%)", ylim=(0, 101))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid()
    axes.legend()


def mixture(figure: Figure, model: Model, interpreted: Interpreted) -> Targets:
    """Each texture component's mean and weight, beside the images that it explains best."""
    appearance = model.appearance
    shown = 5
    frame = appearance.whole.frame
    targets: dict[Artist, list[Key]] = {}
    panels = figure.subplots(len(appearance.components), shown + 1, squeeze=False)
    for index, (level, row) in enumerate(zip(appearance.components, panels, strict=True)):
        members = sorted(
            (pair for pair in interpreted if pair[1].component == index), key=lambda pair: pair[1].error
        )
        mean = appearance.synthesise(
            np.zeros(len(level.shape.modes)), np.zeros(len(level.texture.basis)), index
        )[0]
        show_picture(row[0], mean, f"{index + 1}: weight {level.texture.weight:.2f}\n{len(members)} images")
        for axes in row[1:]:
            axes.set_axis_off()
        for (example, found), axes in zip(members[:: max(1, len(members) // shown)], row[1:], strict=False):
            picture = np.where(
                frame.mask[..., None],
                frame.picture(stretched(found.observed, display_limits(found.observed))),
                np.nan,
            )
            targets[show_picture(axes, picture, example.key.image[-14:])] = [example.key]
    return targets


def random_samples(figure: Figure, model: Model, seed: int) -> None:
    """Nine synthetic images drawn from the model; the same ones for the same seed."""
    rng = np.random.default_rng(seed)
    for axes in figure.subplots(3, 3).flat:
        show_picture(axes, model.appearance.sample(rng)[0])
    figure.suptitle("Synthetic samples from the model", fontsize=9)


def mode_scatter(
    figure: Figure,
    model: Model,
    interpreted: Interpreted,
    kind: str,
    pair: tuple[int, int],
    label: str,
) -> Targets:
    """The annotated images on two modes, in standard deviations, coloured by a label."""
    deviations = np.sqrt(getattr(model.appearance.whole, kind).variances)
    if max(pair) >= len(deviations):
        say(figure, f"This model has {len(deviations)} {kind} modes.")
        return {}
    axes = figure.add_subplot()
    targets: dict[Artist, list[Key]] = {}
    values = sorted({example.labels.get(label, "") for example, _ in interpreted})
    for value, colour in zip(values, series_colours(len(values)), strict=True):
        chosen = [
            (example, found) for example, found in interpreted if example.labels.get(label, "") == value
        ]
        places = np.array([getattr(found, kind) / deviations for _, found in chosen])
        dots = axes.scatter(places[:, pair[0]], places[:, pair[1]], s=18, color=colour)
        targets[dots] = [example.key for example, _ in chosen]
    axes.set(
        xlabel=f"{kind.capitalize()} mode {pair[0] + 1} (SD)",
        ylabel=f"{kind.capitalize()} mode {pair[1] + 1} (SD)",
    )
    axes.grid()
    if 1 < len(values) <= 12:
        axes.legend(list(targets), [value or "(none)" for value in values], title=label, fontsize=7)
    return targets
