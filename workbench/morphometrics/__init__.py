"""Shape statistics and measurements. They work on points alone, and never open an image or draw a figure."""

from workbench.morphometrics.alignment import Alignment
from workbench.morphometrics.anova import Term, procrustes_anova
from workbench.morphometrics.formulas import Formula
from workbench.morphometrics.individuals import Individuals, group_means
from workbench.morphometrics.labels import categories, in_natural_order, label_named
from workbench.morphometrics.measurements import units_of, values_of
from workbench.morphometrics.ordination import PrincipalComponents
from workbench.morphometrics.passes import as_pass_of
from workbench.morphometrics.permutations import permutation_test
from workbench.morphometrics.specimens import Census, Specimens, some_of
from workbench.morphometrics.units import Lengths
from workbench.morphometrics.variables import Variable

__all__ = [
    "Alignment",
    "Census",
    "Formula",
    "Individuals",
    "Lengths",
    "PrincipalComponents",
    "Specimens",
    "Term",
    "Variable",
    "as_pass_of",
    "categories",
    "group_means",
    "in_natural_order",
    "label_named",
    "permutation_test",
    "procrustes_anova",
    "some_of",
    "units_of",
    "values_of",
]
