"""Every benchmark's figure has an aim, which it may miss, and a floor, which it may not.

The floor is the recorded figure, with some slack for the noise of measuring. docs/benchmarks.md gives the latest run.
When a figure improves, record the new one, so that the floor follows it.
"""

import warnings
from dataclasses import dataclass

# Slack: the factor by which a figure may be worse than the recorded one.
STEADY = 1.05  # an error or a size, which only rounding on another processor moves
NOISY = 1.15  # a count that rounding sends another way, or memory
TIMED = 2.0  # a time varies by up to half from run to run, and more from machine to machine


class MissedAim(UserWarning):
    """pytest lists these at the end of a run."""


@dataclass(frozen=True)
class Measured:
    """A figure beside its aim and its recorded value. Lower is better, unless `higher` says otherwise."""

    name: str
    value: float
    aim: float
    recorded: float
    slack: float = STEADY
    higher: bool = False

    @property
    def floor(self):
        return self.recorded / self.slack if self.higher else self.recorded * self.slack

    def reaches(self, limit):
        return self.value >= limit if self.higher else self.value <= limit

    def __str__(self):
        missed = "" if self.reaches(self.aim) else ", MISSED"
        broken = "" if self.reaches(self.floor) else ", BROKEN"
        return f"{self.name}: {self.value:.3g} (aim {self.aim:.3g}{missed}; floor {self.floor:.3g}{broken})"


def hold(*figures):
    """Print the figures, warn of each that misses its aim, and fail if any is past its floor."""
    print("", *figures, sep="\n")
    for figure in figures:
        if not figure.reaches(figure.aim):
            warnings.warn(str(figure), MissedAim, stacklevel=2)
    broken = [str(figure) for figure in figures if not figure.reaches(figure.floor)]
    assert not broken, "; ".join(broken)
