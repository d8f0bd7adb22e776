import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from statistics import NormalDist
from typing import Literal

import numpy as np

from jumar.core.errors import BadInput
from jumar.gate.boundaries import Boundaries, calibrate

Goal = Literal["better", "cheaper"]

REPLAYS = 7
# A real gain also raises the variance, which Brownian motion does not foresee. So the plan allows fewer misses
# than were asked for, and more information. Both figures come from simulation.
MISSES, STRETCH = 0.8, 1.26


def checked(name: str, value: object, low: float, high: float = math.inf) -> float:
    """`value` as a float, if it is a finite number from `low` to `high`."""
    if isinstance(value, float | int | Real | np.bool_) and math.isfinite(value) and low <= float(value) <= high:
        return float(value)
    span = f"from {low:g} to {high:g}" if math.isfinite(high) else f"of {low:g} or more"
    raise BadInput(f"{name} must be a number {span}, not {value!r}")


@dataclass(frozen=True)
class Settings:
    alpha: float
    power: float
    min_gain: float
    goal: Goal
    margin: float
    repeatable: bool

    def __post_init__(self) -> None:
        checked("alpha", self.alpha, 1e-6, 0.25)
        checked("power", self.power, 0.5, 0.999)
        checked("min_gain", self.min_gain, 0.001, 1)
        checked("margin", self.margin, 0.001, 1)
        if self.goal not in ("better", "cheaper"):
            raise BadInput(f"goal must be 'better' or 'cheaper', not {self.goal!r}")

    @cached_property
    def boundaries(self) -> Boundaries:
        return calibrate(self.alpha, 1 - MISSES * (1 - self.power))

    @cached_property
    def z(self) -> float:
        return -NormalDist().inv_cdf(self.alpha)

    @cached_property
    def null(self) -> float:
        """The largest true gain at which a promotion is an error."""
        return -self.margin if self.goal == "cheaper" else 0.0

    @cached_property
    def wanted_variance(self) -> float:
        """The variance of the estimate at which the test has its power and must end."""
        return ((self.margin if self.goal == "cheaper" else self.min_gain) / self.boundaries.drift) ** 2 / STRETCH

    @cached_property
    def fewest_wins(self) -> int:
        """Fewer units than this could all be won by luck, or could not reach the boundary."""
        return max(3, math.ceil(-math.log2(self.alpha)), math.ceil(self.boundaries.final**2 + 0.5))

    @cached_property
    def replays(self) -> int:
        """A smaller alpha leans harder on the measured noise, so it measures more."""
        return max(REPLAYS, round(REPLAYS * (self.z / 1.645) ** 2))
