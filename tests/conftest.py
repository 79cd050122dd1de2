import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which holds `data/` and `formats/`."""
    folder = os.environ.get("AAM_WORKBENCH_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("AAM_WORKBENCH_DATA does not name a folder of real data")
    return Path(folder)
