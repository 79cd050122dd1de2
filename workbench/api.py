"""All that a plugin imports: the hook, the contracts, the value types and shared mathematics."""

from workbench.appearance.combined import Combined
from workbench.appearance.fitter import Fitter
from workbench.appearance.frame import Frame
from workbench.appearance.level import Level, View
from workbench.appearance.shape_space import ShapeSpace
from workbench.contracts.analysis import *  # noqa: F403 (it lists its names in __all__)
from workbench.contracts.appearance import Feature, ShapeModel, SubspaceModel, TextureModel, Warp
from workbench.contracts.component import (
    API_VERSION,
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
from workbench.contracts.formats import *  # noqa: F403 (it lists its names in __all__)
from workbench.contracts.image import PreparedImage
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
from workbench.data.example import LIKELY, Example, Key, State
from workbench.data.image_set import ImageSet
from workbench.data.images import frame_times
from workbench.data.measurement import Measurement
from workbench.data.scheme import Contour, Scheme
from workbench.data.zones import Zone
from workbench.errors import WorkbenchError
from workbench.geometry.contours import Outline, find_outlines, spread_out
from workbench.geometry.pins import Pins
from workbench.geometry.pose import (
    flip_columns,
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
    procrustes_mean,
    similarity_modes,
    steadiness,
    thinness,
    to_tangent,
)
from workbench.geometry.sampling import (
    COLOUR,
    GREY,
    as_image,
    bilinear_cell,
    crop,
    kernel,
    kernel_part,
    sample_points,
    standardise,
)
from workbench.geometry.shape_prior import ShapePrior, smooth_correlation, smooth_covariance
from workbench.geometry.subspace import Subspace, principal_subspace
from workbench.morphometrics import *  # noqa: F403 (it lists its names in __all__)
from workbench.plotting import *  # noqa: F403 (it lists its names in __all__)
