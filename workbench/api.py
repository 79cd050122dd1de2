"""All that a plugin imports: the hook, the contracts, the value types and shared mathematics."""

from workbench.appearance.combined import Combined
from workbench.appearance.fitter import Fitter
from workbench.appearance.frame import Frame
from workbench.appearance.level import Level, View
from workbench.appearance.shape_space import ShapeSpace
from workbench.contracts.analysis import (
    Analysis,
    Chart,
    FileName,
    Findings,
    LabelName,
    LandmarkName,
    Marks,
    ShapeAnalysis,
    SourceName,
    Study,
    Table,
    VariableName,
)
from workbench.contracts.annotation_file import AnnotationFile, Point, UnrelatedFile
from workbench.contracts.appearance import Feature, ShapeModel, SubspaceModel, TextureModel, Warp
from workbench.contracts.component import (
    Arrays,
    Component,
    Preset,
    arrays_in,
    hookimpl,
    join_arrays,
    numbered_arrays,
)
from workbench.contracts.encoder import Encoder, Forward, Network, NoEncoder, Weights
from workbench.contracts.estimate import CORRELATION, PRESENCE, Estimate, Signs, Trial
from workbench.contracts.formats import Format, Holds, Record, RecordRun
from workbench.contracts.image import PreparedImage
from workbench.contracts.read_options import OptionNeeded, ReadOptions
from workbench.contracts.search import (
    Certainty,
    Detection,
    GeneralFitter,
    GeneralLocator,
    Hands,
    Locator,
    Start,
    Step,
)
from workbench.contracts.steps import Estimator, Refiner
from workbench.contracts.training import Annotated, Detail, Scene, TrainingSet
from workbench.data.blocks import Block
from workbench.data.decoders.sleap_package import packed_frames
from workbench.data.example import LIKELY, Example, Key, State
from workbench.data.hdf5 import checked_array, checked_member
from workbench.data.image_set import ImageSet
from workbench.data.images import as_8_bit, frame_times, has_steady_rate, is_image, load_image, natural_order
from workbench.data.measurement import Measurement
from workbench.data.names import distinct, file_names
from workbench.data.numbers import BadRecord
from workbench.data.scheme import Contour, Scheme
from workbench.data.tables import Row, write_rows
from workbench.data.zones import Zone
from workbench.errors import WorkbenchError
from workbench.geometry.contours import Outline, find_outlines, spread_out
from workbench.geometry.pins import Pins
from workbench.geometry.pose import (
    invert,
    is_mirrored,
    make_pose,
    mirror_pose,
    object_size,
    perturb_pose,
    pose_angle,
    pose_scale,
    similarity,
    transform,
    weighted_similarity,
)
from workbench.geometry.procrustes import (
    align,
    similarity_modes,
    steadiness,
    thinness,
    to_tangent,
)
from workbench.geometry.sampling import (
    COLOUR,
    GREY,
    bilinear_cell,
    brief_kernel,
    crop,
    kernel,
    kernel_part,
    sample_points,
    standardise,
)
from workbench.geometry.shape_prior import ShapePrior, smooth_correlation, smooth_covariance
from workbench.geometry.subspace import Subspace, principal_subspace
from workbench.geometry.upright import stand_upright
from workbench.morphometrics.alignment import Alignment
from workbench.morphometrics.anova import Term, procrustes_anova
from workbench.morphometrics.formulas import Formula
from workbench.morphometrics.individuals import Individuals, group_means
from workbench.morphometrics.labels import categories, in_natural_order, label_named
from workbench.morphometrics.measurements import units_of, values_of
from workbench.morphometrics.ordination import PrincipalComponents
from workbench.morphometrics.passes import as_pass_of
from workbench.morphometrics.permutations import permutation_test
from workbench.morphometrics.specimens import Census, Specimens, some_of
from workbench.morphometrics.units import Lengths
from workbench.morphometrics.variables import Variable
from workbench.plotting.colours import NEUTRAL, group_colour
from workbench.plotting.picture import SpecimenPicture
from workbench.plotting.scores import add_legend, draw_scores
from workbench.plotting.shapes import Deformation, draw_shape

__all__ = [  # noqa: RUF022 (they are grouped by purpose, and the manual lists them in this order)
    # Components
    "Arrays",
    "Component",
    "Preset",
    "arrays_in",
    "hookimpl",
    "join_arrays",
    "numbered_arrays",
    "WorkbenchError",
    # Fitters, locators and encoders
    "Certainty",
    "Detection",
    "GeneralFitter",
    "GeneralLocator",
    "Hands",
    "Locator",
    "Start",
    "Step",
    "Estimator",
    "Refiner",
    "CORRELATION",
    "PRESENCE",
    "Estimate",
    "Signs",
    "Trial",
    "Annotated",
    "Detail",
    "Scene",
    "TrainingSet",
    "PreparedImage",
    "Encoder",
    "Forward",
    "Network",
    "NoEncoder",
    "Weights",
    # The appearance model
    "Feature",
    "ShapeModel",
    "SubspaceModel",
    "TextureModel",
    "Warp",
    "Combined",
    "Fitter",
    "Frame",
    "Level",
    "View",
    "ShapeSpace",
    "Subspace",
    "principal_subspace",
    # Geometry and sampling
    "Outline",
    "find_outlines",
    "spread_out",
    "Pins",
    "invert",
    "is_mirrored",
    "make_pose",
    "mirror_pose",
    "object_size",
    "perturb_pose",
    "pose_angle",
    "pose_scale",
    "similarity",
    "stand_upright",
    "transform",
    "weighted_similarity",
    "align",
    "similarity_modes",
    "steadiness",
    "thinness",
    "to_tangent",
    "COLOUR",
    "GREY",
    "bilinear_cell",
    "crop",
    "kernel",
    "brief_kernel",
    "kernel_part",
    "sample_points",
    "standardise",
    "ShapePrior",
    "smooth_correlation",
    "smooth_covariance",
    # Examples and images
    "LIKELY",
    "Example",
    "Key",
    "State",
    "ImageSet",
    "Contour",
    "Scheme",
    "Measurement",
    "Block",
    "Zone",
    "as_8_bit",
    "has_steady_rate",
    "is_image",
    "load_image",
    "natural_order",
    "frame_times",
    # Formats
    "Format",
    "Holds",
    "Record",
    "RecordRun",
    "AnnotationFile",
    "Point",
    "UnrelatedFile",
    "OptionNeeded",
    "ReadOptions",
    "BadRecord",
    "Row",
    "checked_array",
    "checked_member",
    "distinct",
    "file_names",
    "packed_frames",
    "write_rows",
    # Analyses
    "Analysis",
    "Chart",
    "FileName",
    "Findings",
    "LabelName",
    "LandmarkName",
    "Marks",
    "ShapeAnalysis",
    "SourceName",
    "Study",
    "Table",
    "VariableName",
    "Alignment",
    "Census",
    "Formula",
    "Individuals",
    "Lengths",
    "PrincipalComponents",
    "Specimens",
    "Term",
    "Variable",
    "as_pass_of",
    "categories",
    "group_means",
    "in_natural_order",
    "label_named",
    "permutation_test",
    "procrustes_anova",
    "some_of",
    "units_of",
    "values_of",
    "NEUTRAL",
    "Deformation",
    "SpecimenPicture",
    "add_legend",
    "draw_scores",
    "draw_shape",
    "group_colour",
]
