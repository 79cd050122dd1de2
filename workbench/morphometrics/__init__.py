"""Shape statistics. It works on points alone, and never opens an image."""

from workbench.morphometrics.alignment import Alignment, align_specimens, with_shape
from workbench.morphometrics.anova import Term, holm, procrustes_anova, regression_on
from workbench.morphometrics.discriminant import CanonicalVariates, group_means
from workbench.morphometrics.drawing import (
    NEUTRAL,
    Deformation,
    add_legend,
    draw_scores,
    draw_shape,
    group_colour,
    in_natural_order,
)
from workbench.morphometrics.formulas import SIZE, Formula, Variable, gaps_in, is_numeric
from workbench.morphometrics.labels import categories, label_named, numeric_values, spelling_notes
from workbench.morphometrics.measurements import units_of, values_of
from workbench.morphometrics.ordination import PrincipalComponents
from workbench.morphometrics.passes import Agreement, as_pass_of, landmark_errors
from workbench.morphometrics.specimens import Census, Specimens, some_of
from workbench.morphometrics.units import Lengths

__all__ = [
    "NEUTRAL",
    "SIZE",
    "Agreement",
    "Alignment",
    "CanonicalVariates",
    "Census",
    "Deformation",
    "Formula",
    "Lengths",
    "PrincipalComponents",
    "Specimens",
    "Term",
    "Variable",
    "add_legend",
    "align_specimens",
    "as_pass_of",
    "categories",
    "draw_scores",
    "draw_shape",
    "gaps_in",
    "group_colour",
    "group_means",
    "holm",
    "in_natural_order",
    "is_numeric",
    "label_named",
    "landmark_errors",
    "numeric_values",
    "procrustes_anova",
    "regression_on",
    "some_of",
    "spelling_notes",
    "units_of",
    "values_of",
    "with_shape",
]
