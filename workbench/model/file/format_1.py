"""Model files of format 1, brought to format 2 as they are read."""

from typing import Any

import numpy as np

from workbench.appearance.fitter import Fitter
from workbench.contracts.component import Arrays, join_arrays
from workbench.contracts.encoder import NoEncoder
from workbench.model.recipe import Recipe

_CASCADE_NAMES = {
    "local_looks": "local_templates",
    "whole_looks": "whole_templates",
    "usual_surprise": "usual_residual",
    "usual_readings": "usual_diagnostics",
}


def with_format_2_kinds(manifest: dict[str, Any]) -> dict[str, Any]:
    """A format 1 manifest whose recipe and plugins name an encoder, as no model then had one."""
    return manifest | {
        "recipe": manifest["recipe"] | {"encoder": {"name": NoEncoder.name}},
        "plugins": manifest["plugins"] | {"encoder": {}},
    }


def from_format_1(
    manifest: dict[str, Any], members: Arrays, recipe: Recipe
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The manifest and the zip's arrays as format 2 would have them.

    Format 1 held a tree, `state`, whose leaves were numbers or {"npy": member}.
    """
    state = manifest["state"]

    def flattened(tree: Any) -> dict[str, np.ndarray]:
        arrays = {}
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            if isinstance(value, dict) and isinstance(value.get("npy"), str):
                arrays[str(key)] = members[value["npy"]]
            elif isinstance(value, dict | list):
                arrays |= join_arrays({str(key): flattened(value)})
            else:
                arrays[str(key)] = np.array(False if value is None else value)
        return arrays

    if isinstance(recipe.fitter, Fitter):
        fitter = flattened(state["pyramid"] | {"prior": state["prior"]})
    else:
        # A fitter that is now general kept its own scales, so all its arrays were at a single level.
        fitter = flattened(state["pyramid"]["branches"][0][-1]["arrays"])
        if recipe.fitter.name == "cascade":
            fitter = _cascade_arrays(fitter)

    identity = dict(state["identity"] or {})
    classes = identity.pop("classes", [])
    fingerprints = members[state["fingerprints"]["npy"]]
    appearance = state["appearance"]
    intensity_range = _intensity_range(appearance["gain"], appearance["offset"])
    # It was fitted in the hand that the caller named, and how far it tells the hands apart was not measured.
    sections = {
        "prior": flattened(state["prior"]),
        "fitter": fitter,
        "locator": flattened(state["locator"]),
        "calibration": flattened(state["calibration"])
        | {"templates": np.zeros((0, 0), np.float32), "correlation": np.array(0.0), "chance": np.array(0.0)},
        "appearance": flattened(appearance) | {"intensity_range": intensity_range},
        "identity": flattened(identity),
        "training": {"fingerprints": fingerprints, "hands": np.array([False]), "hand_margin": np.array(0.0)},
    }
    migrated = {key: manifest[key] for key in ("scheme", "recipe", "plugins")} | {
        "format_version": 2,
        "examples": len(fingerprints),  # it counted only images
        "notes": state["notes"],
        "classes": classes,
        "arrays": {
            section: {name: f"{section}/{name}" for name in each} for section, each in sections.items()
        },
    }
    return migrated, join_arrays(sections)


def _cascade_arrays(old: Arrays) -> dict[str, np.ndarray]:
    """The default fitter named its arrays `stage.name`, or plain `name` for those of its error model."""
    # It widened no radius for a hidden landmark, and undid no shrinkage.
    arrays = {
        "errors/hidden": np.array(-1e9),
        "errors/expansion": np.array(0.0),
        "errors/convincing": np.array(0.25),
    }
    for key, array in old.items():
        stage, _, name = key.rpartition(".")
        if name == "whole" and not len(array):
            # A fine stage might lack the row that holds its offset.
            array = np.zeros((1, array.shape[1]), array.dtype)
        if name != "stages":
            group = f"stages/{stage}" if stage else "errors"
            arrays[f"{group}/{_CASCADE_NAMES.get(name, name)}"] = array
    return arrays


def _intensity_range(gain: float, offset: float) -> np.ndarray:
    """No range was kept. A mean or deviation that 0 to 1 cannot give shows that the images had their own."""
    if gain > 0 and not (0 <= offset <= 1 and gain <= 0.5):
        return np.array([offset - 3 * gain, offset + 3 * gain])
    return np.array([0.0, 1.0])
