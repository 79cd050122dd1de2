"""Settings that other libraries read from the environment as they are imported.

Every way in, a worker process or a plugin too, imports `workbench` first, and that applies them.
"""

import atexit
import os
import sys
from contextlib import suppress
from pathlib import Path


def stop_telemetry() -> None:
    """Keep ONNX Runtime from reporting to its maker, and the hub's client from describing the machine."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


def quieten_hub() -> None:
    """Keep the hub's client from advising Windows' users to run as administrator, so that it can make links."""
    os.environ.setdefault("HF_HUB_DISABLE_SYMLINKS_WARNING", "1")


def choose_kernel_folder() -> None:
    """Give numba a folder that it can write, for our compiled kernels and napari's. With none, importing them fails.

    By itself it uses the source's folder. On Windows that cannot be tested for, and numba would try almost for ever
    in one that denies writing, as those under Program Files do.
    """
    if "NUMBA_CACHE_DIR" in os.environ or (os.name != "nt" and os.access(Path(__file__).parent, os.W_OK)):
        return
    os.environ["NUMBA_CACHE_DIR"] = str(_writable_cache() / "kernels")
    if numba := sys.modules.get("numba"):
        numba.config.reload_config()


def _writable_cache() -> Path:
    """The user's cache folder or, if the home is read-only, one that lasts as long as this process."""
    import shutil
    import tempfile

    from platformdirs import user_cache_path

    with suppress(OSError):
        folder = user_cache_path("aam-workbench", appauthor=False, ensure_exists=True)
        if os.access(folder, os.W_OK):
            return folder
    folder = Path(tempfile.mkdtemp(prefix="aam-workbench-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
