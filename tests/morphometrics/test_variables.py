"""Labels, units, sizes and objects are read as their users mean them."""

from dataclasses import replace

import numpy as np
import pytest

from tests.morphometrics.shapes import OUTLINE, changed, posed, sample, varied
from workbench import WorkbenchError, analyse
from workbench.api import Key
from workbench.geometry.pose import as_complex
from workbench.morphometrics.units import unit_ratio


def first_term(images, formula):
    findings = analyse(images, "anova", formula=formula, permutations=9)
    return findings["terms"][0], " ".join(findings.notes)


def aligned(shapes):
    return np.array([each.points for each in analyse(sample(shapes), "procrustes").annotations])


def on_a_baseline(shapes):
    points = as_complex(shapes - shapes[:, :1])
    points = points / points[:, 3:4]
    return np.stack([points.real, points.imag], axis=2)


@pytest.mark.parametrize(
    "superimposed",
    [
        aligned,
        lambda shapes: (aligned(shapes) * 300 + 500).round(2),
        lambda shapes: aligned(shapes).round(3),
        on_a_baseline,
    ],
)
def test_superimposed_shapes_have_no_size(superimposed):
    images = sample(superimposed(posed(varied(12, spread=3))), kind="ab" * 6)
    with pytest.raises(WorkbenchError, match="superimposed already"):
        analyse(images, "anova")
    assert first_term(images, "kind")[0]["df"] == 1


def test_centred_shapes_keep_their_sizes():
    shapes = varied(12) * np.linspace(1, 1.1, 12)[:, None, None]
    assert first_term(sample(shapes - shapes.mean(axis=1, keepdims=True)), "size")[0]["df"] == 1


@pytest.mark.parametrize("name", ["size", "Size"])
def test_a_label_called_size_is_the_label(name):
    shapes = posed(varied(12))
    labelled = sample(shapes, **{name: ["small", "medium", "large"] * 4})
    term, notes = first_term(labelled, "size")
    assert term["df"] == 2
    assert "centroid_size" in notes
    allometry = analyse(sample(shapes), "anova")["terms"][0]["ss"]
    assert (
        analyse(labelled, "anova")["terms"][0]["ss"]
        == first_term(labelled, "log(centroid_size)")[0]["ss"]
        == allometry
    )


@pytest.mark.parametrize(
    ("name", "formula", "df", "advice"),
    [
        ("individual", "individual", 13, "numeric(individual)"),
        ("FishID", "FishID", 13, "numeric(FishID)"),
        ("plot_no", "plot_no", 13, "numeric(plot_no)"),
        ("plot_no", "numeric(plot_no)", 1, ""),
        ("group_size", "group_size", 1, "C(group_size)"),
    ],
)
def test_numbers_that_are_names(name, formula, df, advice):
    term, notes = first_term(sample(varied(28), **{name: np.arange(28) // 2}), formula)
    assert term["df"] == df
    assert advice in notes if advice else not notes


@pytest.mark.parametrize(
    ("values", "groups", "note"),
    [
        (["EU", "AS", "NA"], ["AS", "EU", "NA"], "'NA' was taken for a group"),
        (["M", "F", "NA"], ["F", "M"], "'NA' was taken to mean no value"),
        (["K", "Ca", "Na"], ["Ca", "K", "Na"], ""),
        (["1", "1.0", "2", "02"], ["1", "2"], "'1.0' is '1'"),
        (["0.5", "0.50", "0,25"], ["0,25", "0.5"], "'0.50' is '0.5'"),
        (["1.1", "1.9", "1.10"], ["1.1", "1.9", "1.10"], ""),
    ],
)
def test_the_groups_of_a_label(values, groups, note):
    findings = analyse(sample(varied(12), kind=values * (12 // len(values))), "groups", permutations=9)
    assert findings["groups"] == groups
    assert note in findings.notes[0] if note else not findings.notes


def test_a_number_that_stands_for_a_gap():
    masses = [*np.linspace(2, 5, 10).round(2), -999, -999]
    findings = analyse(sample(varied(12), mass=masses), "anova", formula="mass")
    assert findings["specimens"]["reasons"] == {"with no mass": 2}
    assert "-999" in findings.notes[0]
    assert (
        analyse(sample(varied(12), mass=[*range(100, 1200, 100), 999]), "anova", formula="mass").census.used
        == 12
    )


@pytest.mark.parametrize(
    ("unit", "millimetres"),
    [
        ("microns", 1e-3),
        ("µm", 1e-3),
        ("Micrometer", 1e-3),
        ("millimetres", 1),
        ("mm/pixel", 1),
        ("inches", 25.4),
    ],
)
def test_units_as_people_spell_them(unit, millimetres):
    assert unit_ratio(unit, "mm") == pytest.approx(millimetres)
    images = sample(np.array([OUTLINE] * 3))
    scaled = images.subset(replace(each, scale=0.1, unit="mm") for each in images)
    mixed = changed(scaled, {0: lambda each: replace(each, scale=0.1 / millimetres, unit=unit)})
    assert analyse(mixed, "procrustes")["sizes"] == pytest.approx(analyse(scaled, "procrustes")["sizes"])


def on_trays(shapes, names):
    images = sample(shapes + np.array([(0, 130 * (index % 3)) for index in range(len(shapes))])[:, None])
    return images.subset(
        replace(each, key=Key(f"tray{index // 3}.png", 0, names[index % 3]))
        for index, each in enumerate(images)
    )


def test_objects_are_paired_by_place():
    shapes = varied(12)
    again = shapes + varied(12, seed=1, spread=0.2) - OUTLINE
    first = on_trays(shapes, "123")
    expected = analyse(first, "repeatability", against=on_trays(again, "123"))["repeatability"]
    assert expected > 0.95
    for names in ("231", "abc"):
        assert analyse(first, "repeatability", against=on_trays(again, names))["repeatability"] == expected
    # The second observer missed each tray's first object, and numbered the other two from 1.
    fewer = on_trays(again, "012")
    findings = analyse(
        first, "repeatability", against=fewer.subset(each for each in fewer if each.key.object != "0")
    )
    assert (findings.census.used, findings["repeatability"]) == (8, pytest.approx(expected, abs=0.02))
    # Photographed again, they lie elsewhere, and only their names tell them.
    assert analyse(first, "repeatability", against=on_trays(np.add(again, (500, 0)), "123"))[
        "repeatability"
    ] == pytest.approx(expected)


def photographed_thrice(seed, name, **labels):
    shapes = np.repeat(varied(16, seed), 3, axis=0) + varied(48, seed + 100, spread=0.1) - OUTLINE
    images = sample(shapes, kind=np.repeat(list("ab" * 8), 3), **labels)
    return images.subset(replace(each, key=name(index)) for index, each in enumerate(images))


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        (lambda index: Key(f"fish{index // 3}_{'abc'[index % 3]}.png"), {}),
        (lambda index: Key(f"IMG_{index}.png"), {"specimen": np.arange(48) // 3}),
        (lambda index: Key("tank.mp4", index % 3, str(index // 3)), {}),
    ],
)
def test_repeated_images_invent_no_groups(name, labels):
    samples = [photographed_thrice(seed, name, **labels) for seed in range(4)]
    found = [analyse(each, "groups", label="kind", permutations=99) for each in samples]
    assert np.mean([each["accuracy"] for each in found]) < 0.6
    assert [(each["individuals"], each["terms"][1]["df"]) for each in found] == [(16, 14)] * 4
    assert "16 individuals" in found[0].notes[0]
    assert analyse(samples[0], "groups", label="kind", individual="none", permutations=9)["accuracy"] > 0.65


def test_other_tests_count_an_individual_once():
    def name(index):
        return Key(f"fish{index // 3}_{index % 3}.png")

    thrice = photographed_thrice(0, name, mass=np.repeat(np.linspace(1, 2, 16), 3), view="xyz" * 16)
    means = np.array([each.points for each in thrice]).reshape(16, 3, -1, 2).mean(axis=1)
    once = thrice.subset(
        replace(each, points=mean) for each, mean in zip(thrice.examples[::3], means, strict=True)
    )
    for analysis, options, value in (
        (
            "anova",
            {"formula": "kind + mass"},
            lambda found: [found["terms"][-1]["df"], found["terms"][0]["f"]],
        ),
        ("pls", {"block": "mass"}, lambda found: [found["r"], found["p"]]),
        ("modularity", {"modules": "1-4"}, lambda found: [found["cr"], found["p_pls"]]),
    ):
        found = analyse(thrice, analysis, **options)
        assert value(found) == pytest.approx(value(analyse(once, analysis, **options)), abs=0.01)
        assert "averaged for the test" in found.methods
    assert analyse(thrice, "anova", formula="kind", individual="none")["terms"][-1]["df"] == 46
    assert "could not be averaged" in first_term(thrice, "view")[1]
    numbered_at_each_site = sample(varied(24), individual=np.arange(24) % 6, kind="ab" * 12)
    assert analyse(numbered_at_each_site, "anova", formula="kind")["terms"][-1]["df"] == 22


def test_a_prefix_that_names_the_group_is_no_individual():
    images = sample(varied(12), kind="aaaabbbbcccc")
    images = images.subset(
        replace(each, key=Key(f"sp{index // 4}_{index % 4}.png")) for index, each in enumerate(images)
    )
    findings = analyse(images, "groups", permutations=9)
    assert (findings["individuals"], findings.notes) == (12, [])
