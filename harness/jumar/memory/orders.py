"""The order in which a run plays its tasks."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote

from jumar.core.episode import Slot
from jumar.core.hashing import digest
from jumar.core.suite import Suite
from jumar.core.task import Task
from jumar.ledger.events import Start

STAGE = "run"
UNNAMED = "all"


@dataclass(frozen=True)
class Order:
    """One trial of one sequence, which starts from an empty store of its own."""

    sequence: str
    trial: int
    slots: tuple[Slot, ...]

    @property
    def name(self) -> str:
        return f"{quote(self.sequence, safe='')}.{self.trial}"


def sequences(suite: Suite, tasks: Iterable[Task]) -> dict[str, tuple[str, ...]]:
    named = defaultdict(list)
    for task in tasks:
        named[suite.sequence(task) or UNNAMED].append(task.id)
    return {name: tuple(ids) for name, ids in named.items()}


def orders(start: Start) -> list[Order]:
    """With no seed, the first trial keeps the suite's order. Runs with the same seed have the same orders."""
    planned = []
    for trial in range(1, start.trials + 1):
        for sequence, tasks in start.sequences.items():
            if start.order is not None or trial > 1:
                tasks = tuple(task for _, task in sorted((digest([start.order, trial, task]), task) for task in tasks))
            planned.append(Order(sequence, trial, tuple(Slot(STAGE, start.scaffolds[0], t, trial) for t in tasks)))
    return planned
