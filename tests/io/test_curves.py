"""Curves, measurements and passes in files: TPS, the native table, masks, and the export for R."""

import csv
import json
import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from skimage.draw import polygon2mask

from tests.files import draw, write
from workbench import WorkbenchError, analyse, open_set
from workbench.cli import main
from workbench.data.example import Example, Key, State
from workbench.data.history import Change
from workbench.data.image_set import ImageSet
from workbench.data.measurement import Measurement
from workbench.data.passes import pass_of
from workbench.data.project import Project
from workbench.data.scheme import Scheme
from workbench.geometry.outlines import dice, filled
from workbench.io.masks import read_masks, write_masks
from workbench.io.outputs import OverwriteError
from workbench.io.passes import keeping_both
from workbench.io.projects import open_project, plan_import
from workbench.io.read.sources import open_points
from workbench.io.write.export import export_set
from workbench.io.write.for_statistics import export_for_statistics
from workbench.io.write.proposals import ProposalFile, WrittenFit
from workbench.morphometrics import curves
from workbench.morphometrics.traces import traces_as_curves


def tps(image, *traces):
    runs = "".join(f"POINTS={len(each)}\n" + "".join(f"{x} {y}\n" for x, y in each) for each in traces)
    return f"LM=3\n10 10\n50 10\n30 40\nCURVES={len(traces)}\n{runs}IMAGE={image}\n"


def line(count, y=10):
    return [(x, y) for x in np.linspace(10, 50, count)]


def ellipse(count, radii, turn=0.0):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    points = (-radii[0] * np.cos(angles) + 1j * radii[1] * np.sin(angles)) * np.exp(1j * turn) + 50.3 + 90.4j
    return np.column_stack([points.real, points.imag])


def run(*words):
    with pytest.raises(SystemExit) as stop:
        main([str(word) for word in words])
    return stop.value.code


@pytest.fixture
def wings(tmp_path):
    """Eight specimens with a vein from base to tip, a scale, a label and a measurement."""
    names = [f"w {number}.png" for number in range(8)]
    draw(tmp_path / "wings", *names)
    rng = np.random.default_rng(0)
    corners = np.array([(60, 20), (60, 150), (20, 50)])
    details = {"scale": 0.1, "unit": "mm", "labels": {"sex": "f"}}
    examples = [Example.placed(Key(name), corners + rng.normal(0, 2, (3, 2)), **details) for name in names]
    images = ImageSet(tmp_path / "wings", Scheme(names=("base", "tip", "side")), tuple(examples))
    images = curves.add_curve(images, "vein", 5, "base", "tip")
    scheme = images.scheme.with_measurement(
        Measurement(name="span", kind="distance", landmarks=("base", "tip"))
    )
    traced = [
        curves.with_trace(each, scheme, "vein", [rng.normal((80, 80), 3), each.points[1]], True)
        for each in images
    ]
    return replace(images, scheme=scheme, examples=tuple(traced))


@pytest.fixture
def hearts(tmp_path):
    draw(tmp_path / "hearts", "a.png", "b.png")
    blanks = tuple(Example.blank(Key(name), 0) for name in ("a.png", "b.png"))
    images = ImageSet(tmp_path / "hearts", Scheme(), blanks)
    for name in ("cavity", "wall"):
        images = curves.add_curve(images, name, 64, closed=True)
    points = np.vstack([ellipse(64, (15, 20)), ellipse(64, (30, 40))])
    return images.subset([Example.placed(Key("a.png"), points), images[1].with_proposal(points)])


def test_traces_of_any_counts_in_any_files_become_one_curve(tmp_path):
    draw(tmp_path, "a.png", "b.png", "c.png")
    for name, count in (("a", 3), ("b", 5), ("c", 9)):
        write(tmp_path / f"{name}.tps", tps(f"{name}.png", line(count)))
    images = open_set(tmp_path)
    [curve] = images.scheme.curves
    assert curve.landmarks == ("1", "curve 1.1", "curve 1.2", "curve 1.3", "2")
    for example in images:
        assert example.points[3:].tolist() == [[90, 20], [90, 30], [90, 40]]
        assert example.finished and not example.curves


def test_traces_of_one_count_go_back_to_tps_as_they_came(tmp_path):
    draw(tmp_path, "a.png", "b.png")
    traces = ([(11, 12), (13, 14), (40, 15)], line(4), [(1, 2), (9, 2), (5, 8), (1, 2)])
    images = open_set(write(tmp_path / "in.tps", tps("a.png", *traces) + tps("b.png", *traces)))
    assert [(each.anchors, each.closed) for each in images.scheme.curves] == [
        (("", ""), False),
        (("1", "2"), False),
        (("", ""), True),
    ]
    export_set(images, tmp_path / "out.tps")

    def numbers(name):
        rows = (tmp_path / name).read_text().splitlines()
        return [float(word) for row in rows if row[0] != "I" for word in row.split("=")[-1].split()]

    assert numbers("out.tps") == pytest.approx(numbers("in.tps"), abs=1e-5)


def test_an_exported_tps_still_matches_its_project_and_its_table(wings):
    proposed = wings[0].with_points(4, (70, 70), State.PROPOSED)
    losses = export_set(wings.subset([proposed, *wings.examples[1:]]), wings.root / "out.tps")
    assert "'vein' of w 0.png" in " ".join(losses)
    back = open_set(wings.root / "out.tps")
    assert back[0].states.tolist() == [State.PLACED] * 3 + [State.UNPLACED] * 5
    assert analyse(wings, "repeatability", against=back)["repeatability"] == pytest.approx(1)
    export_set(wings, wings.root / "table.csv")
    assert open_set(wings.root).scheme == wings.scheme
    with closing(Project.create(wings.root / "p.aamproj", wings)) as project:
        plan = plan_import(project, back)
        assert (plan.replaced, plan.replacing.scheme) == (0, None)


def test_a_tps_file_does_not_lose_a_curve_unasked(wings):
    export_set(wings, wings.root / "out.tps")
    untraced = wings.subset(each.with_points(4, np.nan, State.UNPLACED) for each in wings)
    with pytest.raises(OverwriteError, match="curve 1"):
        export_set(untraced, wings.root / "out.tps")


def test_fits_keep_their_curves(wings):
    proposals = [WrittenFit(Example.blank(each.key, 8).with_proposal(each.points), {}) for each in wings]
    ProposalFile(wings.root / "fits.csv").write(wings.scheme, proposals)
    assert open_set(wings.root / "fits.csv").scheme == wings.scheme


def test_an_import_brings_its_curves_to_a_project_of_landmarks(wings):
    export_set(wings, wings.root / "out.tps")
    export_set(wings, wings.root / "table.csv")
    bare = curves.remove_curve(wings, "vein")
    bare = replace(bare, scheme=bare.scheme.without_measurement("span"))
    with closing(Project.create(wings.root / "p.aamproj", bare)) as project:
        assert plan_import(project, open_set(wings.root / "table.csv")).adding.scheme[1] == wings.scheme
        project.apply(plan_import(project, open_set(wings.root / "out.tps")).adding)
        assert project.scheme.curves[0].anchors == ("base", "tip")
        assert project.image_set()[3].points == pytest.approx(wings[3].points, abs=1e-4)


def test_a_project_keeps_its_traces_until_they_are_made_curves(tmp_path):
    draw(tmp_path, "a.png", "b.png")
    source = write(tmp_path / "in.tps", tps("a.png", line(3, 20)) + tps("b.png", line(3, 20)))
    trace = ((80.0, 10.0), (80.0, 30.0), (80.0, 50.0))
    old = [Example.placed(each.key, each.points[:3], curves=(trace,)) for each in open_set(source)]
    Project.create(tmp_path / "landmarks.aamproj", ImageSet(tmp_path, Scheme.numbered(3), tuple(old))).close()
    with closing(open_project(tmp_path)[0]) as project:
        before = project.image_set()
        assert list(before) == old
        assert plan_import(project, open_set(source)).replacing.empty
        change = Change.between("Make curves", before, traces_as_curves(before)[0])
        project.apply(change)
        assert np.array_equal(project.image_set()[1].points[3:], trace)
        project.apply(change.inverse())
        assert list(project.image_set()) == old


def test_the_scheme_goes_beside_the_table_and_is_not_lost(wings):
    export_set(wings, wings.root / "t.csv")
    export_set(curves.set_count(wings, "vein", 3), wings.root / "other.csv")
    assert open_set(wings.root / "t.csv").scheme == wings.scheme
    with pytest.raises(OverwriteError, match=r"t\.scheme\.json"):
        export_set(replace(wings, scheme=wings.scheme.without_measurement("span")), wings.root / "t.csv")


def test_measure_has_a_row_an_example_in_one_unit(wings, tmp_path, capsys):
    first = wings[0].with_points([0, 1], [(10, 10), (40, 50)], State.PLACED)
    examples = [
        first,
        replace(first, key=wings[1].key, scale=0.02, unit="cm").with_points(2, np.nan, State.UNPLACED),
        replace(first, key=wings[2].key, scale=None, unit=""),
        wings[3].with_points(0, (1, 1), State.PROPOSED),
    ]
    Project.create(wings.root / "landmarks.aamproj", wings.subset(examples)).close()
    assert not run("analyse", wings.root, "measure", "-o", tmp_path / "m.csv", "--json")
    result = json.loads(capsys.readouterr().out)
    assert [row["span"] for row in result["rows"]] == [pytest.approx(5), pytest.approx(10), None]
    assert result["units"] == {"span": "mm"}
    assert (tmp_path / "m.csv").read_text().splitlines()[0] == "image,frame,object,span,unit,sex"


def test_curves_slide_unless_told_not_to(wings, tmp_path):
    table = write(tmp_path / "s.csv", "1,4,5\n4,5,6\n5,6,7\n6,7,8\n7,8,2\n")
    slid = analyse(wings, "pca")["variances"]
    assert slid == analyse(wings, "pca", sliders=table)["variances"]
    assert slid != analyse(wings, "pca", slide="none")["variances"]


def test_an_import_can_be_a_second_pass(wings):
    other = wings.subset(replace(each, points=each.points + np.array([3, 4])) for each in wings.examples[:5])
    with closing(Project.create(wings.root / "landmarks.aamproj", wings)) as project:
        project.apply(keeping_both(project, plan_import(project, other), "Ann").change)
    kept = open_set(wings.root)
    assert [replace(each, passes={}) for each in kept] == list(wings)
    assert pass_of(kept, "Ann").examples == other.examples
    for options in ({"against": "Ann"}, {}):
        result = analyse(wings.root, "repeatability", **options)
        assert (result["specimens"]["used"], result["landmarks"][0]["error"]) == (5, pytest.approx(0.5))
    assert "not: Ann" in " ".join(export_set(kept, wings.root / "t.csv"))


def test_the_export_for_r_has_the_same_shapes_and_sizes(wings, tmp_path):
    mirrored = replace(wings[1], points=wings[1].points * (1, -1) + (0, 199), mirrored=True)
    oblong = replace(wings[2], points=wings[2].points / (2, 1), aspect=2.0)
    unreviewed = wings[7].with_points(0, (5, 5), State.PROPOSED)
    images = wings.subset([wings[0], mirrored, oblong, *wings.examples[3:7], unreviewed])
    Project.create(wings.root / "landmarks.aamproj", images).close()
    assert not run("export-shapes", wings.root, tmp_path / "r.tps")
    assert (tmp_path / "r_sliders.csv").read_text().split()[:2] == ["before,slide,after", "1,4,5"]
    rows = list(csv.DictReader((tmp_path / "r_covariates.csv").read_text().splitlines()))
    assert [(row["ID"], row["reflected"], row["sex"]) for row in rows[:2]] == [
        ("w_0", "0", "f"),
        ("w_1", "1", "f"),
    ]
    ours = analyse(wings.subset(wings.examples[:7]), "procrustes")
    theirs = analyse(
        open_points(tmp_path / "r.tps"), "procrustes", sliders=tmp_path / "r_sliders.csv", reflect="marked"
    )
    for name in ("sizes", "distances"):
        assert theirs[name] == pytest.approx(ours[name], abs=1e-5)
    with pytest.raises(WorkbenchError, match="no longer lie on"):
        open_set(tmp_path / "r.tps")
    export_for_statistics(images, tmp_path / "r.tps")
    write(tmp_path / "r_covariates.csv", "ID,image,frame,mass\n")
    with pytest.raises(OverwriteError, match="r_covariates"):
        export_for_statistics(images, tmp_path / "r.tps")


def test_filling_agrees_with_scikit_image():
    outline = np.random.default_rng(0).uniform(-20, 120, (9, 2))
    assert np.array_equal(filled(outline, (90, 100)), polygon2mask((90, 100), outline))


def test_outlines_go_to_masks_and_come_back(hearts, tmp_path):
    assert "b.png" in write_masks(hearts, tmp_path / "masks")[0]
    assert sorted(path.name for path in (tmp_path / "masks").iterdir()) == ["a.png", "labels.csv"]
    mask = np.array(Image.open(tmp_path / "masks/a.png"))
    assert np.bincount(mask.ravel())[1:] == pytest.approx([np.pi * 300, np.pi * 900], rel=0.015)
    out = tmp_path / "out.csv"
    assert not run("import-masks", hearts.root, tmp_path / "masks", "-o", out, "--points", 64)
    back = open_set(out)
    assert back.scheme == hearts.scheme
    for ring in (slice(64), slice(64, None)):
        assert dice(back[0].points[ring], hearts[0].points[ring]) > 0.98
    assert not run("export-masks", out, tmp_path / "masks")
    assert read_masks(hearts, tmp_path / "masks")[0][0] == hearts[0]


def test_masks_replace_no_image_and_no_persons_mask(hearts, tmp_path):
    with pytest.raises(WorkbenchError, match="taken for images"):
        write_masks(hearts, hearts.root, overwrite=True)
    draw(tmp_path / "masks", "a.png", size=(20, 20))
    with pytest.raises(OverwriteError):
        write_masks(hearts, tmp_path / "masks")
    with pytest.raises(WorkbenchError, match="is 20 × 20 pixels"):
        read_masks(hearts, tmp_path / "masks")


def test_outlines_from_masks_start_at_the_same_place_however_they_lie(tmp_path):
    draw(tmp_path / "eggs", "a.png", "b.png")
    (tmp_path / "masks").mkdir()
    egg = ellipse(200, (40, 20))
    egg[:, 1] = 90 + (egg[:, 1] - 90) * (egg[:, 0] / 50)
    Image.fromarray(filled(egg, (100, 200))).save(tmp_path / "masks/a_mask.png")
    Image.fromarray(filled(egg, (100, 200))[::-1, ::-1]).save(tmp_path / "masks/b.tif")
    first, second = read_masks(open_set(tmp_path / "eggs"), tmp_path / "masks")[0]
    assert (99, 199) - second.points == pytest.approx(first.points, abs=1)


def test_real_curves_keep_every_point(shared, tmp_path):
    images = open_points(shutil.copy(shared / "formats/tps/trilobite_curves_first5.tps", tmp_path))
    assert [len(curve.landmarks) for curve in images.scheme.curves] == [12, 20, 20, 20]
    assert "64 semilandmarks slid" in " ".join(analyse(images, "pca").notes)
