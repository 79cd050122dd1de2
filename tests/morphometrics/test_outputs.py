"""The command, its files, clicks on figures, and the conformance checks."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.backend_bases import MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from tests.morphometrics.shapes import sample, two_groups, varied
from workbench import analyse
from workbench.api import Analysis, Chart, Findings, Marks, Specimens, Table
from workbench.cli import main
from workbench.io.write.export import export_set
from workbench.testing import analyses, checks_for


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs `analyse` beside points.csv, and gives its exit code, output and messages."""
    monkeypatch.chdir(tmp_path)
    export_set(replace(two_groups(), root=tmp_path), "points.csv")

    def run(words, source="points.csv"):
        with pytest.raises(SystemExit) as stop:
            main(["analyse", source, *words.split()])
        return (stop.value.code, *capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("words", "value"),
    [
        ("procrustes", "sizes"),
        ("pca --set colour=size", "variance_shares"),
        ("anova --set formula=kind*log(size)", "terms"),
        ("groups --set label=kind", "accuracy"),
        ("repeatability --set against=points.csv", "repeatability"),
    ],
)
def test_every_output_and_again(run, tmp_path, words, value):
    code, text, _ = run(words + " -o out.csv --figure out.svg")
    assert (code, text.splitlines()[1]) == (0, "Specimens: 24 placed, 0 accepted, 0 left out.")
    written = {path: path.read_bytes() for path in tmp_path.glob("out.*")}
    code, text, _ = run(words + " -o out.csv --figure out.svg --json")
    assert code == 0
    assert json.loads(text, parse_constant=pytest.fail)[value]
    assert len(written) == 2
    assert written == {path: path.read_bytes() for path in written}


def test_a_figure_has_the_size_that_is_asked_for(run, tmp_path):
    words = "procrustes --figure a.png --figure a.pdf --width 85 --height 60 --dpi 254"
    assert run(words)[0] == 0
    written = (tmp_path / "a.pdf").read_bytes()
    assert run(words)[0] == 0  # over its own earlier figures
    assert (tmp_path / "a.pdf").read_bytes() == written
    box = re.search(rb"MediaBox \[ 0 0 (\S+) (\S+)", written)
    assert [float(side) / 72 * 25.4 for side in box.groups()] == pytest.approx([85, 60])
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.size == (850, 600)
        assert picture.info["dpi"] == pytest.approx((254, 254))


def test_a_figure_never_replaces_a_photograph(run, tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "wing.png")
    before = (tmp_path / "wing.png").read_bytes()
    assert run("pca --figure wing.png --overwrite")[0] == 1
    assert (tmp_path / "wing.png").read_bytes() == before


def test_the_report_says_what_was_done(run, tmp_path):
    assert run("anova --set formula=kind --set permutations=49 --report r.html")[0] == 0
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.index("Shape varies with kind") < page.index("Specimens: 24")
    for words in (
        "24 specimens",
        "8 points",
        "shape ~ kind",
        "49 random permutations",
        "Goodall, C. (1991)",
        "Rohlf, F. J.",
    ):
        assert words in page
    assert "Bookstein" not in page  # nothing slid, and nothing was estimated


def test_a_result_in_a_notebook():
    result = analyse(two_groups(), "anova", formula="kind")
    assert repr(result).startswith("Shape varies with kind")
    assert len(repr(result)) < 400
    assert "image/svg+xml" in result._repr_html_()
    assert result.to_dataframe().set_index("term").loc["kind", "p"] == 0.001


def test_a_person_s_files_are_kept(run, tmp_path):
    points = (tmp_path / "points.csv").read_bytes()
    (tmp_path / "copy.csv").write_bytes(points)
    (tmp_path / "drawing.svg").write_text("<svg/>")
    assert "--overwrite" in run("procrustes -o copy.csv")[2]
    assert "--overwrite" in run("pca -o new.csv --figure drawing.svg")[2]
    assert "is an input" in run("pca -o points.csv --overwrite")[2]
    assert "is an input" in run("repeatability --set against=copy.csv -o copy.csv --overwrite")[2]
    assert (tmp_path / "copy.csv").read_bytes() == points
    assert not (tmp_path / "new.csv").exists()
    assert run("pca --table variance=copy.csv --overwrite")[0] == 0
    assert (tmp_path / "copy.csv").read_text().startswith("component,")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("pcoa", "choose from procrustes, pca"),
        ("pca --set colour", "OPTION=VALUE"),
        ("pca --set slide=yes", "slide cannot be yes"),
        ("pca --set sliders=absent.csv", "absent.csv cannot be read"),
        ("pca --figure grid=a.svg", "choose from: scores, shapes"),
        ("pca --figure a.svg --width 5", "from 20 to 1500 mm"),
        ("pca -o a.txt", "must end in .csv"),
        ("repeatability", "'against' must name"),
    ],
)
def test_mistakes_get_a_sentence(run, words, cause):
    code, _, message = run(words)
    assert code == 1
    assert cause in message


def test_labels_stay_text_in_every_output(run, tmp_path):
    export_set(sample(varied(8), tmp_path, kind=["=1+1", r"_<b>$\nope$"] * 4), "odd.csv")
    assert run("groups --table confusion=c.csv --figure f.svg --report r.html", "odd.csv")[0] == 0
    assert "'=1+1" in (tmp_path / "c.csv").read_text()
    assert "<b>" not in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert (tmp_path / "f.svg").read_text(encoding="utf-8").count(r">_&lt;b&gt;$\nope$<") == 2


def test_a_click_finds_the_specimen_and_the_shape():
    images = sample(varied(3), kind="aba")  # two components hold all of three shapes
    findings = analyse(images, "pca", colour="kind")
    canvas = FigureCanvasAgg(figure := Figure())
    marks = findings.figures["scores"].draw(figure)
    canvas.draw()

    def click(x, y):
        return MouseEvent("button_press_event", canvas, *figure.axes[0].transData.transform((x, y)))

    table = findings.tables["scores"]
    for row, aligned in zip(table.rows, analyse(images, "procrustes").annotations, strict=True):
        event = click(*(row[table.header.index(name)] for name in ("PC1", "PC2")))
        assert marks.specimen_at(event) == aligned.key
        assert marks.shape_at(event).points == pytest.approx(aligned.points, abs=2e-4)
    assert marks.specimen_at(click(0, 0)) is None


class Careless(Analysis):
    """Breaks the contract in the way that it is told to."""

    name = "careless"
    fault: str = ""

    def run(self, study):
        specimens = Specimens.of(study.images, proposals=self.fault == "proposals")
        values = {
            "count": len(specimens),
            "chance": np.random.default_rng().random() if self.fault == "chance" else 0,
        }
        if self.fault == "crash":
            values["first"] = specimens.keys[0]
        table = Table("", ["a"], [[1, 2] if self.fault == "ragged" else [1]])
        keys = specimens.keys[: 2 if self.fault == "marks" else 1]
        chart = Chart("", lambda figure: Marks({figure.add_subplot().scatter([0], [0]): keys}))
        return Findings(specimens.census, values=values, tables={"t": table}, figures={"f": chart})


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("ragged", analyses.check_findings_can_be_saved),
        ("marks", analyses.check_marks_are_specimens),
        ("chance", analyses.check_same_findings_each_time),
        ("proposals", analyses.check_proposals_left_out),
        ("crash", analyses.check_awkward_samples),
    ],
)
def test_checks_catch_their_faults(fault, check):
    check(Careless)
    with pytest.raises(AssertionError):
        check(Careless(fault=fault))


def test_the_manual_s_analysis_conforms(monkeypatch):
    page = (Path(__file__).parents[2] / "docs/analysis-plugins.md").read_text(encoding="utf-8")
    monkeypatch.setattr("workbench.register", lambda component: component, raising=False)
    exec(page.partition("```python")[2].partition("```")[0], names := {"__name__": "manual"})
    for check in checks_for(names["Elongation"]):
        check(names["Elongation"])
