"""Named recipes."""

from workbench.api import Preset

_COMMON = {
    "feature": {"name": "grey"},
    "warp": {"name": "piecewise-affine"},
    "encoder": {"name": "none"},
    "estimator": {"name": "heat-maps"},
    "locator": {"name": "histogram-template"},
}


class Light(Preset):
    """The default without its network: no download, and quicker, but for objects that keep their shape."""

    name = "light"
    recipe = _COMMON | {
        "shape": {"name": "pca"},
        "texture": {"name": "pca"},
        "fitter": {"name": "cascade"},
    }


class Default(Preset):
    """The most accurate landmarks, for any object in any pose, from one image upward."""

    name = "default"
    recipe = Light.recipe | {"encoder": {"name": "dinov2-small"}, "locator": {"name": "voting"}}


class Paper(Preset):
    """The sizes of van der Maaten and Hendriks, section 5.1, in grey, with a pyramid and priors."""

    name = "paper"
    recipe = _COMMON | {
        "shape": {"name": "pca", "modes": 10},
        "texture": {"name": "pca", "modes": 30},
        "fitter": {"name": "project-out"},
        "search": {"iterations": 30},
    }


class Cootes(Preset):
    """The combined model and regression search of Edwards, Taylor and Cootes."""

    name = "cootes"
    recipe = _COMMON | {
        "shape": {"name": "pca", "modes": 100, "variance": 0.98},
        "texture": {"name": "pca", "modes": 100, "variance": 0.98},
        "combined": {"variance": 0.98},
        "fitter": {"name": "regression", "perturbation": 0.5},
        "locator": {"name": "eigen-template"},
    }
