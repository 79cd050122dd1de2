"""An encoder's weights, from the user's folder, the hub's cache or the hub; and one network for each encoder."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from workbench.contracts.component import Arrays
from workbench.contracts.encoder import Encoder, Network, NoEncoder, Weights
from workbench.errors import Cancelled, WorkbenchError
from workbench.parallel import Progress, silent

FOLDER_SETTING = "AAM_WORKBENCH_WEIGHTS"


class NoWeightsError(WorkbenchError):
    """An encoder's weights are not on this machine, and cannot be fetched. The message says how to get them."""


@cache
def network_of(encoder: Encoder) -> Network | None:
    """The process's one network for an encoder, if it is one. Its weights are read when it first runs."""
    return None if isinstance(encoder, NoEncoder) else Network(encoder, partial(_tensors, encoder.weights))


def fetch(weights: Weights, progress: Progress = silent) -> Path:
    """The weights' file, checked against its SHA-256.

    If the user has set a folder, it must be there. Otherwise it comes from the hub's cache, and is downloaded if it is
    absent or damaged.
    """
    if not weights.file.endswith(".safetensors"):
        raise WorkbenchError(f"{weights.file} is not a safetensors file, and other kinds can run code.")
    if folder := os.environ.get(FOLDER_SETTING):
        return _from_folder(weights, Path(folder).expanduser())

    cached = _in_hub_cache(weights)
    if not cached.is_file():
        return _download(weights, progress)
    if _is_whole(cached, weights):
        return cached
    try:
        return _download(weights, progress, again=True)
    except NoWeightsError as error:
        raise NoWeightsError(f"{cached} is damaged. {error}") from error


def _in_hub_cache(weights: Weights) -> Path:
    """Where the hub's documented layout puts the file. Its own look-up imports a whole HTTP client."""
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = f"models--{weights.repository.replace('/', '--')}"
    return Path(HF_HUB_CACHE, repository, "snapshots", weights.revision, weights.file)


def _tensors(weights: Weights | None) -> Arrays:
    return _TensorFile(fetch(weights)) if weights else {}


class _TensorFile(Mapping[str, np.ndarray]):
    """A safetensors file's arrays by name. Each is read when it is first asked for, as an encoder may need only a few.

    The file is not held open, or Windows could not replace it.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._read: dict[str, np.ndarray] = {}
        with safe_open(path, framework="numpy") as file:
            self._names = file.keys()

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._names:
            raise KeyError(name)
        if name not in self._read:
            with safe_open(self._path, framework="numpy") as file:
                self._read[name] = file.get_tensor(name)
        return self._read[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _from_folder(weights: Weights, folder: Path) -> Path:
    for path in (folder / weights.repository / weights.file, folder / weights.file):
        if _is_whole(path, weights):
            return path
    raise NoWeightsError(
        f"{folder} does not hold the weights of {weights.repository}, or they are damaged. "
        f"Put {_address(weights)} there, or unset {FOLDER_SETTING} to have them downloaded."
    )


def _is_whole(path: Path, weights: Weights) -> bool:
    return path.is_file() and _digest(path, path.stat().st_mtime_ns) == weights.sha256


@cache
def _digest(path: Path, _modified: int) -> str:
    """A file's SHA-256. The time of its last change is an argument so that a changed file is read again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(weights: Weights, progress: Progress, again: bool = False) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download
    from huggingface_hub.utils import tqdm

    class Reporter(tqdm):
        """Takes the place of the library's own bar."""

        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            megabytes = f"{self.n / 1e6:.0f} of {(self.total or 0) / 1e6:.0f} MB"
            progress(0.0, f"Downloading {weights.repository}: {megabytes}")

    progress(0.0, f"Downloading {weights.repository}")
    try:
        # The weights are public, so the user's own token is not sent. Asking first fails at once with no
        # network, where the download would go on trying for half a minute.
        get_hf_file_metadata(_address(weights), token=False)
        path = hf_hub_download(
            weights.repository,
            weights.file,
            revision=weights.revision,
            token=False,
            force_download=again,
            tqdm_class=Reporter,
        )
    except Cancelled:
        raise
    except Exception as error:  # the hub, its HTTP client and the disk each have their own
        raise NoWeightsError(
            f"The weights of {weights.repository} cannot be downloaded ({type(error).__name__}). Connect to "
            f"the internet once, or put {_address(weights)} in a folder and set {FOLDER_SETTING} to it."
        ) from error
    if not _is_whole(Path(path), weights):
        raise NoWeightsError(
            f"The download of {weights.repository} is not the expected file. Try again, "
            f"or put {_address(weights)} in a folder and set {FOLDER_SETTING} to it."
        )
    return Path(path)


def _address(weights: Weights) -> str:
    from huggingface_hub import hf_hub_url

    return hf_hub_url(weights.repository, weights.file, revision=weights.revision)
