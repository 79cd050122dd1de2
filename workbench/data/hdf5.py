"""Reading from HDF5 within limits. Such a file can refer to others, and can unpack to any size."""

from typing import Any

import numpy as np

from workbench.data.files import MAX_FILE_BYTES


def checked_member(group: Any, name: str) -> Any:
    """A group or dataset of h5py's. Raises ValueError if it is absent, or is kept in another file."""
    if type(group.get(name, getlink=True)).__name__ != "HardLink":
        raise ValueError(f"it lacks {name}, or links to it elsewhere")
    member = group[name]
    if getattr(member, "external", None) or getattr(member, "is_virtual", False):
        raise ValueError(f"it keeps {name} in another file")
    return member


def checked_array(group: Any, name: str) -> np.ndarray:
    """A dataset's values. Raises ValueError as `checked_member` does, or if they are past the limit of a file."""
    dataset = checked_member(group, name)
    if dataset.nbytes > MAX_FILE_BYTES:
        raise ValueError(f"it unpacks past the limit of {MAX_FILE_BYTES >> 20} MB")
    return dataset[()]
