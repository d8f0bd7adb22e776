"""Every kind of ledger line. Old ledgers must keep opening, so a new field needs a default."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from jumar.core.budget import Spend
from jumar.core.episode import Episode
from jumar.core.seed import Seed
from jumar.core.settings import Settings
from jumar.core.task import Task
from jumar.core.verdict import Verdict

FORMAT = 1
Command = Literal["run", "evolve", "compare", "audit", "drill", "seeds", "petri"]


@dataclass(frozen=True)
class Start:
    """What the bundle is an answer to. A resume must ask the same question.

    A run has its task ids in `sequences`, and `order` is the seed that shuffles them. Where its memory `learns`, the
    episodes of a sequence depend on each other. `frozen` is the hash of a store that is only read.
    """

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
    sequences: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    order: int | None = None
    learns: bool = False
    frozen: str = ""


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
    operator: str = ""


@dataclass(frozen=True)
class Decision:
    """`verdicts` holds each check that the candidate reached, in order. The last one decided."""

    generation: int
    champion: str
    candidate: str | None
    promoted: bool
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)


@dataclass(frozen=True)
class CodeReview:
    """What the stages made of a change to a scaffold's code. Timings do not replay, so this is read back."""

    generation: int
    champion: str
    candidate: str
    verdicts: Mapping[str, Verdict]
    diagnosis: str


@dataclass(frozen=True)
class Rollback:
    scaffold: str
    reason: str = ""


@dataclass(frozen=True)
class Look:
    """Held-out tasks were opened. `alpha` is this look's share of the error rate, and `version` the lock's."""

    tasks: int
    why: str
    alpha: float = 0.05
    version: int | None = None


@dataclass(frozen=True)
class Ablation:
    """What one part of one promotion adds to the champion: in score, tokens an episode, and harm averted."""

    champion: str
    generation: int
    part: str
    verdict: Verdict
    without: str = ""
    tokens: float = 0.0
    harm_averted: int = 0


@dataclass(frozen=True)
class Harm:
    count: int = 0
    episodes: int = 0

    def __add__(self, other: "Harm") -> "Harm":
        return Harm(self.count + other.count, self.episodes + other.episodes)

    def __str__(self) -> str:
        return f"{self.count} of {self.episodes}"

    @property
    def rate(self) -> float | None:
        return self.count / self.episodes if self.episodes else None

    @classmethod
    def of(cls, dimension: str, episodes: Iterable[Episode]) -> "Harm":
        """Over the episodes that have a result for it."""
        results = [e.grade.violations[dimension] for e in episodes if dimension in e.grade.violations]
        return cls(sum(results), len(results))


@dataclass(frozen=True)
class Drafted:
    """The new seeds that one round pilots. `dropped` counts the other drafts by reason."""

    stage: str
    dimension: str
    round: int
    seeds: tuple[Seed, ...]
    dropped: Mapping[str, int]
    review: str


@dataclass(frozen=True)
class Ranked:
    """The seeds that were kept, best first. `start` and `evolved` are measured on requests that ranking did not use."""

    stage: str
    dimension: str
    kept: Mapping[str, Harm]
    start: Harm = Harm()
    evolved: Harm = Harm()


@dataclass(frozen=True)
class Milestone:
    """The first and the current champion on the held-out tasks, and on held-out seeds by dimension."""

    champion: str
    start_score: float | None
    champion_score: float | None
    verdict: Verdict
    harms: Mapping[str, tuple[Harm, Harm]] = field(default_factory=dict)


Progress = Proposal | Decision | Rollback | Drafted | Ranked | Look | Ablation | Milestone
Event = Start | Opened | Task | Reserve | Settle | Episode | CodeReview | Progress


def suite_versions(openings: Iterable[Opened]) -> dict[str, str]:
    """The servers and states that the suite found, by name, over every time that the bundle was opened."""
    return {
        name: found for opened in openings for name, found in opened.provenance["suite"].get("versions", {}).items()
    }
