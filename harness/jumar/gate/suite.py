import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping

import numpy as np

from jumar.core.errors import BadInput
from jumar.gate.settings import checked

ENOUGH_TASKS = 400


class Suite:
    """The tasks as units of evidence, in random order, so that any prefix is a random sample.

    A unit is one task or one cluster. Its score is the mean over its tasks.
    """

    def __init__(
        self,
        task_ids: Iterable[str],
        clusters: Mapping[str, Hashable],
        costs: Mapping[str, float],
        rng: np.random.Generator,
    ) -> None:
        tasks = _checked_ids(task_ids)
        self.tasks = frozenset(tasks)
        costs = {task: checked(f"the cost of task {task!r}", cost, 0) for task, cost in costs.items()}

        groups: dict[Hashable, list[str]] = {}
        for task in tasks:
            label = clusters.get(task)
            groups.setdefault(("task", task) if label is None else ("cluster", label), []).append(task)
        whole = list(groups.values())
        # Where clusters are many, another cluster tells more than another paraphrase.
        most = math.ceil(ENOUGH_TASKS / len(whole))
        self.units = [
            group if len(group) <= most else [group[i] for i in rng.permutation(len(group))[:most]]
            for group in (whole[i] for i in rng.permutation(len(whole)))
        ]
        self.sizes = np.array([len(unit) for unit in self.units])
        self.costs = np.array([sum(costs.get(task, math.nan) for task in unit) for unit in self.units])
        self.share_unclustered = sum(len(group) == 1 for group in whole) / len(tasks)

    def __len__(self) -> int:
        return len(self.units)


def _checked_ids(task_ids: Iterable[str]) -> list[str]:
    if isinstance(task_ids, str):
        raise BadInput(f"task_ids must be a list of ids, not the one string {task_ids!r}")
    tasks = list(task_ids)
    if not tasks:
        raise BadInput("the gate needs at least one task")
    for task in tasks:
        if not isinstance(task, str) or not task:
            raise BadInput(f"a task id must be a string that is not empty, not {task!r}")
    for task, count in Counter(tasks).items():
        if count > 1:
            raise BadInput(f"task {task!r} is listed {count} times")
    # Sorted, so that a replay does not depend on how its caller listed the tasks.
    return sorted(tasks)
