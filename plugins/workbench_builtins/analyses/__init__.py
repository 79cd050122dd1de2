"""The built-in analyses."""

from workbench.api import Analysis
from workbench_builtins.analyses import (
    anova,
    groups,
    measure,
    modularity,
    pca,
    phylogeny,
    pls,
    procrustes,
    repeatability,
    symmetry,
)
from workbench_builtins.motion import Motion

ANALYSES: list[type[Analysis]] = [
    procrustes.Procrustes,
    pca.Pca,
    anova.Anova,
    groups.Groups,
    symmetry.Symmetry,
    pls.Pls,
    modularity.Modularity,
    phylogeny.Phylogeny,
    repeatability.Repeatability,
    measure.Measure,
    Motion,
]
