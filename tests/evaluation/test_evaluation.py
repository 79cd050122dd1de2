import csv
import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from PIL import Image

import workbench
from tests.systems import ON_WINDOWS
from workbench import Recipe, WorkbenchError
from workbench.api import Example, Key, State, object_size
from workbench.data.subjects import subject_pattern
from workbench.evaluation import checks, diagnosis, reliability, report, sweeps, tables
from workbench.evaluation.comparison import comparison_table
from workbench.evaluation.crossvalidation import evaluate_model, hold_out
from workbench.evaluation.figures import errors, style
from workbench.evaluation.figures.pictures import object_picture
from workbench.evaluation.figures.style import save_figure, series_colours
from workbench.evaluation.inspection import Inspection
from workbench.evaluation.protocol import Member, Protocol
from workbench.evaluation.results import Evaluation
from workbench.evaluation.scoring import start_near
from workbench.evaluation.subjects import with_subjects
from workbench.model.fit import Status

PAPER = Recipe.preset("paper")


def test_each_image_is_fitted_once_by_a_model_that_never_saw_it(spots, result):
    assert [each.key for each in result.outcomes] == [each.key for each in spots]
    outcome = result.outcomes[4]
    model, pixels = (
        workbench.train(result.training_set(spots.root, outcome.fold), PAPER),
        spots.pixels(spots[4]),
    )
    assert not model.trained_on(pixels)
    assert np.allclose(model.fit(pixels, outcome.start).points, outcome.points)


def test_the_seed_fixes_folds_and_starts_for_every_recipe(spots, result):
    other = workbench.evaluate(spots, PAPER.using(fitter="asm"), folds=3)
    assert np.allclose(other.values("start"), result.values("start"))
    gap, low, high = other.difference_from(result)
    assert low < gap < high
    assert gap == pytest.approx(other.summary()["point_error_mean"] - result.summary()["point_error_mean"])
    assert workbench.evaluate(spots, PAPER, folds=3, seed=1).difference_from(result) is None


@pytest.mark.parametrize("group_by", ["person", r"p\d+"])
def test_a_group_is_never_split(faces, group_by):
    result = workbench.evaluate(
        faces.subset(faces.examples[:18:2]), PAPER.set({"search.size": 40}), folds=9, group_by=group_by
    )
    assert result.protocol.folds == len({(each.key.image[:3], each.fold) for each in result.outcomes}) == 3


def test_bad_protocols_are_named(spots):
    for options, message in (
        ({"folds": 1}, "folds cannot be 1"),
        ({"group_by": "("}, "regular expression"),
        ({"group_by": "zz"}, "no group"),
    ):
        with pytest.raises(WorkbenchError, match=message):
            workbench.evaluate(spots, PAPER, **options)


def test_a_diverged_fit_stays_in_the_mean(result):
    exact = [replace(each, points=each.truth, status=Status.OK) for each in result.outcomes]
    exact[0] = replace(exact[0], points=exact[0].truth + np.array([30, 40]), status=Status.DIVERGED)
    figures = replace(result, outcomes=exact).summary()
    assert [
        figures[name] for name in ("point_error_mean", "diverged_share", "failed_share", "area_under_curve")
    ] == pytest.approx([5, 0.1, 0.1, 0.9])


def test_a_model_is_tested_only_on_what_it_never_saw(spots):
    model = workbench.train(hold_out(spots, 0.3), PAPER)
    assert [each.key for each in evaluate_model(model, spots).outcomes] == [
        each.key for each in spots.examples[7:]
    ]


def test_results_survive_storage(result):
    again = Evaluation.from_bytes(result.to_bytes())
    assert again.summary() == result.summary()
    assert again.difference_from(result) == (0, 0, 0)


def accepting(example, which):
    """With these points accepted, a little off the truth as a model's are."""
    return example.with_points(which, example.points[which] + 0.7, State.ACCEPTED)


def test_only_placed_points_are_scored_and_corrections_are_called_that(spots, tmp_path):
    corrected = [accepting(each, np.arange(2, 8)) for each in spots.examples[3:5]]
    unseen = [accepting(each, np.arange(8)) for each in spots.examples[5:]]
    images = spots.subset([*spots.examples[:3], *corrected, *unseen])
    result = workbench.evaluate(images, PAPER, folds=2)
    figures = result.summary()
    assert [figures[name] for name in ("images", "placed_points", "accepted_points")] == [5, 28, 52]
    errors_of = [
        np.linalg.norm(outcome.points - example.points, axis=1)[:count].mean()
        for outcome, example, count in zip(result.outcomes, spots, [8, 8, 8, 2, 2], strict=False)
    ]
    assert figures["point_error_mean"] == pytest.approx(np.mean(errors_of))
    assert result.outcomes[4].share == pytest.approx(errors_of[4] / object_size(corrected[1].points))
    assert "4 of the placed points correct a proposal" in result.notes[1]
    assert f"{np.mean(errors_of[:3]):.2f} px" in result.notes[1]
    header, [row] = comparison_table([result])
    assert row[header.index("Points (placed)")] == "28"
    report.write_report(tmp_path / "r.html", images, [result])
    assert result.notes[1] in (tmp_path / "r.html").read_text(encoding="utf-8")
    with pytest.raises(WorkbenchError, match="no placed point"):
        workbench.evaluate(spots.subset(unseen), PAPER)


def test_a_stored_fold_gives_the_same_fit_when_points_were_accepted(spots):
    images = spots.subset(
        [*spots.examples[:2], *(accepting(each, np.arange(8)) for each in spots.examples[2:6])]
    )
    recipe = Recipe.preset("light").set({"fitter.effort": 0.2})
    result = Evaluation.from_bytes(workbench.evaluate(images, recipe, folds=2).to_bytes())
    outcome = result.outcomes[0]
    model = workbench.train(result.training_set(spots.root, outcome.fold), Recipe.from_dict(result.recipe))
    assert np.allclose(model.fit(spots.pixels(spots[0]), outcome.start).points, outcome.points, atol=1e-9)


def test_an_evaluation_of_project_format_1_opens(spots, result):
    saved = json.loads(result.to_bytes())
    del saved["members"]
    for outcome in saved["outcomes"]:
        for later in ("size", "hidden", "likelihood", "pixel_size"):
            del outcome[later]
    old = Evaluation.from_bytes(json.dumps(saved).encode())
    assert old.summary() == result.summary() | {"good_kept_share": None, "wrong_kept_share": None}
    assert "counts accepted proposals" in old.notes[0]
    assert old.training_set(spots.root, 1).examples == result.training_set(spots.root, 1).examples


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("{subject:02}-{shot}m.jpg", r"^\D*\d+"),
        ("site1_fish{subject}_{shot}.png", r"^(?:\D*\d+){2}"),
        ("{word}_{shot}.jpg", r"^[^-_ .]+"),
        ("mouse{subject}/img{number}.png", "^.*/"),
        ("IMG_{number:04}.jpg", ""),
        ("2024-03-01_{number}.jpg", ""),
        ("{species}_{number}.tif", ""),
    ],
)
def test_repeated_subjects_are_told_from_names(name, pattern):
    names = [
        name.format(
            number=i, subject=i // 4, shot=i % 4, word="abcdef"[i // 4], species=["mel", "sim"][i % 2]
        )
        for i in range(24)
    ]
    assert subject_pattern([Example.blank(Key(each), 0) for each in names]) == pattern


def test_repeated_subjects_share_a_fold_unless_that_is_declined(faces, result):
    some = faces.subset(faces.examples[:18:3])
    recipe = PAPER.set({"search.size": 40})
    grouped = workbench.evaluate(some, recipe, folds=2)
    assert len({(each.key.image[:3], each.fold) for each in grouped.outcomes}) == 3
    assert "3 subjects" in grouped.notes[0]
    assert sweeps.Run(recipe, Protocol(folds=2)).gave(grouped, some)
    apart = workbench.evaluate(some, recipe, folds=2, group_by="none")
    assert len(set(apart.values("group"))) == 6
    assert "subjects" not in " ".join([*apart.notes, *result.notes])


def test_a_few_large_groups_are_only_mentioned():
    examples = [Example.blank(Key(f"site{number % 3}_{number}.png"), 0) for number in range(90)]
    protocol, [note] = with_subjects(Protocol(), examples)
    assert protocol.group_by == ""
    assert "3 subjects, or of as many sites" in note


def test_a_fixed_test_set_is_scored_by_one_model_that_never_saw_it(spots):
    training, tests = spots.subset(spots.examples[:6]), spots.subset(spots.examples[6:])
    result = Evaluation.from_bytes(workbench.evaluate(training, PAPER, test=tests).to_bytes())
    assert [each.key for each in result.outcomes] == [each.key for each in tests]
    assert result.training_set(spots.root, 0).examples == training.examples
    assert "tested on" in repr(result)
    assert len(repr(result)) < 200
    with pytest.raises(WorkbenchError, match="in both the training set and the test set"):
        workbench.evaluate(training, PAPER, test=spots)


def test_a_limit_on_training_images_takes_all_the_objects_of_each():
    members = [
        Member(Example.blank(Key(f"{image}.png", 0, name), 0), image % 2)
        for image in range(8)
        for name in "abc"
    ]
    chosen = Protocol(training_images=2).training_examples(members, 0)
    assert len(chosen) == 6
    assert len({each.key.image for each in chosen}) == 2


def test_status_radii_and_likelihoods_are_held_against_the_truth(result):
    def outcome(offsets, status, likelihood):
        """On an object of 100 px whose last landmark is hidden."""
        return replace(
            result.outcomes[0],
            truth=np.array([(0, 0), (0, 100), (np.nan, np.nan)]),
            points=np.array([(offsets[0], 0), (offsets[1], 100), (50, 50)]),
            hidden=np.array([False, False, True]),
            size=100,
            radius90=np.full(3, 3),
            likelihood=np.array(likelihood),
            status=status,
        )

    outcomes = [
        outcome((1, 2), Status.OK, (0.9, 0.9, 0.1)),
        outcome((1, 4), Status.DOUBTFUL, (0.9, 0.2, 0.1)),
        outcome((1, 30), Status.OK, (0.9, 0.8, 0.7)),
        outcome((20, 30), Status.NOT_FOUND, (0.1, 0.1, 0.1)),
    ]
    assert reliability.status_figures(outcomes) | reliability.point_figures(outcomes) == pytest.approx(
        {
            "diverged_share": 1 / 4,
            "far_off_share": 2 / 4,
            "far_off_yet_ok_share": 1 / 4,
            "false_alarm_share": 1 / 4,
            "within_radius90_share": 4 / 8,
            "good_kept_share": 4 / 5,
            "wrong_kept_share": 1 / 3,
            "hidden_kept_share": 1 / 4,
        }
    )


def test_fits_that_lie_halfway_to_the_mean_shape_keep_a_quarter_of_its_variance(result):
    mean = result.outcomes[0].truth
    changes = np.random.default_rng(0).normal(0, 0.5, (6, *mean.shape))
    outcomes = [replace(result.outcomes[0], truth=mean + each, points=mean + each / 2) for each in changes]
    assert reliability.shape_variance_kept(outcomes) == pytest.approx(0.25, abs=0.005)


def test_bad_images_are_skipped_only_when_asked(spots, caplog):
    images = spots.subset([*spots.examples[:5], replace(spots[5], key=Key("gone.png"))])
    for run in (workbench.evaluate, checks.check):
        with pytest.raises(WorkbenchError, match=r"gone\.png"):
            run(images, PAPER)
    result = workbench.evaluate(images, PAPER, folds=2, skip_bad=True)
    assert len(result.outcomes) == 5
    assert "gone.png" in result.notes[0]
    checks.check(images, PAPER, skip_bad=True)
    assert "gone.png" in caplog.text


def test_real_units_allow_for_pixels_that_are_not_square(spots, result, tmp_path):
    oblong = np.array([[0, 0], [0, 20], [10, 20], [10, 0]] * 2, float)  # a square of 10 mm
    example = Example.placed(spots[0].key, oblong, scale=0.5, aspect=2.0, unit="mm")
    outcome = replace(result.outcomes[0], truth=oblong, points=oblong + np.array([3, 8]))
    tables.write_results(tmp_path / "r.csv", spots.subset([example]), [replace(result, outcomes=[outcome])])
    [row] = csv.DictReader((tmp_path / "r.csv").read_text().splitlines())
    assert float(row["error_in_unit"]) == pytest.approx(5)


def test_good_corrections_among_accepted_points_are_not_suspects(leaves):
    examples = list(leaves.annotated())[:30]
    rng = np.random.default_rng(0)
    fitted = np.array([each.points for each in examples])
    for index, example in enumerate(examples):
        example = example.with_points(
            np.arange(15), example.points + rng.normal(0, 0.03, (15, 2)), State.ACCEPTED
        )
        placed = rng.choice(15, 15 if index < 2 else 3 if index < 10 else 0, replace=False)
        examples[index] = example.with_points(
            placed, fitted[index, placed] + rng.normal(0, 1, (len(placed), 2)), State.PLACED
        )
    examples[4] = examples[4].with_points(7, fitted[4, 7] + 12, State.PLACED)
    examples[20] = examples[20].with_points(3, fitted[20, 3] + 12, State.ACCEPTED)
    shapes = np.array([each.points for each in examples])
    suspects = diagnosis.diagnose_all(leaves.subset(examples), shapes, fitted, np.ones(30, bool))
    assert [index for index, each in enumerate(suspects) if each.score >= 5] == [4, 20]


def test_check_names_points_that_miss_their_images(spots):
    with pytest.raises(WorkbenchError, match="outside their images"):
        checks.check(
            spots.subset(replace(each, points=2 * each.points) for each in spots), PAPER, skip_bad=True
        )
    one_lost = spots.subset([replace(spots[0], points=spots[0].points + 500), *spots.examples[1:6]])
    worst = checks.check(one_lost, PAPER)[0]
    assert (worst.key, worst.reason) == (spots[0].key, "points outside the image")


def test_two_landmarks_are_evaluated_checked_and_reported(spots, tmp_path):
    pair = np.array([0, 4])
    scheme = spots.scheme.with_landmarks([spots.scheme.names[index] for index in pair])
    images = replace(spots.subset(each.rearranged(pair) for each in spots), scheme=scheme)
    recipe = Recipe.preset("light").set({"fitter.effort": 0.2})
    result = workbench.evaluate(images, recipe, folds=2)
    assert result.summary()["point_error_mean"] < 2
    assert result.summary()["appearance_error_mean"] is None
    report.write_report(tmp_path / "r.html", images, [result])
    assert "<td>none</td>" in (tmp_path / "r.html").read_text(encoding="utf-8")
    planted = images[3].with_points(1, images[3].points[1] + 15, State.PLACED)
    [worst] = checks.check(images.subset([*images.examples[:3], planted, *images.examples[4:]]), recipe)
    assert (worst.key, worst.landmark) == (planted.key, scheme.names[1])


@pytest.mark.parametrize(("dtype", "gain", "offset"), [(np.float32, 8, -1000), (np.uint16, 16, 0)])
def test_a_reconstruction_matches_the_canvas_at_any_range(spots, tmp_path, dtype, gain, offset):
    for example in spots:
        pixels = spots.pixels(example)[..., 1].astype(dtype) * gain + offset
        Image.fromarray(pixels).save((tmp_path / example.key.image).with_suffix(".tif"))
    examples = [replace(each, key=Key(each.key.image.replace(".png", ".tif"))) for each in spots]
    images = replace(spots.subset(examples), root=tmp_path)
    pixels = images.pixels(images[0])
    partly = accepting(images[0], np.arange(1, 8))
    found = Inspection.run(workbench.train(images, PAPER), pixels, images[0].points, partly)
    picture, pose = found.overlay(-1, residual=False)
    top, left = pose[:2, 2].astype(int)
    shown = ((pixels - pixels.min()) / np.ptp(pixels))[top:, left:][: len(picture), : picture.shape[1]]
    assert np.nanmean(np.abs(picture[..., 0] - shown)) < 0.05
    assert found.curves["Error (px)"][-1] == pytest.approx(
        np.linalg.norm(found.fit.points[0] - partly.points[0])
    )


def test_options_that_change_nothing_are_not_swept():
    assert "search.levels" in sweeps.suggestions(PAPER)
    assert "search.levels" not in sweeps.suggestions(Recipe.preset())


def test_the_numbers_behind_the_plots(result):
    [(line, opened)] = errors.cumulative(Figure(), [result]).items()
    assert np.allclose(line.get_xdata(), [each.error for _, each in opened])
    assert np.allclose(line.get_xdata(), np.sort(result.values("error")))
    assert line.get_ydata()[-1] == 100
    assert sum(bar.get_height() for bar in errors.histogram(Figure(), [result])) == 10
    [dots] = errors.by_landmark(Figure(), result)
    assert np.allclose(dots.get_array(), result.values("distances").mean(axis=0))


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_figures_save_and_a_name_is_not_mathematics(result, tmp_path, suffix, magic):
    save_figure(
        partial(errors.cumulative, evaluations=[replace(result, title=r"$\nonsense{$"), result]),
        tmp_path / f"f.{suffix}",
    )
    assert (tmp_path / f"f.{suffix}").read_bytes().startswith(magic)


def test_the_report_is_whole_and_names_stay_text(spots, result, tmp_path):
    name = "'&lt;b.png" if ON_WINDOWS else "<b onclick=x>&.png"  # Windows allows no < in a name
    shutil.copy(spots.path(spots[0].key), tmp_path / name)
    hostile = replace(
        result, title="<script>", outcomes=[replace(result.outcomes[0], key=Key(name)), *result.outcomes[1:]]
    )
    report.write_report(tmp_path / "r.html", replace(spots, root=tmp_path, name="<i>"), [hostile, result])
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert ("&#x27;&amp;lt;b.png" if ON_WINDOWS else "&lt;b onclick=x&gt;&amp;.png") in page
    assert not any(raw in page for raw in ("<script", "<b ", "<i>", 'src="http', str(tmp_path)))
    assert all(
        part in page
        for part in (
            "spots-7.png",
            "project-out",
            "aam-workbench 0.",
            f"{result.summary()['point_error_mean']:.2f}",
        )
    )


def test_every_suggested_sweep_is_a_recipe():
    recipe = PAPER.using(texture="mppca")
    offered = sweeps.suggestions(recipe)
    assert [
        each.texture.components
        for each in sweeps.sweep(recipe, "texture.components", offered["texture.components"])
    ] == [1, 2, 3, 4, 5]
    assert all(
        len(sweeps.sweep(recipe, path, values)) == len(values) for path, values in offered.items() if values
    )


def test_planted_mistakes_are_found_with_their_reasons(leaves):
    examples, size = list(leaves.annotated())[:24], object_size(leaves[0].points)
    swapped, stray = examples[3].points.copy(), examples[8].points.copy()
    swapped[[2, 3]], stray[5] = swapped[[3, 2]], stray[5] + 0.1 * size
    planted = {
        3: (swapped, "swapped with"),
        8: (stray, "a stray point"),
        12: (examples[12].points[leaves.scheme.mirror_order()], "mirrored or reversed"),
        17: (examples[17].points[::-1], "mirrored or reversed"),
        20: (examples[20].points + 0.15 * size, "wrong place"),
    }
    for index, (points, _) in planted.items():
        examples[index] = replace(examples[index], points=points)
    found = {each.key: each for each in checks.check(leaves.subset(examples))[:5]}
    for index, (_, reason) in planted.items():
        assert reason in found[examples[index].key].reason
        repaired = found[examples[index].key].repair.applied_to(examples[index], leaves.scheme)
        gaps = np.linalg.norm(repaired.points - leaves.annotated()[index].points, axis=1)
        assert gaps.mean() <= (0.02 * size if index in (8, 20) else 0)  # those two take the fit's points
    assert found[examples[8].key].landmark == leaves.scheme.names[5]


def test_a_picture_of_an_object_is_black_beyond_the_image():
    picture, _ = object_picture(np.full((20, 200), 200, np.uint8), np.array([(9.5, 60), (9.5, 140)]), 100)
    assert np.asarray(picture)[..., 0].mean(axis=1).tolist() == [0] * 40 + [200] * 20 + [0] * 40


def test_a_protocol_limits_the_training_images_and_sets_the_displacement(spots, result):
    few = workbench.evaluate(spots, PAPER, folds=3, training_images=3, displacement=0)
    assert few.title == "paper, training_images=3, displacement=0"
    outcome = few.outcomes[4]
    used = few.training_set(spots.root, outcome.fold)
    assert len(used) == 3
    assert outcome.key not in [each.key for each in used]
    model = workbench.train(used, PAPER)
    assert np.allclose(outcome.start, start_near(model, outcome.truth, False))
    assert np.allclose(model.fit(spots.pixels(spots[4]), outcome.start).points, outcome.points)
    assert few.difference_from(result) is not None


def test_runs_are_named_by_what_sets_them_apart_and_known_when_they_recur(spots, result):
    def named(*runs):
        return sweeps.short_names(
            [
                replace(result, title=run.title(), recipe=run.recipe.to_dict(), protocol=run.protocol)
                for run in runs
            ]
        )

    base = sweeps.Run(PAPER, Protocol(folds=3))
    assert named(base) == ["paper"]
    presets = [base._replace(recipe=Recipe.preset(name)) for name in ("default", "light")]
    assert named(*presets) == ["default", "light"]
    assert named(base, base) == ["paper", "paper (2)"]
    assert named(*sweeps.sweep_run(base, "fitter", ["project-out", "cascade"])) == [
        "fitter=project-out",
        "fitter=cascade",
    ]
    assert named(*sweeps.sweep_run(base, "training_images", ["2", "all"])) == [
        "training_images=2",
        "training_images=all",
    ]
    cascade = base._replace(recipe=PAPER.using(fitter="cascade"))
    one, other = sweeps.sweep_run(cascade, "search.iterations", [5, 6])  # which the cascade ignores
    assert (one.settings(), one.title()) == (other.settings(), other.title())

    assert base.gave(result, spots)
    assert not sweeps.sweep_run(base, "displacement", [9])[0].gave(result, spots)
    assert not base.gave(
        result, spots.subset([spots[0].with_points(0, (5, 5), State.PLACED), *spots.examples[1:]])
    )


def test_lost_fits_stay_off_the_axis_and_no_colour_repeats(result):
    lost = [replace(each, points=each.points + 250) for each in result.outcomes[:3]]
    errors.cumulative(figure := Figure(), [replace(result, outcomes=[*lost, *result.outcomes[3:]])] * 12)
    [axes] = figure.axes
    assert axes.get_xlim()[1] < 10
    assert "36 of 120" in axes.get_xlabel()
    assert len({line.get_color() for line in axes.lines}) == 12
    assert len(set(series_colours(100))) == 100


def test_the_learning_curve_is_against_the_images_really_trained_on(result):
    errors.against_swept(
        figure := Figure(), [result, replace(result, protocol=Protocol(folds=3, training_images=2))]
    )
    assert figure.axes[0].lines[0].get_xdata() == pytest.approx([2, 20 / 3])


@pytest.mark.filterwarnings("error:Glyph")
def test_a_name_in_japanese_takes_its_letters_from_an_installed_font(tmp_path, monkeypatch):
    font = FontBuilder(1000)
    font.setupGlyphOrder([".notdef", "wing"])
    font.setupCharacterMap({ord("翅"): "wing"})
    font.setupGlyf({name: TTGlyphPen(None).glyph() for name in (".notdef", "wing")})
    font.setupHorizontalMetrics(dict.fromkeys((".notdef", "wing"), (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Meiryo", "styleName": "Regular", "psName": "Meiryo"})
    font.setupOS2()
    font.setupPost()
    font.save(tmp_path / "font.ttf")
    monkeypatch.setattr(fontManager, "ttflist", list(fontManager.ttflist))
    fontManager.addfont(tmp_path / "font.ttf")
    monkeypatch.setattr(style, "_fonts", style._fonts.__wrapped__)
    save_figure(partial(style.say, text="翅 1"), tmp_path / "name.png")
