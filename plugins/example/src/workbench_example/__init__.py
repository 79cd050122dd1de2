"""An example plugin: two methods for objects that are partly covered, and an analysis."""

from workbench.api import Component, hookimpl
from workbench_example.disparity import Disparity
from workbench_example.robust_fitter import RobustFitter
from workbench_example.robust_pca import RobustPca


@hookimpl
def workbench_components() -> list[type[Component]]:
    """The hook by which the workbench learns what this plugin offers."""
    return [RobustPca, RobustFitter, Disparity]
