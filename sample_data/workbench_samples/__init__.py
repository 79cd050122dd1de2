"""Small synthetic image sets with exact landmarks. `python -m workbench_samples` redraws them."""

import csv
import secrets
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

PICTURE_SETS = ("leaves", "faces", "heart")
NAMES = (*PICTURE_SETS, "beetles")
ROOT = Path(__file__).parent


def folder(name: str) -> Path:
    """The shipped folder of a set. Treat it as read-only, and work on a `copy`."""
    if name not in NAMES:
        raise ValueError(f"There is no sample called '{name}'. Choose from {', '.join(NAMES)}.")
    return ROOT / "sets" / name


def copy(name: str, destination: str | Path) -> Path:
    """Copy a set to `destination`, whole or not at all. A folder already there is kept as it is."""
    source = folder(name)
    destination = Path(destination)
    if destination.exists():
        return destination
    destination.parent.mkdir(parents=True, exist_ok=True)
    # On Windows, files from one of `tempfile`'s folders could be opened by their owner alone.
    staged = destination.with_name(f".{name}-{secrets.token_hex(4)}")
    staged.mkdir()
    try:
        for file in source.iterdir():  # not copytree, which would pass on a read-only install's modes
            shutil.copyfile(file, staged / file.name)
        staged.rename(destination)
    except OSError:
        if not destination.exists():  # else another process got there first
            raise
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    return destination


def truth(name: str) -> "dict[str, np.ndarray]":
    """The exact landmarks (n, 2), as (row, column), of every image in a set of pictures, annotated or not, by name."""
    import numpy as np  # here, so that listing the samples stays quick

    points: dict[str, list[tuple[float, float]]] = {}
    with (ROOT / "truth" / f"{folder(name).name}.csv").open(newline="", encoding="utf-8") as table:
        for row in csv.DictReader(table):
            points.setdefault(row["image"], []).append((float(row["y"]), float(row["x"])))
    return {image: np.array(rows) for image, rows in points.items()}


def beetle_tracks() -> "np.ndarray":
    """The exact landmarks (frames, 3, n, 2), as (row, column), of the beetles 1, 2 and 3, hidden or not."""
    import numpy as np

    return np.load(ROOT / "truth" / "beetles.npy").astype(np.float64)
