"""Landmark annotation and active appearance models.

The public names are listed in `__init__.pyi`, and load on first use so that the command line answers at once.
"""

import lazy_loader

from workbench import environment

environment.stop_telemetry()
environment.quieten_hub()
environment.choose_kernel_folder()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
