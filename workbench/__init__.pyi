from .analysing.running import analyse
from .errors import WorkbenchError
from .evaluation.crossvalidation import evaluate
from .exchange.sources import open_set
from .modelling.model_file import load_model
from .modelling.recipe import Recipe
from .modelling.training import train
from .registry import register

__all__ = ["Recipe", "WorkbenchError", "analyse", "evaluate", "load_model", "open_set", "register", "train"]
