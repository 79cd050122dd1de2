"""Landmark annotation and active appearance models.

Names load on first use, so that the command line answers at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.analysing.running import analyse
    from workbench.errors import WorkbenchError
    from workbench.evaluation.crossvalidation import evaluate
    from workbench.exchange.sources import open_set
    from workbench.modelling.model_file import load_model
    from workbench.modelling.recipe import Recipe
    from workbench.modelling.training import train
    from workbench.registry import register

__all__ = ["Recipe", "WorkbenchError", "analyse", "evaluate", "load_model", "open_set", "register", "train"]

_HOMES = {
    "Recipe": "modelling.recipe",
    "WorkbenchError": "errors",
    "analyse": "analysing.running",
    "evaluate": "evaluation.crossvalidation",
    "load_model": "modelling.model_file",
    "open_set": "exchange.sources",
    "register": "registry",
    "train": "modelling.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    return getattr(import_module(f"workbench.{_HOMES[name]}"), name)
