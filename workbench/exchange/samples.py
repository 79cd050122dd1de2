"""The user's own copies of the synthetic samples."""

from pathlib import Path

from platformdirs import user_data_path

import workbench_samples
from workbench.errors import WorkbenchError


def sample_folder(name: str) -> Path:
    """A copy to work in, since a project is written beside its images. Earlier work there is kept."""
    try:
        return workbench_samples.copy(
            name, user_data_path("aam-workbench", appauthor=False) / "samples" / name
        )
    except (ValueError, OSError) as error:
        raise WorkbenchError(f"The sample cannot be opened: {error}") from error
