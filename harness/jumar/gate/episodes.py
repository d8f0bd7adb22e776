from collections.abc import Generator, Sequence
from itertools import zip_longest
from math import nan
from typing import TypeVar

from jumar.gate.records import Run
from jumar.gate.suite import Suite
from jumar.gate.trial import Arm, Request, Result

T = TypeVar("T")
Asking = Generator[list[Request], dict[Request, Result], T]
FEWEST_TO_GIVE_UP = 24


class Unusable(Exception):
    """The episodes cannot support any verdict. The message is the verdict's reason."""


class Episodes:
    """Turns units into requests and results into runs, and counts what was lost."""

    def __init__(self, suite: Suite, needs_costs: bool) -> None:
        self._suite, self._needs_costs = suite, needs_costs
        self._told = self._lost = 0

    def run(self, arm: Arm, units: Sequence[int]) -> Asking[list[Run]]:
        old, new = yield from (self.run_both(units, []) if arm == "champion" else self.run_both([], units))
        return old + new

    def run_both(self, champion: Sequence[int], candidate: Sequence[int]) -> Asking[tuple[list[Run], list[Run]]]:
        """One round, with the arms taking turns."""
        turns = zip_longest(self._requests("champion", champion), self._requests("candidate", candidate))
        results = yield [request for turn in turns for request in turn if request]
        for (arm, task), result in sorted(results.items()):
            self._told += result.outages + (result.score is not None)
            self._lost += result.outages
            if self._needs_costs and result.score is not None and result.cost is None:
                raise Unusable(f"the goal 'cheaper' needs costs, and the {arm} has none on task {task!r}")
        if self._told >= FEWEST_TO_GIVE_UP:
            self.require_lost_at_most(1 / 2)
        return (
            [self._as_run("champion", unit, results) for unit in champion],
            [self._as_run("candidate", unit, results) for unit in candidate],
        )

    def require_lost_at_most(self, share: float) -> None:
        if self._lost > share * self._told:
            raise Unusable(f"{self._lost} of {self._told} episodes had no score, which is over a fifth")

    def _requests(self, arm: Arm, units: Sequence[int]) -> list[Request]:
        return [(arm, task) for unit in units for task in self._suite.units[unit]]

    def _as_run(self, arm: Arm, unit: int, results: dict[Request, Result]) -> Run:
        tasks = self._suite.units[unit]
        score = lost = cost = 0.0
        for task in tasks:
            result = results[arm, task]
            score += result.score or 0.0
            lost += result.score is None
            cost += nan if result.cost is None or result.score is None else result.cost
        return Run(score / len(tasks), lost / len(tasks), cost)
