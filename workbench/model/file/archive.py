"""The `.aam` file: a zip of a JSON manifest and `.npy` arrays. It holds no code and no import paths.

`Manifest` is its schema, and docs/model-files.md lists the arrays.
"""

import hashlib
import json
import math
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import IO, Any

import numpy as np
from pydantic import BaseModel

from workbench.contracts.component import Arrays
from workbench.data.scheme import Scheme
from workbench.errors import PluginError, WorkbenchError
from workbench.model.file.format_1 import from_format_1, with_format_2_kinds
from workbench.model.file.format_2 import from_format_2, with_format_3_recipe
from workbench.model.recipe import COMPONENT_KINDS, Recipe
from workbench.registry import SCRIPT, installed

FORMAT_VERSION = 3
MAX_UNPACKED_BYTES = 2 * 1024**3
MAX_MANIFEST_BYTES = 16 * 1024**2
_MANIFEST = "manifest.json"


class Manifest(BaseModel):
    """`manifest.json` in formats 2 and 3."""

    format_version: int
    scheme: Scheme
    recipe: dict[str, dict[str, Any]]  # as in a recipe file, with every option
    plugins: dict[str, dict[str, str]]  # for each kind of component, its `package` and `version`
    weights: dict[str, str] | None = None  # the encoder's `repository`, `revision`, `sha256` and `file`
    examples: int  # how many it was trained on
    notes: list[str]
    classes: list[str]  # empty if it knows none
    arrays: dict[str, dict[str, str]]  # for each section and name, the member of the zip that holds it


@dataclass(frozen=True)
class Contents:
    """What a model file holds, as plain values."""

    scheme: Scheme
    recipe: Recipe
    example_count: int
    notes: Sequence[str]
    classes: Sequence[str]
    arrays: Mapping[str, Arrays]  # by section


def write_archive(contents: Contents, file: IO[bytes]) -> None:
    """Write the current format. Equal arrays are stored once, since levels share much."""
    members: dict[tuple[Any, ...], tuple[str, np.ndarray]] = {}

    def member_of(array: np.ndarray) -> str:
        key = (array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).digest())
        return members.setdefault(key, (f"arrays/{len(members)}.npy", array))[0]

    entries = {kind: installed().entry(kind, getattr(contents.recipe, kind).name) for kind in COMPONENT_KINDS}
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        scheme=contents.scheme,
        recipe=contents.recipe.to_dict(),
        plugins={kind: {"package": each.package, "version": each.version} for kind, each in entries.items()},
        weights=asdict(weights) if (weights := contents.recipe.encoder.weights) else None,
        examples=contents.example_count,
        notes=list(contents.notes),
        classes=list(contents.classes),
        arrays={
            section: {name: member_of(array) for name, array in arrays.items()}
            for section, arrays in contents.arrays.items()
        },
    )
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest.model_dump(), indent=1))
        for name, array in members.values():
            with archive.open(name, "w") as member:
                np.save(member, array, allow_pickle=False)


def read_archive(file: IO[bytes], name: str) -> Contents:
    """Read any format up to the current one. Damage raises whatever error it leads to."""
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES or archive.getinfo(_MANIFEST).file_size > MAX_MANIFEST_BYTES:
            raise WorkbenchError(
                f"{name} is past the limit of 2 GiB unpacked, or of 16 MiB for its manifest."
            )
        stored = json.loads(archive.read(_MANIFEST))
        if stored["format_version"] > FORMAT_VERSION:
            raise WorkbenchError(
                f"{name} has model format {stored['format_version']}, and this version reads up to "
                f"{FORMAT_VERSION}; upgrade aam-workbench."
            )
        version = stored["format_version"]
        if version < 2:
            stored = with_format_2_kinds(stored)
        if version < 3:
            stored = with_format_3_recipe(stored)
        _check_plugins(stored, name)
        members = {
            each.filename: _read_array(archive, each)
            for each in archive.infolist()
            if each.filename.endswith(".npy")
        }
    recipe = Recipe.from_dict(stored["recipe"])
    if version < 2:
        stored, members = from_format_1(stored, members, recipe)
    manifest = Manifest.model_validate(stored)
    if manifest.weights != (recipe.encoder.weights and asdict(recipe.encoder.weights)):
        raise PluginError(
            f"{name} was trained with other weights for the encoder '{recipe.encoder.name}'; train it again."
        )
    arrays: dict[str, Arrays] = {
        section: {key: members[member] for key, member in named.items()}
        for section, named in manifest.arrays.items()
    }
    if version < 3:
        arrays = from_format_2(arrays, manifest.recipe)
    return Contents(manifest.scheme, recipe, manifest.examples, manifest.notes, manifest.classes, arrays)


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
        wanted = manifest["recipe"][kind]["name"]
        origin = manifest["plugins"][kind]
        if wanted not in installed().names(kind):
            remedy = f"install {origin['package']} {origin['version']}"
            if origin["package"] == SCRIPT:
                remedy = "it came from a script, so pass it to workbench.register first"
            raise PluginError(f"{name} needs the {kind} '{wanted}': {remedy}.")
