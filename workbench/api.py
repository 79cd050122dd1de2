"""All that a plugin imports: the hook, the contracts, the value types and shared mathematics."""

from workbench.contracts.appearance import Feature, ShapeModel, SubspaceModel, TextureModel, Warp
from workbench.contracts.component import API_VERSION, Arrays, Component, Preset, hookimpl
from workbench.contracts.formats import *  # noqa: F403 (it lists its names in __all__)
from workbench.contracts.level import Level, View
from workbench.contracts.search import Annotated, Certainty, Fitter, Locator, Step, TrainingSet
from workbench.data.example import Example, Key, State
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Contour, Scheme
from workbench.errors import WorkbenchError
from workbench.geometry.combined import Combined
from workbench.geometry.frame import Frame
from workbench.geometry.pins import Pins
from workbench.geometry.pose import (
    flip_columns,
    invert,
    make_pose,
    object_size,
    perturb_pose,
    pose_angle,
    pose_scale,
    similarity,
    transform,
)
from workbench.geometry.procrustes import align, procrustes_mean, similarity_modes, to_tangent
from workbench.geometry.sampling import (
    COLOUR,
    GREY,
    as_image,
    bilinear_cell,
    crop,
    kernel,
    sample_points,
    standardise,
)
from workbench.geometry.shape_prior import ShapePrior, smooth_covariance
from workbench.geometry.shape_space import ShapeSpace
from workbench.geometry.subspace import Subspace, principal_subspace
