"""The built-in analyses."""

from workbench.api import Analysis
from workbench_builtins.analyses import anova, groups, measure, pca, procrustes, repeatability

ANALYSES: list[type[Analysis]] = [
    procrustes.Procrustes,
    pca.Pca,
    anova.Anova,
    groups.Groups,
    repeatability.Repeatability,
    measure.Measure,
]
