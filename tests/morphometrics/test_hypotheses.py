"""Symmetry, covariation, modularity, disparity and trees: each finds what was put in, and nothing when nothing was."""

from dataclasses import replace

import dendropy
import numpy as np
import pytest
from dendropy.model.continuous import PhylogeneticIndependentContrasts
from scipy import stats

from tests.morphometrics.shapes import OUTLINE, posed, sample, varied
from workbench import WorkbenchError, analyse
from workbench.analysing.running import named_analysis
from workbench.api import Contour, Specimens, Study
from workbench_builtins.analyses.spread import disparity_test
from workbench_builtins.analyses.trees import TreeFile

HEAD = np.array([[-50, 0], [45, 0], [-25, -20], [-25, 20], [5, -32], [5, 32], [30, -15], [30, 15]], float)
PAIRS = (("3", "4"), ("5", "6"), ("7", "8"))
TREE = "(((s0:1,s1:1):4,(s2:2,s3:3):3):2,((s4:1,(s5:0.5,s6:0.5):0.5):5,(s7:4,(s8:1,s9:2):3):2):1);"
TRIALS = 100


def noise(count, seed, spread=1.0):
    return varied(count, seed, spread, 0 * OUTLINE)


def heads(shapes, **labels):
    images = sample(shapes, **labels)
    return replace(images, scheme=images.scheme.changed(mirror_pairs=PAIRS))


def wings(shapes, mirror=True):
    """Four rows an individual: its left wing twice, and then its right."""
    right = np.arange(len(shapes)) % 4 > 1
    flipped = np.where(right[:, None, None] & mirror, shapes * (1, -1), shapes)
    return sample(flipped, individual=np.arange(len(shapes)) // 4, side=np.where(right, "right", "left"))


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    (path := tmp_path_factory.mktemp("tree") / "tree.nwk").write_text(TREE)
    return path


@pytest.fixture(scope="module")
def evolve(tree):
    """Turns independent values of the ten tips into ones that Brownian motion along the tree gives."""
    covariance = TreeFile.read(str(tree)).tips_of(Specimens.of(sample(varied(10))), "").covariance
    return lambda values: np.tensordot(np.linalg.cholesky(covariance), values, 1)


def assert_uniform(p_values):
    for each in np.reshape(p_values, (len(p_values), -1)).T:
        assert stats.kstest(each, "uniform").pvalue > 0.005
        assert (each <= 0.05).mean() < 0.11


def run(images, name, **options):
    """As `analyse`, but without limiting the threads, which would take most of a trial's time."""
    return named_analysis(name, options).run(Study(images, open=None))


def p_values_of(findings):
    return [term["p"] for term in findings["terms"][:-1]]


def null_matching(trial, **options):
    return p_values_of(run(wings(varied(32, trial), mirror=False), "symmetry", side="side", **options))


def null_object(trial, **options):
    return p_values_of(
        run(heads(HEAD + noise(20, trial), individual=np.arange(20) // 2), "symmetry", **options)
    )


def null_pls(trial, **options):
    a, b = np.random.default_rng([trial, 1]).normal(size=(2, 16))
    return run(sample(varied(16, trial), a=a, b=b), "pls", block="a, b", **options)["p"]


def null_modularity(trial, **options):
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring = np.column_stack([30 * np.sin(angles), 60 * np.cos(angles)])
    findings = run(sample(varied(40, trial, outline=ring)), "modularity", modules="1-5", **options)
    return findings["p"], findings["p_pls"]


def null_disparity(trial, **options):
    shapes = varied(20, trial)
    shapes[:6, 7] += 5  # the means differ, and the groups' sizes
    return disparity_test(shapes.reshape(20, -1), np.arange(20) < 6, options["permutations"], options["seed"])


@pytest.mark.parametrize("null", [null_matching, null_object, null_pls, null_modularity, null_disparity])
def test_p_is_uniform_with_no_effect(null):
    assert_uniform(
        [null(trial, permutations=99, seed=trial + 1, reflect="marked") for trial in range(TRIALS)]
    )


def test_p_is_uniform_under_a_tree(tree, evolve):
    p_values = []
    for seed in range(TRIALS):
        options = {"tree": str(tree), "permutations": 99, "seed": seed + 1, "reflect": "marked"}
        diet = evolve(np.random.default_rng([seed, 1]).normal(size=10))
        related = sample(OUTLINE + evolve(noise(10, seed, 0.4)), diet=diet)
        regression = run(related, "anova", formula="diet", **options)
        p_values.append(
            [run(sample(varied(10, seed)), "phylogeny", **options)["p"], *p_values_of(regression)]
        )
    assert_uniform(p_values)


def test_both_kinds_of_asymmetry_in_paired_structures():
    shapes = (
        OUTLINE
        + np.repeat(noise(12, 0, 2), 4, axis=0)
        + np.repeat(noise(24, 1, 0.5), 2, axis=0)
        + noise(48, 2, 0.1)
    )
    shapes[np.arange(48) % 4 > 1, 7] += 2
    findings = analyse(wings(posed(shapes)), "symmetry", side="side")
    assert [(term["term"], term["df"]) for term in findings["terms"]] == [
        ("individual", 11), ("side", 1), ("individual:side", 11), ("error", 24),
    ]  # fmt: skip
    assert max(p_values_of(findings)) < 0.005
    assert findings.headline.startswith("The sides differ on average")


def test_unequal_replicates_give_sequential_sums_of_squares():
    images = wings(posed(varied(32)))
    images = images.subset(each for index, each in enumerate(images) if index not in (0, 7, 9, 30, 31))
    findings = analyse(images, "symmetry", side="side")
    assert findings["specimens"]["reasons"] == {"with only one side": 2}
    plain = analyse(images.subset(images.examples[:-2]), "anova", formula="individual * side")
    assert [term["ss"] for term in findings["terms"]] == pytest.approx(
        [term["ss"] for term in plain["terms"]]
    )


def test_thin_sides_are_reflected_by_their_means():
    along = np.linspace(-50, 50, 8)
    ribs = np.array([np.column_stack([bend * along**2, along]) for bend in np.tile([1, 2, 3, 4], 6) / 1000])
    shapes = np.repeat(ribs[:8], 4, axis=0) + noise(32, 0, 0.05)
    expected = analyse(wings(shapes, mirror=False), "symmetry", side="side")["terms"][1]["ss"]
    assert analyse(wings(shapes), "symmetry", side="side")["terms"][1]["ss"] == pytest.approx(expected)


def test_the_parts_of_a_symmetric_object_add_up():
    images = heads(posed(HEAD + noise(6, 0, 2)), kind="ab" * 3)
    findings = analyse(images, "symmetry")
    symmetric, asymmetric = (
        findings.to_dataframe(name)[["y", "x"]].to_numpy().reshape(6, 8, 2)
        for name in ("symmetric", "asymmetric")
    )
    whole = analyse(sample(symmetric + asymmetric - symmetric.mean(axis=0)), "procrustes")
    assert whole["distances"] == pytest.approx(analyse(images, "procrustes")["distances"], rel=0.01)
    assert max(analyse(heads(symmetric), "symmetry").to_dataframe("individuals")["asymmetry"]) < 1e-9
    assert "cannot be told from error" in findings.headline
    assert findings.tables["symmetric"].header[-1] == "kind"


def test_covariates_come_from_a_table(tmp_path):
    rng = np.random.default_rng(0)
    rain, heat = rng.normal(size=(2, 20))
    shapes = varied(20)
    shapes[:, 7, 0] += 4 * rain
    rows = [
        f"s{index}.png;wet;{rain[index]:.4f};{1000 * heat[index]:.1f}".replace(".", ",").replace(
            ",png", ".png"
        )
        for index in range(19)
    ]
    (table := tmp_path / "climate.csv").write_text("\n".join(["image;biome;rain;heat", *rows[::-1]]))
    findings = analyse(sample(shapes, tmp_path), "pls", covariates=table)
    assert findings["specimens"]["reasons"] == {"with no row in climate.csv": 1}
    assert findings["r"] > 0.9
    assert abs(findings["weights"]["rain"]) > 0.9  # though heat is in far smaller units
    by_labels = analyse(sample(shapes[:19], rain=rain[:19], heat=heat[:19]), "pls", block="rain,heat")
    assert (findings["r"], findings["p"]) == (pytest.approx(by_labels["r"], abs=1e-4), 0.001)


def test_modules_that_vary_apart_are_found():
    rng = np.random.default_rng(0)
    outline = rng.uniform(0, 100, (12, 2))
    shapes = varied(60, spread=0.3, outline=outline)
    for part in (slice(0, 6), slice(6, 12)):
        shapes[:, part] += rng.normal(size=(60, 1, 1)) * rng.normal(size=(6, 2))
    images = sample(shapes)
    findings = analyse(images, "modularity", modules="1-6; 7-11,12")
    assert findings["p"] < 0.01 < analyse(images, "modularity", modules="1-3,7-9")["p"]
    names = images.scheme.names
    paths = [Contour(name="head", landmarks=names[:6]), Contour(name="tail", landmarks=names[6:])]
    by_paths = analyse(
        replace(images, scheme=images.scheme.changed(paths=paths)), "modularity", modules="head;tail"
    )
    assert by_paths["cr"] == findings["cr"] < 1


def test_a_more_varied_group_is_found():
    shapes = np.concatenate([varied(12, 0, 1), varied(12, 1, 2)])
    findings = analyse(sample(shapes, kind="a" * 12 + "b" * 12), "groups")
    narrow, wide = (each["variance"] for each in findings["disparity"])
    assert (wide / narrow, findings["disparity_p"]) == (pytest.approx(4, rel=0.3), 0.001)


def test_brownian_motion_has_a_k_near_one(tree, evolve):
    found = [
        analyse(sample(OUTLINE + evolve(noise(10, seed, 0.4))), "phylogeny", tree=tree) for seed in range(8)
    ]
    assert np.mean([each["k"] for each in found]) == pytest.approx(1, abs=0.1)
    assert max(each["p"] for each in found) < 0.01


def test_regression_under_a_tree_is_that_of_independent_contrasts(tree):
    values = np.random.default_rng(0).normal(size=(10, 2))
    source = dendropy.Tree.get(data=TREE, schema="newick", rooting="force-rooted")
    matrix = dendropy.ContinuousCharacterMatrix.from_dict(
        {f"s{index}": row.tolist() for index, row in enumerate(values)},
        taxon_namespace=source.taxon_namespace,
    )
    contrasts = PhylogeneticIndependentContrasts(source, matrix)
    x, y = np.array(
        [
            [node.pic_contrast_standardized for node in contrasts.contrasts_tree(each).internal_nodes()]
            for each in (0, 1)
        ]
    )
    terms = analyse(sample(varied(10), x=values[:, 0], y=values[:, 1]), "anova", formula="y ~ x", tree=tree)[
        "terms"
    ]
    assert [term["ss"] for term in terms] == pytest.approx(
        [(x @ y) ** 2 / (x @ x), y @ y - (x @ y) ** 2 / (x @ x)]
    )


def test_tips_are_matched_averaged_and_pruned(tmp_path):
    (path := tmp_path / "named.tre").write_text("\ufeff" + TREE.replace("s", "Bufo_"), encoding="utf-8")
    shapes = varied(8)
    once = analyse(sample(shapes, species=[f"Bufo_{index}" for index in range(8)]), "phylogeny", tree=path)
    names = [*(f"bufo {index // 2}" for index in range(16)), "Rana"]
    images = sample(np.concatenate([np.repeat(shapes, 2, axis=0), shapes[:1]]), species=names)
    twice = analyse(images, "phylogeny", tree=path, label="species")
    assert twice["k"] == pytest.approx(once["k"])
    assert twice["specimens"]["reasons"] == {"with no tip in the tree": 1}
    assert "Bufo_8, Bufo_9" in twice.notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("((s0,s1),(s2,s3));", "needs a length"),
        ("((s0:1,s1:1", "cannot be read as a tree"),
        ("((s0:1,s0:1):1,s2:1);", "cannot be read as a tree"),
        ("", "cannot be read as a tree"),
        (TREE + TREE, "2 trees"),
        ("((a:1,b:1):1,(c:1,d:1):1);", "whose tips are a, b"),
        ("((s0:0,s1:0):1,(s2:1,s3:1):1);", "no length of branch"),
    ],
)
def test_bad_trees_get_a_sentence(tmp_path, text, cause):
    (path := tmp_path / "tree.nwk").write_text(text)
    with pytest.raises(WorkbenchError, match=cause):
        analyse(sample(varied(10)), "phylogeny", tree=path)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("symmetry", {}, "needs mirror pairs"),
        ("symmetry", {"side": "kind"}, "two sides, and has 3"),
        ("symmetry", {"side": "half"}, "with both sides"),
        ("pls", {}, "option 'block'"),
        ("pls", {"block": "kind"}, "holds text"),
        ("modularity", {}, "1-5;6-12"),
        ("modularity", {"modules": "0-3;4-7"}, "count from 1 to 8"),
        ("modularity", {"modules": "1-4;4-8"}, "'4' is in two modules"),
        ("modularity", {"modules": "1;2-8"}, "two or more landmarks"),
        ("modularity", {"modules": "wing"}, "no path"),
        ("phylogeny", {}, "option 'tree'"),
        ("phylogeny", {"tree": "absent.nwk"}, "absent.nwk cannot be read"),
    ],
)
def test_bad_options_get_a_sentence(name, options, cause):
    with pytest.raises(WorkbenchError, match=cause):
        analyse(sample(varied(12), kind="abc" * 4, half="lr" * 6), name, **options)
