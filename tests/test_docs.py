"""The manual's code runs, its tables are current, and its links lead somewhere."""

import os
import pkgutil
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer

import workbench
import workbench_samples
from scripts import option_tables
from workbench import cli
from workbench.registry import installed
from workbench.testing import checks_for

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}


def python(folder, *words, path=""):
    done = subprocess.run(
        [sys.executable, *words],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_installed(project, folder):
    """Declare a project's entry points in `folder`, as installing it would."""
    declared = tomllib.loads((project / "pyproject.toml").read_text())["project"]
    (info := folder / f"{declared['name'].replace('-', '_')}-0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {declared['name']}\nVersion: {declared['version']}\n")
    lines = [f"{name} = {target}" for name, target in declared["entry-points"]["aam_workbench"].items()]
    (info / "entry_points.txt").write_text("\n".join(["[aam_workbench]", *lines]))


def test_the_tutorial_ends_in_a_working_plugin(tmp_path):
    text = (ROOT / "docs/plugin-tutorial.md").read_text(encoding="utf-8")
    for name, code in re.findall(r"[Ss]ave `([\w.]+)`.*?```\w+\n(.*?)```", text, re.DOTALL):
        (tmp_path / name).write_text(code)
    errors = dict(re.findall(r"(\S+): ([\d.]+) px", python(tmp_path, "compare.py")))
    assert list(errors) == ["patches", "project-out", "asm"]
    assert float(errors["patches"]) < 6  # starts are 8 px off
    assert "7 passed" in python(tmp_path, "-m", "pytest", "-q", "-p", "no:xvfb", "-p", "no:napari")
    as_installed(tmp_path, tmp_path)
    assert "fitter.radius=5" in python(tmp_path, "-m", "workbench", "plugins")


def test_the_example_plugin_works_once_installed(spot_folder, tmp_path):
    as_installed(ROOT / "plugins/example", tmp_path)
    source = str(ROOT / "plugins/example/src")
    recipe = ["--texture", "robust-pca", "--fitter", "robust", "--set", "fitter.cutoff=3"]
    python(tmp_path, "-m", "workbench", "train", spot_folder, "-o", "m.aam", *recipe, path=source)
    python(tmp_path, "-m", "workbench", "fit", "m.aam", spot_folder / "s7.png", "-o", "o.csv", path=source)
    assert (tmp_path / "o.csv").read_text().count("proposed") == 8
    with pytest.raises(AssertionError, match="install aam-workbench-example"):
        python(spot_folder, "-m", "workbench", "fit", tmp_path / "m.aam", ".", "-o", "o.csv")


@pytest.mark.parametrize(
    ("page", "sample", "name"), [("wing-study", "leaves", "wings"), ("outlines", "heart", "hearts")]
)
def test_the_commands_of_a_job_run(run, tmp_path, monkeypatch, page, sample, name):
    workbench_samples.copy(sample, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    text = (ROOT / f"docs/{page}.md").read_text(encoding="utf-8")
    commands = re.findall(r"^aam-workbench (?!open)(.*)", text, re.MULTILINE)
    assert len(commands) >= 3
    for command in commands:
        status, _, messages = run(*shlex.split(command))
        assert status == 0, f"{command}: {messages}"


def test_the_option_tables_are_current():
    assert option_tables.PAGE.read_text(encoding="utf-8") == option_tables.page()


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_index_lists_every_page():
    listed = re.findall(r"^- \[.+?\]\((?:\.\./)?(.+?)\)", PAGES["index.md"], re.MULTILINE)
    assert sorted(listed) == sorted({*PAGES, "CHANGELOG.md"} - {"index.md"})


def test_the_reference_has_every_public_name():
    assert set(workbench.__all__) <= set(re.findall(r"api:: workbench\.(\w+)", PAGES["api.md"]))


def test_every_command_that_is_shown_has_its_flags_and_options():
    shown = re.findall(r"^aam-workbench (\w.*)", "\n".join(PAGES.values()), re.MULTILINE)
    assert len(shown) > 30
    commands = typer.main.get_command(cli._app_for([line.split()[0] for line in shown])).commands
    analyses = {entry.component.name: entry.component for entry in installed().entries("analysis")}
    for line in shown:
        name, *words = shlex.split(line, comments=True)
        flags = {flag for parameter in commands[name].params for flag in parameter.opts}
        assert {word for word in words if word.startswith("-")} <= flags, line
        if name == "analyse":
            assert set(re.findall(r'--set "?(\w+)=', line)) <= set(analyses[words[1]].model_fields), line


def test_the_window_has_every_button_that_is_named():
    """On the users' pages, bold type is kept for the words of the window."""
    folders = ("workbench", "plugins/workbench_builtins")
    source = "".join(
        path.read_text(encoding="utf-8") for name in folders for path in (ROOT / name).rglob("*.py")
    )
    pages = re.findall(r"\]\(([\w-]+\.md)\)", PAGES["index.md"].partition("## How it works")[0])
    assert len(pages) > 10
    for page in pages:
        for bold in re.findall(r"\*\*(.+?)\*\*", " ".join(PAGES[page].split())):
            absent = [words for words in bold.split(" → ") if words not in source]
            assert not absent, page


def test_the_general_fitter_is_short_and_conforms():
    text = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
    code = re.search(r"### A general fitter.*?```python\n(.*?)```", text, re.DOTALL)[1]
    assert len(code.splitlines()) < 40
    exec(code, defined := {"__name__": "manual"})
    for check in checks_for(defined["PixelRegression"]):
        check(defined["PixelRegression"])


def test_the_ways_through_the_code_name_what_is_there():
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    places = re.findall(r"`([\w/]+)\.py:([\w.]+)`", text)
    assert len(places) > 20
    for path, name in places:
        package = (
            "workbench_builtins" if path.startswith(("locators/", "heatmaps/", "fitters/")) else "workbench"
        )
        module = f"{package}.{path.removesuffix('/__init__').replace('/', '.')}"
        assert pkgutil.resolve_name(f"{module}:{name}")
