"""Landmark annotation and active appearance models.

The public names are listed in `__init__.pyi`, and load on first use so that the command line answers at once.
"""

import os

import lazy_loader

# ONNX Runtime reports to its maker as soon as it is imported, and the hub's client adds facts about the machine to a
# download. Both read these variables on import. Every way in, a worker process or a plugin too, passes here first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

# numba first tries to keep compiled kernels beside their source. On Windows that attempt is repeated almost for ever
# if the folder denies writing, as one under Program Files does.
if os.name == "nt" and "LOCALAPPDATA" in os.environ:
    os.environ.setdefault("NUMBA_CACHE_DIR", os.environ["LOCALAPPDATA"] + r"\aam-workbench\kernels")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
