"""A level as named arrays. These names are part of the model file's format, and do not follow the fields'."""

import numpy as np

from workbench.appearance.combined import Combined
from workbench.appearance.frame import Frame
from workbench.appearance.level import Level
from workbench.appearance.shape_space import ShapeSpace
from workbench.contracts.appearance import Feature
from workbench.contracts.component import Arrays
from workbench.geometry.subspace import Subspace


def level_to_arrays(level: Level) -> dict[str, np.ndarray]:
    """All of a level but its feature, which the recipe names."""
    values = {
        "size": level.size,
        "feature": level.feature is not None,
        "frame/landmarks": level.frame.landmarks,
        "frame/triangles": level.frame.triangles,
        "frame/mask": level.frame.mask,
        "frame/anchors": level.frame.anchors,
        "frame/weights": level.frame.weights,
        "shape/mean": level.shape.mean,
        "shape/modes": level.shape.modes,
        "shape/variances": level.shape.variances,
        "shape/noise": level.shape.noise,
        "shape/centres": level.shape.centres,
        "shape/precisions": level.shape.precisions,
        "shape/weights": level.shape.weights,
        "texture/mean": level.texture.mean,
        "texture/basis": level.texture.basis,
        "texture/variances": level.texture.variances,
        "texture/noise": level.texture.noise,
        "texture/weight": level.texture.weight,
        "combined/mean": level.combined.mean,
        "combined/basis": level.combined.basis,
        "combined/variances": level.combined.variances,
        "combined/explained": level.combined.explained,
        "combined/shape_modes": level.combined.shape_modes,
        "combined/shape_weight": level.combined.shape_weight,
    }
    return {name: np.asarray(value) for name, value in values.items()}


def level_from_arrays(arrays: Arrays, feature: Feature, landmarks: int) -> Level:
    """The inverse of `level_to_arrays`, for a scheme of so many landmarks. Raises ValueError if damaged."""
    frame = Frame(
        landmarks=arrays["frame/landmarks"],
        triangles=arrays["frame/triangles"],
        mask=arrays["frame/mask"],
        anchors=arrays["frame/anchors"],
        weights=arrays["frame/weights"],
    )
    shape = ShapeSpace(
        mean=arrays["shape/mean"],
        modes=arrays["shape/modes"],
        variances=arrays["shape/variances"],
        noise=float(arrays["shape/noise"]),
        centres=arrays["shape/centres"],
        precisions=arrays["shape/precisions"],
        weights=arrays["shape/weights"],
    )
    texture = Subspace(
        mean=arrays["texture/mean"],
        basis=arrays["texture/basis"],
        variances=arrays["texture/variances"],
        noise=float(arrays["texture/noise"]),
        weight=float(arrays["texture/weight"]),
    )
    combined = Combined(
        mean=arrays["combined/mean"],
        basis=arrays["combined/basis"],
        variances=arrays["combined/variances"],
        explained=arrays["combined/explained"],
        shape_modes=int(arrays["combined/shape_modes"]),
        shape_weight=float(arrays["combined/shape_weight"]),
    )
    _check_sizes(frame, shape, landmarks)
    return Level(
        arrays["size"].item(), frame, shape, texture, combined, feature if arrays["feature"] else None
    )


def _check_sizes(frame: Frame, shape: ShapeSpace, landmarks: int) -> None:
    """Compiled kernels trust these sizes and indices, so a damaged file must stop here."""
    modes = len(shape.modes)
    if not (
        frame.landmarks.shape == shape.mean.shape == (landmarks, 2)
        and min(frame.mask.shape) > 1
        and frame.anchors.shape == frame.weights.shape == (len(frame.anchors), frame.mask.sum())
        and frame.anchors.dtype.kind == "u"
        and frame.anchors.max() < landmarks
        and shape.modes.shape == (modes, 2 * landmarks)
        and shape.centres.shape == (len(shape.weights), modes)
        and shape.precisions.shape == (len(shape.weights), modes, modes)
    ):
        raise ValueError("a level's arrays do not agree")
