import math
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from jumar.core.errors import BadInput

Goal = Literal["better", "cheaper"]


def checked(name: str, value: object, low: float, high: float = math.inf) -> float:
    """`value` as a float, if it is a finite number from `low` to `high`."""
    if isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high:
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
