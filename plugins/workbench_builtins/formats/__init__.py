"""The built-in annotation formats."""

from workbench.api import Component, hookimpl
from workbench_builtins.formats.bare_points import BarePoints
from workbench_builtins.formats.coco import Coco
from workbench_builtins.formats.cvat import Cvat
from workbench_builtins.formats.deeplabcut import DeepLabCut, DeepLabCutStore
from workbench_builtins.formats.deeplabcut_predictions import DeepLabCutPredictions, DeepLabCutPredictionStore
from workbench_builtins.formats.deeplabcut_project import DeepLabCutProject
from workbench_builtins.formats.dlib import Dlib
from workbench_builtins.formats.dltdv import Dltdv
from workbench_builtins.formats.imagej import ImageJ, Roi
from workbench_builtins.formats.label_studio import LabelStudio
from workbench_builtins.formats.labelme import Labelme
from workbench_builtins.formats.ljson import Ljson
from workbench_builtins.formats.morphoj import MorphoJ
from workbench_builtins.formats.morphologika import Morphologika
from workbench_builtins.formats.napari_points import NapariPoints
from workbench_builtins.formats.native import NativeTable
from workbench_builtins.formats.ntsys import Ntsys
from workbench_builtins.formats.point_lists import Asf, Pts, Tem
from workbench_builtins.formats.sleap import Sleap
from workbench_builtins.formats.sleap_analysis import SleapAnalysis
from workbench_builtins.formats.sleap_table import SleapTable
from workbench_builtins.formats.slicer import Slicer
from workbench_builtins.formats.stereomorph import StereoMorph
from workbench_builtins.formats.tps import Tps
from workbench_builtins.formats.via import Via
from workbench_builtins.formats.wide import WideTable
from workbench_builtins.formats.yolo import Yolo


@hookimpl
def workbench_components() -> list[type[Component]]:
    """The formats. A file is offered to those of its suffix in this order, so the most particular come first."""
    return [
        NativeTable,
        StereoMorph,
        DeepLabCut,
        DeepLabCutPredictions,
        SleapTable,
        NapariPoints,
        Via,
        Dltdv,
        ImageJ,
        WideTable,
        Morphologika,
        Yolo,
        MorphoJ,
        BarePoints,
        Tps,
        Ntsys,
        Pts,
        Asf,
        Tem,
        Ljson,
        Dlib,
        Cvat,
        Coco,
        Labelme,
        LabelStudio,
        Slicer,
        SleapAnalysis,
        DeepLabCutStore,
        DeepLabCutPredictionStore,
        DeepLabCutProject,
        Sleap,
        Roi,
    ]
