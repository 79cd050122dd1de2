"""The built-in annotation formats."""

from workbench.api import Component, hookimpl
from workbench_builtins.formats.coco import Coco
from workbench_builtins.formats.deeplabcut import DeepLabCut
from workbench_builtins.formats.dlib import Dlib
from workbench_builtins.formats.ljson import Ljson
from workbench_builtins.formats.native import NativeTable
from workbench_builtins.formats.point_lists import Asf, Pts, Tem
from workbench_builtins.formats.tps import Tps
from workbench_builtins.formats.viewers import ImageJ, NapariPoints
from workbench_builtins.formats.wide import WideTable


@hookimpl
def workbench_components() -> list[type[Component]]:
    # Tables are offered to these in order, so the most particular come first.
    return [NativeTable, DeepLabCut, NapariPoints, WideTable, ImageJ, Tps, Pts, Asf, Tem, Ljson, Dlib, Coco]
