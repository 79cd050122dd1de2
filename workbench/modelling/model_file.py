"""The `.aam` file: a zip of a JSON manifest and `.npy` arrays. It holds no code and no import paths."""

import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from workbench.appearance.identity import Identity
from workbench.appearance.model import Appearance
from workbench.contracts.appearance import Feature
from workbench.contracts.level import Level
from workbench.data.files import replacing
from workbench.data.scheme import Scheme
from workbench.errors import PluginError, WorkbenchError
from workbench.geometry.combined import Combined
from workbench.geometry.frame import Frame
from workbench.geometry.shape_prior import ShapePrior
from workbench.geometry.shape_space import ShapeSpace
from workbench.geometry.subspace import Subspace
from workbench.modelling.calibration import Calibration
from workbench.modelling.model import Model
from workbench.modelling.pyramid import Pyramid, Stage
from workbench.modelling.recipe import COMPONENT_KINDS, Recipe
from workbench.registry import SCRIPT, installed

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 2 * 1024**3
MAX_MANIFEST_BYTES = 16 * 1024**2
_MANIFEST = "manifest.json"


def save_model(model: Model, path: Path) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        write_model(model, file)


def load_model(path: Path | str) -> Model:
    """Read a model that `Model.save` wrote."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            return read_model(file, path.name)
    except OSError as error:
        raise WorkbenchError(f"{path} cannot be read: {error.strerror}.") from error


def write_model(model: Model, file: IO[bytes]) -> None:
    arrays: dict[int, tuple[str, np.ndarray]] = {}  # by identity, since levels share much

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return {"npy": arrays.setdefault(id(value), (f"arrays/{len(arrays)}.npy", value))[0]}
        if is_dataclass(value):
            return {each.name: encode(getattr(value, each.name)) for each in fields(value)}
        if isinstance(value, Mapping):
            return {key: encode(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [encode(each) for each in value]
        return True if isinstance(value, Feature) else value  # the recipe says which feature

    entries = {kind: installed().entry(kind, getattr(model.recipe, kind).name) for kind in COMPONENT_KINDS}
    manifest = {
        "format_version": FORMAT_VERSION,
        "scheme": model.scheme.model_dump(mode="json"),
        "recipe": model.recipe.to_dict(),
        "plugins": {
            kind: {"package": each.package, "version": each.version} for kind, each in entries.items()
        },
        "state": {each.name: encode(getattr(model, each.name)) for each in fields(model)[2:]},
    }
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=1))
        for name, array in arrays.values():
            with archive.open(name, "w") as member:
                np.save(member, array, allow_pickle=False)


def read_model(file: IO[bytes], name: str) -> Model:
    try:
        with zipfile.ZipFile(file) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > MAX_UNPACKED_BYTES or archive.getinfo(_MANIFEST).file_size > MAX_MANIFEST_BYTES:
                raise WorkbenchError(
                    f"{name} is past the limit of 2 GiB unpacked, or of 16 MiB for its manifest."
                )
            text = archive.read(_MANIFEST)
            manifest = json.loads(text)
            if manifest["format_version"] > FORMAT_VERSION:
                raise WorkbenchError(
                    f"{name} has model format {manifest['format_version']}, and this version reads up to "
                    f"{FORMAT_VERSION}; upgrade aam-workbench."
                )
            _check_plugins(manifest, name)
            arrays = {
                each.filename: _read_array(archive, each)
                for each in archive.infolist()
                if each.filename != _MANIFEST
            }

            def attach(value: dict[str, Any]) -> Any:
                return arrays[value["npy"]] if isinstance(value.get("npy"), str) else value

            state = json.loads(text, object_hook=attach)["state"]
        return _assemble(
            Scheme.model_validate(manifest["scheme"]), Recipe.from_dict(manifest["recipe"]), state
        )
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        RuntimeError,
    ) as error:
        raise WorkbenchError(f"{name} is not a model, or is damaged ({type(error).__name__}).") from error


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as file:
        # numpy allocates what the header claims before it reads.
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if math.prod(shape) * dtype.itemsize > member.file_size:
            raise ValueError("an array is shorter than its header says")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def _check_plugins(manifest: dict[str, Any], name: str) -> None:
    for kind in COMPONENT_KINDS:
        wanted, origin = manifest["recipe"][kind]["name"], manifest["plugins"][kind]
        if wanted not in installed().names(kind):
            remedy = f"install {origin['package']} {origin['version']}"
            if origin["package"] == SCRIPT:
                remedy = "it came from a script, so pass it to workbench.register first"
            raise PluginError(f"{name} needs the {kind} '{wanted}': {remedy}.")


def _assemble(scheme: Scheme, recipe: Recipe, state: dict[str, Any]) -> Model:
    def level(saved: dict[str, Any]) -> Level:
        frame, shape, texture = (
            Frame(**saved["frame"]),
            ShapeSpace(**saved["shape"]),
            Subspace(**saved["texture"]),
        )
        found = Level(
            saved["size"],
            frame,
            shape,
            texture,
            Combined(**saved["combined"]),
            recipe.feature if saved["feature"] else None,
        )
        _check_sizes(found, len(scheme))
        return found

    def stages(saved: list[dict[str, Any]]) -> list[Stage]:
        return [Stage(level(each["level"]), each["arrays"]) for each in saved]

    appearance, pyramid = state["appearance"], state["pyramid"]
    return Model(
        scheme,
        recipe,
        ShapePrior(**state["prior"]),
        Appearance(
            level(appearance["whole"]),
            [*map(level, appearance["components"])],
            appearance["gain"],
            appearance["offset"],
        ),
        Pyramid(stages(pyramid["opening"]), [*map(stages, pyramid["branches"])]),
        state["locator"],
        Calibration(**state["calibration"]),
        state["identity"] and Identity(**state["identity"]),
        state["fingerprints"],
        state["notes"],
    )


def _check_sizes(level: Level, landmarks: int) -> None:
    """Compiled kernels trust these sizes and indices, so a damaged file must stop here."""
    frame, shape, modes = level.frame, level.shape, len(level.shape.modes)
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
