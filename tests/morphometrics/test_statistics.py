"""ANOVA, formulas, groups and repeatability give what theory says."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tests.morphometrics.shapes import OUTLINE, changed, posed, sample, two_groups, varied
from workbench import WorkbenchError, analyse
from workbench.api import Formula, Key, State, procrustes_anova
from workbench.parallel import silent
from workbench_builtins.analyses.agreement import Agreement
from workbench_builtins.analyses.discriminant import CanonicalVariates
from workbench_builtins.analyses.groups import holm


def test_p_values_are_uniform_under_a_true_null():
    """The second and third terms have no effect, though they go with a first that has."""
    rng = np.random.default_rng(0)
    p_values = []
    for seed in range(400):
        number = rng.normal(size=(30, 1))
        group = (number + rng.normal(size=(30, 1)) > 0.3).astype(float)
        variables = number * 2 + rng.normal(size=(30, 40)) * np.geomspace(1, 0.05, 40)
        terms = procrustes_anova(variables, {"a": number, "b": group, "a:b": number * group}, 199, seed)
        bias = Agreement.of(variables, variables + rng.normal(size=(30, 40)), 199, seed).terms[1]
        p_values.append([terms[1].p, terms[2].p, bias.p])
    for each in np.transpose(p_values):
        assert stats.kstest(each, "uniform").pvalue > 0.01
        assert 0.02 < (each <= 0.05).mean() < 0.085


def test_one_variable_gives_the_classical_anova():
    images = sample(posed(varied(30)), site="abc" * 10)
    sizes = np.log(analyse(images, "procrustes")["sizes"])
    term = analyse(images, "anova", formula="log(size) ~ site", permutations=9999)["terms"][0]
    classical = stats.f_oneway(sizes[::3], sizes[1::3], sizes[2::3])
    assert term["f"] == pytest.approx(classical.statistic)
    assert term["p"] == pytest.approx(classical.pvalue, abs=0.03)


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("a * b", {"a": 1, "b": 2, "a:b": 2}),
        ("shape ~ a/b", {"a": 1, "a:b": 4}),
        ("~ (a + b)^2 - a:b", {"a": 1, "b": 2}),
        ("a:b", {"a:b": 5}),
        ("b %in% a", {"b:a": 5}),
        ("a + b %in% a", {"a": 1, "b:a": 4}),
        ("class %in% (a + b)", {"class:a:b": 10}),
        ("code + log(`body mass`)", {"code": 1, "log(body mass)": 1}),
        ("C(code) + class", {"C(code)": 3, "class": 1}),
        ("A * log( size )", {"A": 1, "log(size)": 1, "A:log(size)": 1}),
    ],
)
def test_formulas(formula, terms):
    labels = {"body mass": [f"{mass},5" for mass in range(1, 25)], "class": ["none"] * 5 + ["drug"] * 19}
    images = sample(posed(varied(24)), a="xy" * 12, b="pqr" * 8, code="1234" * 6, **labels)
    *found, residual = analyse(images, "anova", formula=formula, permutations=9)["terms"]
    assert {each["term"]: each["df"] for each in found} == terms
    assert residual["df"] == 23 - sum(terms.values())


@pytest.mark.parametrize(
    "formula",
    [
        "print(a)",
        "{a}",
        "I(a + 1)",
        "a.b()",
        "log(log(a))",
        "a[0]",
        "a | b",
        "a ~ b ~ c",
        "a +",
        "a b",
        "a^2",
        "",
        "a - 1",
        "'a'",
        "(a)(b)",
    ],
)
def test_a_formula_is_only_terms(formula):
    with pytest.raises(WorkbenchError, match="formula"):
        Formula.parse(formula)


def test_labels_are_only_text(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    images = sample(varied(8), **{code: [code, "{1/0}"] * 4})
    assert analyse(images, "anova", formula=f"`{code}`")["terms"][0]["term"] == code
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("values", "formula", "cause"),
    [
        ("aaaaaaaa", "x", "same x"),
        ("abcdefgh", "x", "as many parameters"),
        ("abababab", "y", "no label 'y'; the labels are: x"),
        ("abababab", "x + C(x)", "adds nothing"),
        ("abababab", "log(x)", "holds text"),
        ("abababab", "x ~ size", "names groups"),
        ("01234567", "log(x)", "where x is 0"),
        ([*"1234567", "8 g"], "x", "mostly numbers, but has '8 g'"),
        ([*"1234567", "1,200"], "x", "fraction or thousands"),
        (["a", *[""] * 7], "x", "7 with no x"),
    ],
)
def test_what_cannot_be_tested_gets_a_sentence(values, formula, cause):
    with pytest.raises(WorkbenchError, match=cause):
        analyse(sample(varied(8), x=values), "anova", formula=formula)


def test_gaps_in_labels_and_a_group_of_one():
    images = sample(varied(12), kind=[*"aaaabbbb", "b ", "c", "NA", ""])
    assert analyse(images, "anova", formula="kind")["specimens"]["reasons"] == {"with no kind": 2}
    findings = analyse(images, "groups")
    assert (findings["groups"], findings["counts"]) == (["a", "b"], [4, 5])
    assert findings["specimens"]["reasons"] == {"with no kind": 2, "in a group of one by kind": 1}


@pytest.mark.parametrize("count", [24, 240])
def test_real_groups_are_told_apart(count):
    findings = analyse(two_groups(count, effect=5), "groups", label="kind")
    assert findings["accuracy"] > 0.9
    assert findings["terms"][0]["p"] == findings["pairs"][0]["p"] == 0.001


def test_more_variables_than_specimens_invent_no_groups():
    rng = np.random.default_rng(0)
    groups = np.arange(20) % 2
    fits = [
        CanonicalVariates.of(rng.normal(size=(20, 200)), groups, np.arange(20), silent) for _ in range(30)
    ]
    assert 0.35 < np.mean([fit.predicted == groups for fit in fits]) < 0.58
    assert np.mean([abs(np.corrcoef(fit.scores[:, 0], groups)[0, 1]) for fit in fits]) < 0.35


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.5])) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_repeatability_is_the_share_of_variance_between_specimens():
    true = varied(300, spread=1.5)
    first, second = (sample(true + varied(300, seed, 0.5) - OUTLINE) for seed in (1, 2))
    findings = analyse(first, "repeatability", against=second.subset(second.examples[::-1]))
    assert findings["repeatability"] == pytest.approx(1.5**2 / (1.5**2 + 0.5**2), abs=0.01)
    assert findings["variance_kept"] == pytest.approx(1, abs=0.05)
    assert [each["error"] for each in findings["landmarks"]] == pytest.approx(
        [0.5 * np.sqrt(np.pi)] * 8, rel=0.1
    )


def test_a_model_s_bias_and_lost_variance():
    true = varied(30)
    proposed = OUTLINE + 0.8 * (true - OUTLINE)
    proposed[:, 7] += (0, 3)
    first = sample(true)
    first = first.subset(replace(each, scale=0.5, unit="mm") for each in first)
    model = sample(proposed[:25], root="absent/fits")
    model = model.subset(
        replace(each.with_points(range(8), each.points, State.PROPOSED), key=Key(f"../{each.key.image}"))
        for each in model
    )
    findings = analyse(first, "repeatability", against=model)
    assert findings["variance_kept"] == pytest.approx(0.64, abs=0.01)
    assert findings["bias_p"] == 0.001
    worst = max(findings["landmarks"], key=lambda each: each["bias"])
    assert (worst["landmark"], worst["unit"], worst["error"]) == ("8", "mm", pytest.approx(1.5, abs=0.05))
    assert findings["specimens"]["reasons"] == {"with no second pass": 5}
    assert findings["against"]["proposed"] == 25


def test_a_pass_agrees_with_itself_despite_gaps_and_mirroring():
    images = sample(posed(varied(10)))
    images = changed(
        images, {0: lambda each: replace(each, points=each.points * (1, -1), mirrored=True, scale=2.0)}
    )
    other = changed(
        images,
        {
            0: lambda each: replace(each, mirrored=False),
            1: lambda each: each.with_points(2, np.nan, State.MISSING),
        },
    )
    findings = analyse(images, "repeatability", against=other, reflect="marked")
    assert findings["repeatability"] > 0.95
    assert [(each["specimens"], each["error"]) for each in findings["landmarks"][1:3]] == [(10, 0), (9, 0)]
    assert analyse(images, "repeatability", against=images)["repeatability"] == 1
