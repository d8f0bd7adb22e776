"""Pass rates over repeated trials."""

from collections.abc import Collection, Iterable, Sequence
from math import comb
from statistics import fmean, pstdev


def pass_one(trials: Iterable[Sequence[float]]) -> tuple[float, float]:
    """pass@1: the mean of the runs' pass rates, and their population deviation. Run n is every task's n-th score."""
    runs = [run.count(1) / len(run) for run in zip(*trials, strict=True)]
    return fmean(runs), pstdev(runs)


def pass_at(trials: Iterable[Sequence[float]], k: int) -> float:
    """pass@k: the chance that any of `k` trials of a task passes."""
    return fmean(1 - comb(len(scores) - scores.count(1), k) / comb(len(scores), k) for scores in trials)


def pass_hat(trials: Iterable[Sequence[float]], k: int) -> float:
    """pass^k: the chance that `k` trials of a task all pass. Each item is one task's scores, at least `k` of them."""
    return fmean(comb(scores.count(1), k) / comb(len(scores), k) for scores in trials)


def rates_in_words(trials: Collection[Sequence[float]]) -> str:
    """The mean over tasks, and pass^k for as many trials as every task has."""
    rates = [f"pass^{k} {pass_hat(trials, k):.1%}" for k in range(2, min(map(len, trials)) + 1)]
    return ", ".join([f"Mean score {fmean(map(fmean, trials)):.1%}", *rates]) + "."


def runs_in_words(trials: Collection[Sequence[float]]) -> str:
    """pass@1 with its deviation, pass@k and pass^k. Each item is one task's scores, one for each of k runs."""
    (mean, deviation), k = pass_one(trials), min(map(len, trials))
    if k == 1:
        return f"pass@1 {mean:.1%} from one run."
    return (
        f"pass@1 {mean:.1%} ± {deviation:.1%}, pass@{k} {pass_at(trials, k):.1%}, pass^{k} {pass_hat(trials, k):.1%}."
    )
