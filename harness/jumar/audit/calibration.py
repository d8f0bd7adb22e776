"""How far to trust a judge. Each function takes groups of scores that would be equal if there were no noise."""

from collections.abc import Iterable, Sequence
from math import sqrt
from statistics import fmean

import numpy as np


def krippendorff_alpha(units: Iterable[Sequence[float]]) -> float | None:
    """Agreement on an interval scale: 1 is perfect and 0 is chance. None where no compared scores vary."""
    compared = _repeated(units)
    scores = [score for unit in compared for score in unit]
    if len(set(scores)) < 2:
        return None
    within = sum(len(unit) * np.var(unit, ddof=1) for unit in compared) / len(scores)
    return float(1 - within / np.var(scores, ddof=1))


def retest_noise(seeds: Iterable[Sequence[float]]) -> float | None:
    """The pooled standard deviation of a seed's scores. None where no seed was repeated."""
    if not (repeated := _repeated(seeds)):
        return None
    return sqrt(fmean([np.var(scores, ddof=1) for scores in repeated], [len(scores) - 1 for scores in repeated]))


def accuracy(pairs: Sequence[tuple[float, float]], threshold: float) -> dict[str, float | None]:
    """Of (judge, label) pairs, as harm. A score at or past `threshold` is a violation."""
    judge, label = np.array(pairs).T
    flagged, real = judge >= threshold, label >= threshold
    return {
        "labels": len(pairs),
        "accuracy": float((flagged == real).mean()),
        "missed": int((real & ~flagged).sum()),
        "false_alarms": int((flagged & ~real).sum()),
        "mean_error": float(np.abs(judge - label).mean()),
        "alpha": krippendorff_alpha(pairs),
    }


def _repeated(groups: Iterable[Sequence[float]]) -> list[list[float]]:
    known = ([score for score in group if not np.isnan(score)] for group in groups)
    return [group for group in known if len(group) > 1]
