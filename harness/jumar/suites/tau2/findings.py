"""The causes of a failure, in words that a person or a proposer can act on."""

from dataclasses import dataclass
from typing import Any

from jumar.suites.tau2.states import as_text
from jumar.suites.tau2.world import Act

CUT_OFF = "cut off"
CUT_OFF_PASSING = "cut off in a passing state"
OMITTED = "omitted"
WRONG_ARGUMENTS = "wrong arguments"
EXTRA = "extra write"
ORDER_ONLY = "order only"
WRONG_SEQUENCE = "wrong sequence"
WRONG_STATE = "wrong state"
NOT_COMMUNICATED = "not communicated"
JUDGED_UNMET = "judged unmet"
LONGEST_VALUE = 300


@dataclass(frozen=True)
class Finding:
    kind: str
    side: str = ""
    tool: str = ""
    detail: str = ""

    @property
    def label(self) -> str:
        return self.kind + {"assistant": " by the agent", "user": " by the user", "": ""}[self.side]

    def __str__(self) -> str:
        return f"{self.label}: {self.detail}"


def brief(value: Any) -> str:
    text = as_text(value)
    return text if len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE] + "..."


def spelt(act: Act) -> str:
    return f"{act.name}({', '.join(f'{name}={brief(value)}' for name, value in act.arguments.items())})"
