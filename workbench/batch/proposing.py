"""The one way from a fit to an example."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from workbench.data.example import Example, State
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.model.fit import Fit, Status
from workbench.model.model import Model
from workbench.morphometrics.curves import respaced

# A larger model that shares fewer landmark names with a project is probably of something else.
_FEWEST_SHARED = 3
_DECIMALS = 3  # of a radius, a likelihood and a doubt; more would only lengthen tables


@dataclass(frozen=True)
class SchemeFit:
    """A fit in the order of some scheme's landmarks, which the model's own may differ from."""

    points: np.ndarray  # (n, 2); NaN for landmarks that the model lacks
    radius90: np.ndarray  # (n,), in pixels; 0 for those landmarks, and at pins
    likelihood: np.ndarray  # (n,)
    doubt: float
    status: Status
    mirrored: bool
    second_object: bool
    scheme: Scheme

    @classmethod
    def of(cls, fit: Fit, model: Model, scheme: Scheme) -> Self:
        """A model's fit, under a scheme whose landmarks match the model's by name."""
        check_shared(model, scheme)
        return cls(
            scheme.take(model.scheme, fit.points),
            np.nan_to_num(scheme.take(model.scheme, fit.radius90)),
            np.nan_to_num(scheme.take(model.scheme, fit.likelihood)),
            fit.doubt,
            fit.status,
            fit.mirrored,
            fit.second_object,
            scheme,
        )

    def given_to(self, example: Example, which: np.ndarray | bool = True) -> Example:
        """`example` with this fit's points proposed, at those of `which` (n,) that no person has decided.

        It also takes the fit's hand, doubt, radii and likelihoods.
        """
        points = np.where(np.reshape(which, (-1, 1)), self.points, np.nan)
        proposed = example.with_proposal(points, round(self.doubt, _DECIMALS))
        # A fit slides semilandmarks, and once accepted they would teach the model to space them unevenly.
        # A curve with a pinned semilandmark is left as it is.
        is_new = np.isfinite(points[:, 0]) & (proposed.states == State.PROPOSED) & (self.radius90 > 0)
        curves = [self.scheme.indices(curve.semilandmarks) for curve in self.scheme.curves]
        proposed = respaced(proposed, self.scheme, [own[0] for own in curves if is_new[own].all()])
        return replace(
            proposed,
            mirrored=self.mirrored,
            radius90=tuple(self.radius90.round(_DECIMALS).tolist()),
            likelihood=tuple(self.likelihood.round(_DECIMALS).tolist()),
        )


def check_shared(model: Model, scheme: Scheme) -> None:
    """Refuse a model that has too little in common with a scheme."""
    if len(model.scheme.index.keys() & scheme.names) < min(_FEWEST_SHARED, len(model.scheme)):
        raise WorkbenchError("The model shares too few landmark names with this project.")
