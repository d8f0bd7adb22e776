from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass
from typing import Literal

from jumar.core.errors import InvalidEvidence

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


def require_same(what: str, recorded: object, recomputed: object) -> None:
    """Raise unless two results agree, but for rounding and wording. The error names the field that differs."""
    if is_dataclass(recorded) and is_dataclass(recomputed):
        recorded, recomputed = vars(recorded), vars(recomputed)
    if isinstance(recorded, Mapping) and isinstance(recomputed, Mapping):
        for key in {**recorded, **recomputed}:
            if key not in ("reason", "details"):
                require_same(f"{what}, {key}", recorded.get(key), recomputed.get(key))
    elif isinstance(recorded, float) and isinstance(recomputed, float) and abs(recorded - recomputed) < 1e-6:
        return
    elif recorded != recomputed:
        raise InvalidEvidence(f"{what}: recorded as {recorded}, and recomputed as {recomputed}")
