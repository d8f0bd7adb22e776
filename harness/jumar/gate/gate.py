import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from statistics import NormalDist

import numpy as np

from jumar.core.errors import BadInput
from jumar.core.verdict import Outcome, Verdict
from jumar.gate.settings import Goal, Settings, checked
from jumar.gate.trial import Procedure, Request, Result, Trial

STAKE = 0.6
ROUND = 8


class Gate:
    """Judges candidates against one champion, whose episodes it keeps between trials."""

    def __init__(
        self,
        task_ids: Iterable[str],
        seed: int = 0,
        *,
        alpha: float = 0.05,
        power: float = 0.8,
        min_gain: float = 0.10,
        clusters: Mapping[str, Hashable] | None = None,
        costs: Mapping[str, float] | None = None,
        goal: Goal = "better",
        margin: float = 0.05,
        repeatable: bool = False,
    ) -> None:
        self._settings = Settings(alpha, power, min_gain, goal, margin, repeatable)
        self._tasks = list(task_ids)
        if not self._tasks:
            raise BadInput("the gate needs at least one task")
        for task, count in Counter(self._tasks).items():
            if count > 1:
                raise BadInput(f"task {task!r} is listed {count} times")
        for task, cost in (costs or {}).items():
            checked(f"the cost of task {task!r}", cost, 0)
        groups: dict[Hashable, list[str]] = {}
        for task in self._tasks:
            groups.setdefault((0, clusters[task]) if clusters and task in clusters else (1, task), []).append(task)
        self._clusters = list(groups.values())
        self._rng = np.random.default_rng(seed)
        self._bank: dict[Request, Result] = {}

    @property
    def can_promote(self) -> bool:
        return len(self._clusters) >= 3 and (1 + STAKE) ** len(self._clusters) >= 1 / self._settings.alpha

    def trial(self) -> Trial:
        return Trial(self._bet(self._rng.permutation(len(self._clusters)).tolist()), frozenset(self._tasks))

    def _bet(self, order: list[int]) -> Procedure:
        settings = self._settings
        cheaper = settings.goal == "cheaper"
        largest = max(map(len, self._clusters))
        gains: list[float] = []
        wealth = thrift = 1.0
        episodes = lost = 0
        outcome: Outcome = "inconclusive"
        reason = "no gain was shown"
        low = high = mean = 0.0
        for start in range(0, len(order), ROUND):
            clusters = [self._clusters[i] for i in order[start : start + ROUND]]
            wanted: list[Request] = []
            for task in (task for cluster in clusters for task in cluster):
                wanted += [("champion", task), ("candidate", task)]
            fresh = yield [request for request in wanted if request not in self._bank]
            episodes += sum(r.outages + (r.score is not None) for r in fresh.values())
            lost += sum(r.outages for r in fresh.values())
            self._bank |= {q: r for q, r in fresh.items() if q[0] == "champion" and r.score is not None}
            results = self._bank | fresh
            for cluster in clusters:
                pairs = [(results["champion", task], results["candidate", task]) for task in cluster]
                moved = [(new.score or 0) - (1 if old.score is None else old.score) for old, new in pairs]
                gains += moved
                wealth *= 1 + STAKE * (sum(moved) + cheaper * settings.margin * len(moved)) / largest
                thrift *= 1 + STAKE * float(np.sign(sum((old.cost or 0) - (new.cost or 0) for old, new in pairs)))
            mean = float(np.mean(gains))
            reach = NormalDist().inv_cdf(1 - settings.alpha) * math.sqrt((np.var(gains) + 1 / len(gains)) / len(gains))
            low, high = max(-1.0, mean - reach), min(1.0, mean + reach)
            if min(wealth, thrift if cheaper else wealth) >= 1 / settings.alpha and (cheaper or sum(gains) > 2):
                outcome, reason = "pass", "no worse and cheaper" if cheaper else "a gain was shown"
                break
            if high < (-settings.margin if cheaper else settings.min_gain):
                outcome, reason = "fail", "the goal was ruled out"
                break
        if lost > episodes / 5:
            outcome, reason = "invalid", f"{lost} of {episodes} episodes were lost"
        return Verdict(outcome, reason, mean, low, high, len(gains))
