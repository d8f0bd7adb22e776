from dataclasses import dataclass
from typing import Literal

Outcome = Literal["pass", "fail", "inconclusive", "invalid"]
EXIT_CODES: dict[Outcome, int] = {"pass": 0, "fail": 1, "inconclusive": 3, "invalid": 4}


@dataclass(frozen=True)
class Verdict:
    """The answer to one question about two systems.

    `difference` is the new system's mean minus the old one's, as a fraction, between `low` and
    `high`. All three are None where nothing was measured. `tasks` counts the tasks behind them.
    """

    outcome: Outcome
    reason: str
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    tasks: int = 0

    @property
    def passed(self) -> bool:
        return self.outcome == "pass"
