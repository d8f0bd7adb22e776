"""The ask/tell protocol. It holds no statistics."""

from collections import deque
from collections.abc import Generator
from dataclasses import dataclass
from typing import Literal

from jumar.core.errors import BadInput
from jumar.core.verdict import Verdict
from jumar.gate.settings import checked

Arm = Literal["champion", "candidate"]
Request = tuple[Arm, str]
ATTEMPTS = 3


@dataclass(frozen=True)
class Result:
    """What came of one request. `score` is None if every attempt was an outage."""

    score: float | None
    cost: float | None
    outages: int


Procedure = Generator[list[Request], dict[Request, Result], Verdict]


class Trial:
    """One candidate against the champion.

    The procedure asks for a round of distinct requests and sees their results only once all are
    in. That is why a verdict depends neither on the ask size nor on the order of the answers.
    """

    def __init__(self, procedure: Procedure, tasks: frozenset[str]) -> None:
        self.episodes = 0
        self._procedure = procedure
        self._tasks = tasks
        self._verdict: Verdict | None = None
        self._waiting: deque[Request] = deque()
        self._in_flight: set[Request] = set()
        self._outages: dict[Request, int] = {}
        self._results: dict[Request, Result] = {}
        self._advance(first=True)

    @property
    def done(self) -> bool:
        return self._verdict is not None

    @property
    def verdict(self) -> Verdict:
        return self._verdict or Verdict("inconclusive", "the trial has not finished")

    @property
    def promote(self) -> bool:
        return self.verdict.passed

    def ask(self, n: int = 1) -> list[Request]:
        """Up to `n` episodes to run. Empty when the trial is done or waits for answers."""
        if not isinstance(n, int) or n < 1:
            raise BadInput(f"ask needs a whole number of 1 or more, not {n!r}")
        batch = [self._waiting.popleft() for _ in range(min(n, len(self._waiting)))]
        self._in_flight.update(batch)
        return batch

    def tell(self, arm: Arm, task: str, score: float | None, cost: float | None = None) -> None:
        """Report an episode that was asked for. A score of None is an outage, which is asked for again."""
        request = (arm, task)
        if arm not in ("champion", "candidate"):
            raise BadInput(f"arm must be 'champion' or 'candidate', not {arm!r}")
        if task not in self._tasks:
            raise BadInput(f"unknown task {task!r}")
        if request not in self._in_flight:
            raise BadInput(f"the {arm} on task {task!r} was not asked for, or was already told")
        if score is not None:
            score = checked(f"the score of task {task!r}", score, 0, 1)
        if cost is not None:
            cost = checked(f"the cost of task {task!r}", cost, 0)

        self.episodes += 1
        self._in_flight.remove(request)
        if score is None:
            self._outages[request] = self._outages.get(request, 0) + 1
            if self._outages[request] < ATTEMPTS:
                self._waiting.append(request)
                return
        self._results[request] = Result(score, cost, self._outages.pop(request, 0))
        self._advance()

    def _advance(self, first: bool = False) -> None:
        try:
            if first:
                self._waiting.extend(next(self._procedure))
            while not self._waiting and not self._in_flight:
                results, self._results = self._results, {}
                self._waiting.extend(self._procedure.send(results))
        except StopIteration as finished:
            self._verdict = finished.value
