"""Every built-in passes every check, and every check catches a plugin made to break it."""

import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from pydantic import Field

from workbench.api import Step
from workbench.registry import installed
from workbench.testing import checks_for, formats, methods
from workbench_builtins.features import Grey
from workbench_builtins.fitters.compositional import ProjectOut
from workbench_builtins.subspaces import PcaTexture

BUILT_IN = [entry.component for entry in installed().entries() if entry.package == "aam-workbench"]
NATIVE = next(each for each in BUILT_IN if getattr(each, "native", False))
SHARED = {}


@pytest.mark.parametrize("component", BUILT_IN, ids=lambda each: f"{each.kind}-{each.name}")
def test_built_ins_conform(request, component):
    if getattr(component, "weights", None):
        request.getfixturevalue("weights")
    for check in checks_for(component):
        check(component)


class Undescribed(ProjectOut):
    """Has an option that says nothing."""

    name = "undescribed"
    knob: int = Field(1)


class Stretched(PcaTexture):
    name = "stretched"

    def learn(self, samples, weights):
        found = super().learn(samples, weights)
        return replace(found, basis=2 * found.basis)


class Unseeded(ProjectOut):
    name = "unseeded"

    def train(self, level, examples):
        arrays = super().train(level, examples)
        return arrays | {"hessian": arrays["hessian"] * np.random.default_rng().uniform(1, 2)}


class Scribbling(Grey):
    name = "scribbling"

    def compute(self, image):
        image *= 2
        return image


class Shoving(ProjectOut):
    name = "shoving"

    def search(self, level, arrays, view, pins):
        view.points += 0.1
        yield from super().search(level, arrays, view, pins)


class Forgetful(ProjectOut):
    name = "forgetful"

    def train(self, level, examples):
        SHARED[id(self)] = self
        return super().train(level, examples)

    def search(self, level, arrays, view, pins):
        return super().search(level, arrays, view, pins) if id(self) in SHARED else iter(())


class Backward(ProjectOut):
    name = "backward"

    def train(self, level, examples):
        arrays = super().train(level, examples)
        return arrays | {"descent": -arrays["descent"], "at_mean": -arrays["at_mean"]}


class Deaf(ProjectOut):
    name = "deaf"

    def search(self, level, arrays, view, pins):
        return super().search(level, arrays, view, pins.at({}))


class Stateful(ProjectOut):
    name = "stateful"

    def search(self, level, arrays, view, pins):
        SHARED["points"] = view.points
        time.sleep(0.005)
        yield Step(SHARED["points"])


class Transposing(NATIVE):
    name = "transposing"

    def write(self, path, scheme, records):
        super().write(
            path, scheme, [replace(each, points=[point[::-1] for point in each.points]) for each in records]
        )


class Brittle(NATIVE):
    name = "brittle"

    def read(self, file):
        return 1 / 0


@pytest.mark.parametrize(
    ("check", "component", "remedy"),
    [
        (methods.check_definition, Undescribed, "Describe the option knob"),
        (methods.check_orthonormal_basis, Stretched, "orthonormal"),
        (methods.check_same_result_for_same_seed, Unseeded, "default_rng"),
        (methods.check_inputs_unchanged, Scribbling, "Copy it first"),
        (methods.check_inputs_unchanged, Shoving, "`search` changed"),
        (methods.check_save_and_load, Forgetful, "as arrays"),
        (methods.check_recovers_displacement, Backward, "sign of the update"),
        (methods.check_holds_pins, Deaf, "solves_pins"),
        (methods.check_thread_safe, Stateful, "local variables"),
        (formats.check_round_trip, Transposing, r"\(x, y\)"),
        (formats.check_refuses_rubbish, Brittle, "file.record"),
    ],
)
def test_a_check_catches_its_fault(check, component, remedy):
    assert check in checks_for(component)
    with pytest.raises(AssertionError, match=remedy):
        check(component)
    assert component.name not in installed().names(component.kind)


def test_the_checks_need_neither_pytest_nor_a_display():
    code = "import sys, workbench.testing; sys.exit(bool({'pytest', 'napari', 'qtpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
