"""Registers the built-in methods, through the hook that any plugin uses."""

from workbench.api import Component, NoEncoder, hookimpl
from workbench_builtins import analyses, features, presets, subspaces, warps
from workbench_builtins.encoders import dinov2
from workbench_builtins.fitters import asm, cascade, combined_search, compositional
from workbench_builtins.heatmaps import estimator
from workbench_builtins.locators import eigen_template, histogram_template, voting


@hookimpl
def workbench_components() -> list[type[Component]]:
    """Every built-in method and preset."""
    return [
        subspaces.PcaShape,
        subspaces.MixtureShape,
        subspaces.PcaTexture,
        subspaces.MixtureTexture,
        features.Grey,
        features.Colour,
        features.GradientOrientations,
        features.DenseHistograms,
        warps.PiecewiseAffine,
        warps.ThinPlateSpline,
        dinov2.Dinov2Small,
        NoEncoder,
        estimator.HeatMaps,
        cascade.Cascade,
        compositional.ProjectOut,
        compositional.Simultaneous,
        compositional.InverseCompositional,
        combined_search.Regression,
        combined_search.Constrained,
        asm.ActiveShapeModel,
        voting.Voting,
        histogram_template.HistogramTemplate,
        eigen_template.EigenTemplate,
        presets.Default,
        presets.Light,
        presets.Paper,
        presets.Cootes,
        *analyses.ANALYSES,
    ]
