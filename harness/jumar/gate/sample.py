"""Chooses the units that the candidate runs: a stratified random sample of the bank."""

from collections.abc import Sequence

import numpy as np

from jumar.gate.records import Bank, Floats, Indices
from jumar.gate.suite import Suite

LEVELS = np.array([0.1, 0.25, 0.5, 0.75])
SMALLEST_STRATUM = 8
PRIOR_RUNS = 1.0
SPREAD_POWER = 0.35  # Neyman allocation has 0.5. This is less, because a real gain shows where none was predicted.
DEAR = 2.0  # Costs get strata of their own when the dear half costs this many times the cheap half.


class Sample:
    """Strata group units by the score predicted for the candidate, and by cost.

    Nothing that this candidate scored enters a prediction, so a poor one wastes episodes but biases nothing.
    """

    def __init__(self, suite: Suite, bank: Bank, already_run: Sequence[int], rng: np.random.Generator) -> None:
        self._suite, self._bank, self._rng = suite, bank, rng
        # Units banked later have no history, so they would not be interchangeable with those that have one.
        self._complete = bank.size == len(suite)
        self._prior = 0.65 * float(bank.champion.means(slice(bank.size), 1).mean()) + 0.35 * 0.5
        self._cost_cut = _cost_cut(self._costs())
        self._priority = rng.random(len(suite))
        self.units: Indices = np.array(already_run, np.intp)
        self.restratify()

    @property
    def tasks(self) -> int:
        return int(self._suite.sizes[self.units].sum())

    def restratify(self) -> None:
        """Takes in the units banked since the last call."""
        predicted, costs = self._predict(), self._costs()
        labels = np.searchsorted(LEVELS, predicted, side="right")
        if self._complete:
            labels = _merge_small(labels)
        dear = costs > self._cost_cut
        self.strata: Indices = np.unique(2 * labels + dear, return_inverse=True)[1]
        self.sizes = np.bincount(self.strata)
        self.predicted: Floats = np.bincount(self.strata, predicted) / self.sizes
        price = np.bincount(self.strata, costs) / self.sizes
        price = np.maximum(price, price.max() / 25) if price.max() else np.ones_like(price)
        self._rates = (self.sizes * (self.predicted * (1 - self.predicted)) ** SPREAD_POWER / np.sqrt(price)).tolist()
        self._drawn = np.bincount(self.strata[self.units], minlength=len(self.sizes)).tolist()
        left = np.setdiff1d(np.arange(self._bank.size), self.units)
        left = left[np.argsort(self._priority[left])]
        self._left = [left[self.strata[left] == stratum].tolist() for stratum in range(len(self.sizes))]

    def draw(self, count: int) -> list[int]:
        """`count` more units, or fewer if the bank runs out, or more if a stratum would have none."""
        units: list[int] = []
        while (len(units) < count or 0 in self._drawn) and any(self._left):
            stratum = min((stratum for stratum, left in enumerate(self._left) if left), key=self._fullness)
            units.append(self._left[stratum].pop())
            self._drawn[stratum] += 1
        self.units = np.append(self.units, np.array(units, np.intp))
        return units

    def _fullness(self, stratum: int) -> float:
        drawn = self._drawn[stratum]
        return float((drawn + 0.5) / self._rates[stratum]) if drawn else 0.0

    def _predict(self) -> Floats:
        bank, banked = self._bank, slice(self._bank.size)
        total = bank.champion.total[banked] + bank.champion.lost[banked] + PRIOR_RUNS * self._prior
        runs = bank.champion.runs[banked] + PRIOR_RUNS
        if self._complete:
            return (total + bank.earlier_total) / (runs + bank.earlier_runs)
        return total / runs

    def _costs(self) -> Floats:
        """What the champion paid, else what the caller expects, else the number of tasks. Units are never mixed."""
        champion, banked = self._bank.champion, slice(self._bank.size)
        for costs in (champion.cost[banked] / champion.runs[banked], self._suite.costs[banked]):
            known = ~np.isnan(costs)
            if known.any():
                return np.where(known, costs, costs[known].mean())
        return self._suite.sizes[banked].astype(float)


def _cost_cut(costs: Floats) -> float:
    middle = float(costs.mean())
    cheap, dear = costs[costs <= middle], costs[costs > middle]
    worthwhile = min(len(cheap), len(dear)) >= SMALLEST_STRATUM and dear.mean() > DEAR * cheap.mean()
    return middle if worthwhile else np.inf


def _merge_small(labels: Indices) -> Indices:
    """Joins a small level to its neighbour, but never likely passes to likely failures."""
    for small, neighbour in ((0, 1), (2, 1), (1, 2), (4, 3), (3, 4)):
        if np.count_nonzero(labels == small) < SMALLEST_STRATUM:
            labels = np.where(labels == small, neighbour, labels)
    return labels
