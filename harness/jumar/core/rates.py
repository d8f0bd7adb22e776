"""Pass rates over repeated trials."""

from collections.abc import Collection, Iterable, Sequence
from math import comb
from statistics import fmean


def pass_hat(trials: Iterable[Sequence[float]], k: int) -> float:
    """pass^k: the chance that `k` trials of a task all pass. Each item is one task's scores, at least `k` of them."""
    return fmean(comb(scores.count(1), k) / comb(len(scores), k) for scores in trials)


def rates_in_words(trials: Collection[Sequence[float]]) -> str:
    """The mean over tasks, and pass^k for as many trials as every task has."""
    rates = [f"pass^{k} {pass_hat(trials, k):.1%}" for k in range(2, min(map(len, trials)) + 1)]
    return ", ".join([f"Mean score {fmean(map(fmean, trials)):.1%}", *rates]) + "."
