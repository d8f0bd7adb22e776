"""What has been seen of each arm."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


class Run(NamedTuple):
    """One episode of each task of a unit. `score` counts lost episodes as 0, and `lost` is their share."""

    score: float
    lost: float
    cost: float


class Record:
    """One arm's runs, summed by unit, and what replays have shown of its noise."""

    def __init__(self, units: int) -> None:
        self.runs = np.zeros(units)
        self.total = np.zeros(units)
        self.squares = np.zeros(units)
        self.lost = np.zeros(units)
        self.cost = np.zeros(units)
        self.depth = 1
        self.replays = 0
        self.replayed_noise = 0.0
        self.varies = False

    def add(self, unit: int, run: Run) -> None:
        self.note_repeat(unit, run)
        self.runs[unit] += 1
        self.total[unit] += run.score
        self.squares[unit] += run.score**2
        self.lost[unit] += run.lost
        self.cost[unit] += run.cost

    def add_all(self, units: Sequence[int], runs: Sequence[Run]) -> None:
        for unit, run in zip(units, runs, strict=True):
            self.add(unit, run)

    def forget(self, unit: int) -> None:
        for column in (self.runs, self.total, self.squares, self.lost, self.cost):
            column[unit] = 0

    def note_repeat(self, unit: int, run: Run) -> None:
        if self.runs[unit] and not self.lost[unit] and not run.lost:
            self.varies |= bool(abs(self.total[unit] / self.runs[unit] - run.score) > 1e-9)

    def means(self, units: Indices | slice, lost_as: float) -> Floats:
        return (self.total[units] + lost_as * self.lost[units]) / self.runs[units]

    def variance_within(self) -> float:
        """The variance of one run about its unit's mean, from units that were run more than once."""
        repeated = self.runs > 1
        runs = self.runs[repeated]
        return float(np.mean((self.squares[repeated] - self.total[repeated] ** 2 / runs) / (runs - 1)))


@dataclass
class Bank:
    """What one trial leaves to the next. The champion has been run on the first `size` units."""

    champion: Record
    # Earlier candidates only steer the sample. They are never evidence.
    earlier_total: Floats
    earlier_runs: Floats
    gaps: list[int]
    size: int = 0
    losses_in_a_row: int = 0

    @classmethod
    def empty(cls, units: int) -> "Bank":
        return cls(Record(units), np.zeros(units), np.zeros(units), [])
