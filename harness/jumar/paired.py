"""One verdict from two finished runs on the same tasks. docs/compare.md has the method."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from jumar.core.episode import MOST_LOST, Episode
from jumar.core.verdict import Outcome, Verdict

Goal = Literal["better", "no-worse"]
Floats = NDArray[np.float64]
EXACT_UP_TO = 400  # With more differing tasks than this, the normal bound is the exact one.
GRID = 60  # Differences are rounded to this many steps for the exact test, which halves, thirds and fifths survive.


@dataclass(frozen=True)
class Scores:
    """For each task: the sum of its scores, its episodes with a score, and its episodes with none."""

    tasks: Sequence[str]
    total: Floats
    scored: Floats
    lost: Floats

    def on(self, tasks: Sequence[str]) -> "Scores":
        """In the order of `tasks`. One that this run lacks has lost as many episodes as the others usually have."""
        if tasks == self.tasks:
            return self
        row = {task: n for n, task in enumerate(self.tasks)}
        rows, usual = np.array([row.get(task, -1) for task in tasks]), np.ceil(np.median(self.scored + self.lost))
        padded = np.append(self.total, 0), np.append(self.scored, 0), np.append(self.lost, usual)
        return Scores(tasks, *(column[rows] for column in padded))

    def means(self, lost_as: float) -> Floats:
        return (self.total + lost_as * self.lost) / (self.scored + self.lost)

    @property
    def observed(self) -> Floats:
        """NaN for a task with no score at all."""
        return self.total / np.where(self.scored > 0, self.scored, np.nan)


def tally(tasks: Sequence[str], rows: NDArray[np.int_], scores: Floats) -> Scores:
    """`rows` gives each episode's index in `tasks`. NaN is no score."""
    lost = np.isnan(scores)
    columns = (np.bincount(rows, weights, len(tasks)) for weights in (np.where(lost, 0, scores), ~lost, lost))
    return Scores(tasks, *(column.astype(np.float64) for column in columns))


def scores_of(episodes: Iterable[Episode]) -> Scores:
    index: dict[str, int] = {}
    pairs = [(index.setdefault(episode.slot.task, len(index)), episode.score) for episode in episodes]
    return tally(list(index), np.array([row for row, _ in pairs], int), np.array([s for _, s in pairs], float))


def mean_score(scores: Scores) -> float | None:
    return float(np.nanmean(scores.observed)) if scores.scored.any() else None


def compare_scores(
    base: Scores,
    new: Scores,
    *,
    goal: Goal = "better",
    alpha: float = 0.05,
    margin: float = 0.05,
    min_gain: float = 0.10,
    clusters: Mapping[str, str] | None = None,
) -> Verdict:
    """The unit of evidence is the task, or the cluster: never the episode."""
    tasks = list(dict.fromkeys([*base.tasks, *new.tasks]))
    base, new = base.on(tasks), new.on(tasks)
    groups = np.arange(len(tasks))
    if clusters:
        groups = np.unique([clusters.get(task) or task for task in tasks], return_inverse=True)[1]
    seen = ~np.isnan(gains := new.observed - base.observed)
    difference = float(gains[seen].mean()) if seen.any() else None
    # The missing episodes falling worst for the new system, then best.
    extremes = [new.means(0) - base.means(1), new.means(1) - base.means(0)]
    bounds = [interval(extreme, groups, alpha) for extreme in extremes]
    (outcome, claim), (other, _) = (_outcome(goal, *bound, difference or 0, margin, min_gain) for bound in bounds)
    reason = f"{claim}: {int((gains > 1e-9).sum())} tasks won, {int((gains < -1e-9).sum())} lost"
    if outcome != other:
        lost = int(base.lost.sum() + new.lost.sum())
        outcome, reason = "invalid", f"the verdict depends on {lost} missing or unscored episodes"
    for name, run in (("base", base), ("new", new)):
        if (lost := int(run.lost.sum())) > MOST_LOST * (episodes := lost + int(run.scored.sum())):
            outcome, reason = "invalid", f"{lost} of the {name} run's {episodes} episodes are missing or unscored"
    return Verdict(outcome, reason, difference, bounds[0][0], bounds[1][1], int(seen.sum()))


def interval(gains: Floats, groups: NDArray[np.int_], alpha: float) -> tuple[float, float]:
    """One-sided bounds, each at level `alpha`, on the mean of `gains`, which lie between -1 and 1."""
    sums, sizes = np.bincount(groups, gains).astype(np.float64), np.bincount(groups)
    # One imagined win and one loss (Bonett and Price) keep the interval honest when few tasks differ.
    padded, weights = np.append(sums, [1, -1]), np.append(sizes, [1, 1])
    centre, freedom = padded.sum() / weights.sum(), len(padded) - 1
    error = np.sqrt(((padded - centre * weights) ** 2).sum() * len(padded) / freedom) / weights.sum()
    z = NormalDist().inv_cdf(1 - alpha)
    reach = error * (z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2))  # Student's t
    low, high = float(min(centre - reach, gains.mean())), float(max(centre + reach, gains.mean()))
    if low > 0 and _sign_flip(sums) > alpha:
        low = 0.0
    if high < 0 and _sign_flip(-sums) > alpha:
        high = 0.0
    return max(low, -1.0), min(high, 1.0)


def _sign_flip(sums: Floats) -> float:
    """The exact chance of a gain this large if each sign were a coin flip. For pass or fail, McNemar's test."""
    steps = np.rint(sums * GRID / np.abs(sums).max()).astype(int)
    if len(steps := steps[steps != 0]) > EXACT_UP_TO:
        return 0.0
    chances = np.ones(1)
    for size in np.abs(steps):
        chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
    return float(chances[steps[steps > 0].sum() :].sum())


def _outcome(
    goal: Goal, low: float, high: float, difference: float, margin: float, min_gain: float
) -> tuple[Outcome, str]:
    if high < 0:
        return "fail", "a loss is shown"
    if goal == "no-worse":
        loss = f"a loss of over {margin * 100:g} points"
        return ("pass", f"{loss} is ruled out") if low >= -margin else ("inconclusive", f"{loss} is not ruled out")
    if low > 0:
        return "pass", "a gain is shown"
    if high < min_gain and difference <= 0:
        return "fail", f"no gain is seen, and one of {min_gain * 100:g} points is ruled out"
    return "inconclusive", "a gain is not shown"
