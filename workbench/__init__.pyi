from .analysing.running import analyse
from .batch.library import Fits, track
from .data.image_set import ImageSet
from .data.tracks import Tracks
from .errors import WorkbenchError
from .evaluation.crossvalidation import evaluate
from .io.read.sources import open_set
from .model.file.loading import load_model
from .model.fit import Fit
from .model.model import Model
from .model.recipe import Recipe
from .model.training.train import train
from .registry import register

__all__ = [
    "Fit",
    "Fits",
    "ImageSet",
    "Model",
    "Recipe",
    "Tracks",
    "WorkbenchError",
    "analyse",
    "evaluate",
    "load_model",
    "open_set",
    "register",
    "track",
    "train",
]
