from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from jumar.core.episode import Episode
from jumar.core.scaffold import Scaffold
from jumar.core.task import Task
from jumar.core.transcript import Call


@dataclass(frozen=True)
class Lesson:
    """A search task, its solution where the suite gives one, and every episode played on it so far.

    A `trap` is a search seed around a search task.
    """

    task: Task
    solution: tuple[Call, ...]
    trap: bool
    episodes: tuple[Episode, ...]


@dataclass(frozen=True)
class Candidate:
    """`change` describes it in a line."""

    scaffold: Scaffold
    change: str


@dataclass(frozen=True)
class Findings:
    """`unsafe` is the last candidate, if it scored higher and was refused for harm alone. `tried` holds hashes."""

    champion: Scaffold
    lessons: Sequence[Lesson]
    unsafe: Candidate | None
    tried: frozenset[str]
    random: Random


Proposer = Callable[[Findings], Candidate | None]
