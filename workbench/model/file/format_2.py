"""Model files of format 2, brought to format 3 as they are read.

Format 2 kept the heat maps and the error model inside the cascade, and left some numbers in the code. The numbers
here are those that its models were trained with, or that stand in for what they lack, so none may ever change.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench.contracts.component import Arrays, arrays_in, join_arrays, numbered_arrays
from workbench.geometry.pose import object_size

_DINOV2_BLOCKS = {"early_block": 4, "late_block": 10}
_STRETCH = np.array([0.005, 0.995])
_STAGE = {"hue_weight": 0.8, "floor": 0.4, "hue_floor": 0.25, "outlier": 3.0}
_DECODING = {
    "candidates": 24,
    "rounds": 8,
    "freedom": 1.5,
    "least_weight": 0.001,
    "peak": 0.8,
    "taken": 3.0,
    "pooling": 0.5,
    "vote_error": 0.14,
    "unseen": 0.2,
    "anywhere": 3.0,
    "swing": 0.03,
}
_SIGNS = ("correlation", "residual", "move", "spread", "presence")  # the rows of the cascade's diagnostics
_SHOWN = {"correlation": (12.0, 0.5), "presence": (8.0, 0.55)}


def with_format_3_recipe(manifest: dict[str, Any]) -> dict[str, Any]:
    """A format 2 manifest whose recipe and plugins name an estimator, and all of the encoder's options."""
    encoder = manifest["recipe"]["encoder"]
    if encoder["name"] == "dinov2-small":
        encoder = encoder | _DINOV2_BLOCKS
    return manifest | {
        "recipe": manifest["recipe"] | {"encoder": encoder, "estimator": {"name": "heat-maps"}},
        "plugins": manifest["plugins"] | {"estimator": {}},
    }


def from_format_2(sections: Mapping[str, Arrays], recipe: Mapping[str, Any]) -> dict[str, Arrays]:
    """The sections of arrays as format 3 has them."""
    prior = sections["prior"]
    fitter = sections["fitter"]
    locator = dict(sections["locator"])
    if recipe["locator"]["name"] == "voting" and "parts/size" in locator:
        locator["parts/stretch"] = _STRETCH

    leaders: Arrays = {}
    guide: Arrays = {}
    if recipe["fitter"]["name"] == "cascade":
        leaders, guide, errors = (arrays_in(fitter, name) for name in ("leaders", "guide", "errors"))
        fitter = _cascade(fitter, is_guided=bool(guide))
        calibration = _cascade_calibration(errors)
        finish = {
            "shares": np.full(len(errors["radii"]), guide.get("share", 0.0)),
            "expansion": np.array([errors["expansion"], 0.13, 0.004]),
            "templates": np.zeros((0, 0)),
        }
    else:
        old = sections["calibration"]
        calibration = _plain_calibration(old)
        finish = {
            "shares": np.zeros(len(old["radii"])),
            "expansion": np.zeros(3),
            "templates": old["templates"],
        }

    fitted = _of_leaders(prior, leaders["indices"]) if leaders else prior
    part = {"landmarks": np.arange(len(fitted["mean"])), **fitted}
    return {
        **sections,
        "layout": join_arrays({"prior": fitted, "parts": join_arrays([part]), "leaders": leaders}),
        "estimator": _heat_maps(guide) if guide else {},
        "fitter": join_arrays([fitter]),
        "finish": finish,
        "calibration": calibration,
        "locator": locator,
        "training": {"most_objects": np.array(1), **sections["training"]},
    }


def _numbers(values: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {name: np.array(value) for name, value in values.items()}


def _of_leaders(prior: Arrays, indices: np.ndarray) -> Arrays:
    """The shape prior of some of the landmarks."""
    mean = prior["mean"][indices]
    size = object_size(mean)
    coordinates = (2 * indices[:, None] + (0, 1)).ravel()
    covariance = prior["covariance"][np.ix_(coordinates, coordinates)]
    return {"mean": (mean - mean.mean(axis=0)) / size, "covariance": covariance / size**2}


def _cascade(old: Arrays, is_guided: bool) -> Arrays:
    """The stages alone. The last one's covariance said how points follow a pin."""
    stages = [each | _numbers(_STAGE) for each in numbered_arrays(arrays_in(old, "stages"))]
    following = {"covariance": stages[-1]["covariance"], "slip": np.array(3.0)}
    for stage in stages[0 if is_guided else 2 :]:
        stage["covariance"] = np.zeros((0, 0), np.float32)
    return join_arrays({"stages": join_arrays(stages), "following": following})


def _heat_maps(guide: Arrays) -> Arrays:
    """The estimator's arrays. The links between landmarks are those that the shape's covariance implies."""
    seen = guide["seen"]
    count = len(guide["landmarks"])
    blocks = guide["covariance"].reshape(count, 2, count, 2).swapaxes(1, 2)[np.ix_(seen, seen)]
    own = blocks[np.diag_indices(len(seen))]
    links = {
        "offsets": guide["landmarks"][seen, None] - guide["landmarks"][seen],
        "covariances": own[:, None] + own - blocks - blocks.swapaxes(0, 1) + 0.25 * np.eye(2),
    }
    window = {name: guide[name] for name in ("grid", "landmarks", "steadiness", "seen", "nearest")}
    groups = {
        "window": window | {"stretch": _STRETCH},
        "head": {"heat": guide["heat"], "offsets": guide["offsets"], "reach": np.array(1.15, np.float32)},
        "links": links,
        "decoding": _numbers(_DECODING),
    }
    return join_arrays(groups) | {name: guide[name] for name in ("covariance", "usual", "background")}


def _calibration(signs: Mapping[str, Mapping[str, Any]], radii: np.ndarray, **numbers: Any) -> Arrays:
    gauges = join_arrays({name: _numbers(gauge) for name, gauge in signs.items()})
    others = {"radii": radii, "held_out_error": 0.0, "tail": 1.8, "floor": 0.25, **numbers}
    return join_arrays({"signs": gauges}) | _numbers(others)


def _cascade_calibration(errors: Arrays) -> Arrays:
    """Its error model had a third effect, of the signs around a landmark, which is shared between the other two."""
    own, around, overall = errors["coefficients"].reshape(3, -1)
    effects = np.column_stack([own, overall]) + around[:, None] / 2
    signs = {
        name: {"usual": usual, "effects": effect, "shown": _SHOWN.get(name, (0.0, 0.0))}
        for name, usual, effect in zip(_SIGNS, errors["usual_diagnostics"], effects, strict=False)
        if name != "spread"  # it was measured in another way
    }
    return _calibration(
        signs,
        errors["radii"],
        rates=np.full(len(errors["radii"]), 0.98),
        absent=errors["absent"],
        absent_residual=0.0,
        convincing=errors["convincing"],
    )


def _plain_calibration(old: Arrays) -> Arrays:
    """For any other fitter. Radii grew with the root of the residual, and no landmark was taken to be hidden."""
    count = len(old["radii"])
    signs = {
        "unexplained": {"usual": np.full(count, old["usual"]), "effects": (0.0, 0.6), "shown": (0.0, 0.0)}
    }
    tells = old["correlation"] >= 0.25
    if tells:
        usual = old["correlation"] * count * np.square(old["templates"]).sum(axis=1)
        signs["correlation"] = {"usual": usual + 1e-6, "effects": (0.0, 0.0), "shown": (0.0, 0.0)}
    return _calibration(
        signs,
        old["radii"],
        rates=np.full(count, 0.999),
        absent=1 - old["chance"] / old["correlation"] if tells else 0.0,
        absent_residual=old["absent"] / old["usual"],
        convincing=0.25,
    )
