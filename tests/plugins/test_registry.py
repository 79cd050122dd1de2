import sys
from importlib.metadata import EntryPoint, entry_points

import numpy as np
import pytest

import workbench
from workbench.api import Fitter, Step
from workbench.errors import PluginError
from workbench.registry import GROUP, Registry, installed
from workbench.testing import harness

HEADER = "from workbench.api import *\nclass Good(Warp):\n    name = 'good'\n    def weights(self, mesh, pixels): ...\n"
HOOK = "\n@hookimpl\ndef workbench_components(): return [Bad, Good]\n"


@pytest.mark.parametrize(
    ("source", "error", "spares_its_siblings"),
    [
        ("import nothing_of_the_kind", "ModuleNotFoundError", False),
        ("raise SystemExit(3)", "SystemExit", False),
        ("", "no `workbench_components` hook", False),
        (HEADER + HOOK, "NameError", False),
        (HEADER + "class Bad(Good): name = 'piecewise-affine'" + HOOK, "in use by aam-workbench", True),
        (HEADER + "class Bad(Good): name = 'bad'; api_version = 99" + HOOK, "API version 99", True),
        (HEADER + "class Bad(Fitter): name = 'bad'" + HOOK, "does not define search", True),
        (HEADER + "class Bad(Good): name = 'bad'; size: int" + HOOK, "default for its option size", True),
        (HEADER + "Bad = 3" + HOOK, "not a subclass", True),
    ],
)
def test_a_broken_plugin_is_named_and_stops_nothing_else(
    tmp_path, monkeypatch, source, error, spares_its_siblings
):
    (tmp_path / "acme.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "acme", raising=False)
    registry = Registry([EntryPoint("acme", "acme", GROUP), *entry_points(group=GROUP)])
    [failure] = registry.failures
    assert failure.plugin == "acme"
    assert error in failure.error
    assert registry.entry("warp", "piecewise-affine").package == "aam-workbench"
    assert ("good" in registry.names("warp")) == spares_its_siblings


@pytest.mark.parametrize(
    ("step", "error"),
    [
        (lambda points: 1 / 0, "ZeroDivisionError"),
        (lambda points: points[:3], r"must hold \(8, 2\)"),
        (lambda points: points * np.nan, "NaN"),
    ],
)
def test_a_fitter_that_misbehaves_is_named(spots, step, error):
    class Wrong(Fitter):
        name = "wrong"

        def search(self, level, arrays, view, pins):
            yield Step(step(view.points))

    with installed().trying(Wrong), pytest.raises(PluginError, match=f"fitter 'wrong' failed.*{error}"):
        workbench.train(spots, workbench.Recipe.preset().using(fitter="wrong"))


def test_a_script_can_register_again_and_the_core_holds_pins_for_it(spots):
    with installed().trying(installed().entry("fitter", "asm").component):  # restores the registry after
        for shift in (5, 0):

            @workbench.register
            class Still(Fitter):
                name = "still"
                by: int = shift

                def search(self, level, arrays, view, pins):
                    yield Step(view.points + self.by)

        model = workbench.train(spots, workbench.Recipe.preset().using(fitter="still"))
    pixels, truth = harness.draw(100)
    assert np.allclose(model.fit(pixels, truth).points, truth)
    assert np.allclose(model.fit(pixels, truth, {1: (40, 90)}).points[1], (40, 90))
