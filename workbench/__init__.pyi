from .analysing.running import analyse
from .errors import WorkbenchError
from .evaluation.crossvalidation import evaluate
from .io.read.sources import open_set
from .model.file.loading import load_model
from .model.recipe import Recipe
from .model.training.train import train
from .registry import register

__all__ = ["Recipe", "WorkbenchError", "analyse", "evaluate", "load_model", "open_set", "register", "train"]
