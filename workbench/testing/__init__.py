"""Conformance checks for plugin authors. This package does not import pytest.

    @pytest.mark.parametrize("check", workbench.testing.checks_for(MyFitter))
    def test_conformance(check):
        check(MyFitter)

Each check takes a component class, or an instance with options set, and raises an AssertionError
that says what to fix.
"""

from collections.abc import Callable
from typing import Any

from workbench.contracts.component import Component
from workbench.contracts.encoder import NoEncoder
from workbench.contracts.formats import Format
from workbench.testing import analyses, encoders, formats, methods

Check = Callable[[Any], None]

_OF_METHODS: list[Check] = [
    methods.check_same_result_for_same_seed,
    methods.check_inputs_unchanged,
    methods.check_save_and_load,
    methods.check_recovers_displacement,
    methods.check_holds_pins,
    methods.check_thread_safe,
]


def checks_for(component: type[Component] | Component) -> list[Check]:
    """The checks that apply to a component of any kind."""
    if component.kind == "analysis":
        return [methods.check_definition, *analyses.CHECKS]
    if component.kind == "encoder":
        return [methods.check_definition, *([] if component.name == NoEncoder.name else encoders.CHECKS)]
    if component.kind == "format":
        kind = component if isinstance(component, type) else type(component)
        checks = [methods.check_definition, formats.check_refuses_rubbish]
        if issubclass(kind, Format) and kind.can_write():
            checks.append(formats.check_round_trip)
        return checks
    if component.kind in ("shape", "texture"):
        return [methods.check_definition, methods.check_orthonormal_basis, *_OF_METHODS]
    return [methods.check_definition, *_OF_METHODS]
