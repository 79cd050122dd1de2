"""Curves, measurements and further passes, as values and in a project."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from workbench.data.example import Example, Key, State
from workbench.data.history import Change
from workbench.data.image_set import ImageSet
from workbench.data.measurement import Measurement
from workbench.data.passes import PassProject, pass_names, pass_of, with_blank_pass, without_pass
from workbench.data.project import ConflictError, Project
from workbench.data.scheme import Contour, Scheme
from workbench.errors import WorkbenchError
from workbench.geometry.polylines import resample, signed_area
from workbench.morphometrics import curves
from workbench.morphometrics.measurements import measure


def circle(count, radius=10.0, centre=(50, 50)):
    """Clockwise on the screen, from the top."""
    turns = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return centre + radius * np.column_stack([-np.cos(turns), np.sin(turns)])


def with_vein(root=Path(), count=3):
    examples = [Example.placed(Key(name), [(0, 0), (0, 8), (6, 0)]) for name in ("a.png", "b.png")]
    images = ImageSet(root, Scheme(names=("base", "tip", "side")), tuple(examples))
    images = curves.add_curve(images, "vein", count, "base", "tip")
    return images.subset([curves.with_trace(images[0], images.scheme, "vein", [(0, 0), (0, 8)]), images[1]])


def test_a_trace_is_spaced_evenly_round_its_corners():
    assert resample([(0, 0), (0, 0), (0, 3), (3, 3)], 4).tolist() == [[0, 0], [0, 2], [1, 3], [3, 3]]
    radii = np.linalg.norm(resample(circle(8), 50, closed=True, smooth=True) - 50, axis=1)
    assert radii == pytest.approx(10, abs=0.02)
    with pytest.raises(WorkbenchError, match="two different points"):
        resample([(1, 1), (1, 1)], 5)


@pytest.mark.parametrize(
    "trace", [[(0, 8), (0, 0)], [(0, x) for x in range(-3, 12)], [(0, 3), (0, 5)], [(0, 4), (0, 7.9)]]
)
def test_a_curve_runs_between_its_landmarks_however_it_was_traced(trace):
    images = with_vein()
    assert images.scheme.names[3:] == ("vein.1", "vein.2", "vein.3")
    traced = curves.with_trace(images[1], images.scheme, "vein", trace)
    assert traced.points == pytest.approx(np.array([(0, 0), (0, 8), (6, 0), (0, 2), (0, 4), (0, 6)]))
    assert traced.finished


def test_an_outline_runs_one_way_round_and_the_other_on_a_mirror_image():
    images = curves.add_curve(
        ImageSet(Path(), Scheme(), (Example.blank(Key("a"), 0),)), "rim", 8, closed=True
    )
    backwards = np.roll(circle(80)[::-1], 1, axis=0)
    plain = curves.with_trace(images[0], images.scheme, "rim", backwards)
    assert plain.points == pytest.approx(circle(8))
    mirrored = curves.with_trace(replace(images[0], mirrored=True), images.scheme, "rim", circle(80))
    assert signed_area(mirrored.points) > 0 > signed_area(plain.points)
    like = replace(mirrored, mirrored=False)
    assert signed_area(curves.with_trace(images[0], images.scheme, "rim", circle(80), like=like).points) > 0


def test_the_count_changes_everywhere_and_a_proposal_stays_one():
    images = with_vein()
    images = images.subset([*images, images[0].with_points(4, (0, 4), State.PROPOSED)])
    placed, blank, proposed = curves.set_count(images, "vein", 7)
    assert placed.points[3:] == pytest.approx(np.array([(0, x) for x in range(1, 8)]))
    assert (placed.count(State.PLACED), blank.count(State.UNPLACED), proposed.count(State.PROPOSED)) == (
        10,
        7,
        7,
    )
    with pytest.raises(WorkbenchError, match=r"partly placed on a\.png"):
        curves.set_count(images.subset([images[0].with_points(4, np.nan, State.MISSING)]), "vein", 7)


def test_a_drag_keeps_the_spacing_and_the_ends():
    images = with_vein(count=7)
    dragged = curves.respaced(images[0].with_points(1, (0, 16), State.PLACED), images.scheme, [1])
    assert dragged.points[3:, 1] == pytest.approx(np.arange(2, 16, 2), abs=0.01)
    assert dragged.points[:3].tolist() == [[0, 0], [0, 16], [6, 0]]


def test_curves_mirror_as_their_ends_do():
    images = ImageSet(Path(), Scheme(names=("top", "l", "r"), mirror_pairs=(("l", "r"),)), ())
    images = curves.add_curve(curves.add_curve(images, "left", 2, "top", "l"), "across", 2, "l", "r")
    assert images.scheme.mirror_order() is None
    images = curves.add_curve(images, "right", 2, "r", "top")
    assert images.scheme.mirror_order().tolist() == [0, 2, 1, 8, 7, 6, 5, 4, 3]


def measured_scheme():
    scheme = with_vein().scheme
    for each in (
        Measurement(name="span", kind="distance", landmarks=("tip", "side")),
        Measurement(name="corner", kind="angle", landmarks=("base", "tip", "side")),
        Measurement(name="vein length", kind="length", paths=("vein",)),
        Measurement(name="blade", kind="area", landmarks=("base", "tip", "side")),
        Measurement(name="share", kind="ratio", parts=("vein length", "span")),
        Measurement(name="depth", kind="ratio", parts=("blade", "span")),
    ):
        scheme = scheme.with_measurement(each)
    return scheme


def test_measurements_are_in_real_units_even_with_oblong_pixels():
    traced, untraced = with_vein()
    plain = measure(measured_scheme(), traced)
    assert list(map(str, plain.values())) == ["10 px", "36.87°", "8 px", "24 px²", "0.8", "2.4 px"]
    oblong = measure(measured_scheme(), replace(untraced, scale=0.5, unit="mm", aspect=2.5))
    assert list(map(str, oblong.values())) == ["8.5 mm", "61.93°", "", "15 mm²", "", "1.765 mm"]
    assert plain["span"].lines[0].tolist() == [[0, 8], [6, 0]]


def test_the_area_between_two_outlines():
    scheme = Scheme.numbered(8)
    paths = [
        Contour(landmarks=names, closed=True, name=name)
        for name, names in (("in", scheme.names[:4]), ("out", scheme.names[4:]))
    ]
    scheme = scheme.with_paths(paths).with_measurement(
        Measurement(name="wall", kind="area", paths=("in", "out"))
    )
    example = Example.placed(Key("a"), np.vstack([circle(4, 1), circle(4, 3)[::-1]]))
    assert measure(scheme, example)["wall"].value == pytest.approx(18 - 2)


def test_measurements_follow_renaming_and_go_with_what_they_need():
    images = replace(with_vein(), scheme=measured_scheme())
    values = [each.value for each in measure(images.scheme, images[0]).values()]
    changed = curves.set_count(curves.rename_path(images, 0, "rib"), "rib", 5)
    scheme = changed.scheme.with_landmarks(["root", *changed.scheme.names[1:]], {"base": "root"})
    assert scheme.paths[0].landmarks[:2] == ("root", "rib.1")
    assert [each.value for each in measure(scheme, changed[0]).values()] == pytest.approx(values)
    assert [each.name for each in scheme.with_landmarks(scheme.names[1:]).measurements] == ["span"]
    rest = curves.remove_curve(changed, "rib").scheme
    assert (len(rest), [each.name for each in rest.measurements]) == (3, ["span", "corner", "blade", "depth"])
    assert len(scheme.without_measurement("span").measurements) == 3


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"kind": "distance", "landmarks": ("tip",)}, "needs two landmarks"),
        ({"kind": "distance", "landmarks": ("tip", "nose")}, "not all are defined"),
        ({"kind": "area", "paths": ("vein",)}, "to be closed"),
        ({"kind": "ratio", "parts": ("new", "span")}, "not all are defined"),
    ],
)
def test_a_measurement_that_cannot_be_taken_is_refused(fields, message):
    with pytest.raises(WorkbenchError, match=message):
        measured_scheme().with_measurement(Measurement(name="new", **fields))


def test_a_second_pass_is_blind_is_saved_and_follows_the_scheme(tmp_path):
    first = with_vein(tmp_path)
    project = Project.create(tmp_path / "p.aamproj", first)
    project.store("model", b"the first pass's")
    project.apply(Change.between("Start", first, with_blank_pass(first, "Ann", [Key("a.png")])))
    second = PassProject(project, "Ann")
    [blank] = second.examples.values()
    assert np.isnan(blank.points).all()
    assert second.fetch("model") is None
    traced = curves.with_trace(blank, second.scheme, "vein", [(1, 0), (1, 8)])
    edit = Change("Trace", {blank.key: (blank, traced)})
    second.apply(edit)
    with pytest.raises(ConflictError):
        second.apply(edit)
    assert without_pass(project.image_set(), "Ann").examples == first.examples

    before = project.image_set()
    recount = Change.between("Recount", before, curves.set_count(before, "vein", 1))
    project.apply(recount)
    reopened = Project(project.path)
    assert pass_names(reopened.image_set()) == ["Ann"]
    [kept] = pass_of(reopened.image_set(), "Ann")
    assert kept.points[[0, 1, 3]] == pytest.approx(np.array([(1, 0), (1, 8), (1, 4)]))
    assert kept.states[2] == State.UNPLACED
    project.apply(recount.inverse())
    assert pass_of(project.image_set(), "Ann")[0] == traced
    project.close()
    reopened.close()
