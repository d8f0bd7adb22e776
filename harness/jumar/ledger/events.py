"""Every kind of ledger line. Old ledgers must keep opening, so a new field needs a default."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from jumar.core.budget import Spend
from jumar.core.episode import Episode
from jumar.core.settings import Settings
from jumar.core.task import Task
from jumar.core.verdict import Verdict

FORMAT = 1
Command = Literal["run", "evolve", "compare"]


@dataclass(frozen=True)
class Start:
    """What the bundle is an answer to. A resume must ask the same question."""

    format: int
    command: Command
    suite: str
    suite_version: str
    scaffolds: tuple[str, ...]
    seed: int = 0
    trials: int = 1
    repeatable: bool = False
    seeds: str = ""
    tasks: str = ""


@dataclass(frozen=True)
class Opened:
    """A process began to spend: with these settings, code, packages, packs and models."""

    time: str
    settings: Settings
    provenance: Mapping[str, Any]


@dataclass(frozen=True)
class Reserve:
    """The most that a model call can cost. Until it is settled, all of it counts as spent."""

    call: int
    role: str
    spend: Spend


@dataclass(frozen=True)
class Settle:
    """`seconds` is the running time so far, over all resumes."""

    call: int
    spend: Spend
    seconds: float


@dataclass(frozen=True)
class Proposal:
    """`scaffold` is None when the proposer had nothing new."""

    generation: int
    scaffold: str | None
    change: str


@dataclass(frozen=True)
class Decision:
    """`verdicts` holds each check that the candidate reached, in order. The last one decided."""

    generation: int
    champion: str
    candidate: str | None
    promoted: bool
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)


@dataclass(frozen=True)
class Rollback:
    scaffold: str
    reason: str = ""


@dataclass(frozen=True)
class Look:
    """Held-out tasks were opened."""

    tasks: int
    why: str


@dataclass(frozen=True)
class Milestone:
    """The first and the current champion on the held-out tasks."""

    champion: str
    start_score: float | None
    champion_score: float | None
    verdict: Verdict


Event = Start | Opened | Task | Reserve | Settle | Episode | Proposal | Decision | Rollback | Look | Milestone
