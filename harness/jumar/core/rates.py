"""Pass rates over repeated trials."""

from collections.abc import Iterable, Sequence
from math import comb
from statistics import fmean


def pass_hat(trials: Iterable[Sequence[float]], k: int) -> float:
    """pass^k: the chance that `k` trials of a task all pass. Each item is one task's scores, at least `k` of them."""
    return fmean(comb(scores.count(1), k) / comb(len(scores), k) for scores in trials)
