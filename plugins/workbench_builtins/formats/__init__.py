"""The built-in annotation formats."""

from workbench.api import Component, hookimpl
from workbench_builtins.formats.native import NativeTable
from workbench_builtins.formats.point_lists import Asf, Pts, Tem
from workbench_builtins.formats.tps import Tps


@hookimpl
def workbench_components() -> list[type[Component]]:
    return [NativeTable, Tps, Pts, Asf, Tem]
