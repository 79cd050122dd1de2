"""Most tests of the window begin with the same five images, whose model need be trained only once."""

import pytest

from workbench.annotating.assistant import trainer
from workbench.model.training.crops import annotation_digest

_MODELS = {}


@pytest.fixture(autouse=True)
def trained_once(monkeypatch):
    train = trainer.train

    def remembered(images, recipe, *rest, **options):
        examples = [(each.key, annotation_digest(each), images.pixels(each).tobytes()) for each in images]
        key = (images.scheme.model_dump_json(), repr((recipe.to_dict(), options)), *examples)
        if key not in _MODELS:
            _MODELS[key] = train(images, recipe, *rest, **options)
        return _MODELS[key]

    monkeypatch.setattr(trainer, "train", remembered)
