"""Where a sequential test stops, for any error rate and power.

Evidence is a Brownian motion in `progress`, the share of the planned information that is in hand.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

LOOKS = 32
SHAPE = 0.28  # 0 is slow to stop early (O'Brien-Fleming); 0.5 needs a long tail (Pocock).
GRID = 40
EASE_RELATED, EASE_UNRELATED = 18, 7  # From simulation.


@dataclass(frozen=True)
class Boundaries:
    """Two curves on the z scale that meet at `final` when progress is 1.

    `drift` is the z that the smallest gain worth finding is expected to reach there.
    """

    final: float
    drift: float

    def upper(self, progress: float) -> float:
        return self.final * math.pow(progress, SHAPE - 0.5)

    def lower(self, progress: float) -> float:
        return self.drift * math.sqrt(progress) - (self.drift - self.final) * math.pow(progress, SHAPE - 0.5)

    def needed(self, progress: float, runs: int, unrelated: float) -> float:
        """The upper curve for a sample of `runs`. Small samples cross it too rarely, the more so for related arms."""
        return self.upper(progress) - (EASE_RELATED + (EASE_UNRELATED - EASE_RELATED) * unrelated) / (runs + 30)

    def chance_of_passing(self, drift: float) -> float:
        """Carries the density of the paths that are still between the curves from look to look."""
        step = 1 / LOOKS
        spread = math.sqrt(step)
        places, mass, passed = np.zeros(1), np.ones(1), 0.0
        for look in range(1, LOOKS + 1):
            progress = look * step
            low, high = (curve(progress) * math.sqrt(progress) for curve in (self.lower, self.upper))
            centres = places + drift * step
            over_high, over_low = (float(mass @ _above((edge - centres) / spread)) for edge in (high, low))
            passed += over_high
            places = low + (high - low) * (np.arange(GRID) + 0.5) / GRID
            mass = np.exp(-0.5 * ((places[:, None] - centres) / spread) ** 2) @ mass
            mass *= (over_low - over_high) / mass.sum()
        return passed


def _above(places: NDArray[np.float64]) -> list[float]:
    return [math.erfc(place / math.sqrt(2)) / 2 for place in places.tolist()]


@lru_cache(maxsize=64)
def calibrate(alpha: float, power: float) -> Boundaries:
    quantile = NormalDist().inv_cdf
    final, reserve = -quantile(alpha), quantile(power)
    for _ in range(30):
        curves = Boundaries(final, final + reserve)
        excess = quantile(curves.chance_of_passing(0)) - quantile(alpha)
        shortfall = quantile(power) - quantile(curves.chance_of_passing(curves.drift))
        if max(abs(excess), abs(shortfall)) < 1e-3:
            break
        final, reserve = final + excess, reserve + shortfall
    return curves
