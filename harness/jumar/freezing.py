"""Freeze a new version of a suite's held-out set."""

import json
from collections.abc import Sequence
from pathlib import Path

from jumar.audit.policy import Policy
from jumar.core.errors import BadInput, unknown
from jumar.core.hashing import digest
from jumar.core.task import GATE, HELDOUT, Task
from jumar.heldout import HeldOut, Lock, locks_of
from jumar.run.suites import open_suite
from jumar.workspace import Workspace

LOOKS = 10


def freeze(workspace: Workspace, looks: int | None = LOOKS, task_ids: Sequence[str] = ()) -> Path:
    """It retires the version before. By default it takes the suite's own held-out split, or else unspent gate tasks."""
    if not workspace.writable:
        raise BadInput("there is no workspace to freeze a set in; run `jumar init`")
    suite = open_suite(workspace)
    tasks, earlier = {task.id: task for task in suite.tasks()}, locks_of(workspace, suite.name)
    seen = {id for lock in earlier if HeldOut.of(workspace, suite.name, lock).looks for id in lock.tasks}
    spent = {task.unit for task in tasks.values() if task.id in seen}
    for id in task_ids:
        if id not in tasks:
            raise unknown(f"task of {suite.name}", id, tasks)
        if tasks[id].unit in spent:
            raise BadInput(f"{id}, or a paraphrase of it, is in a version that has been looked at")
    version = max((lock.version for lock in earlier), default=0) + 1
    chosen = [tasks[id] for id in task_ids] or _unspent(list(tasks.values()), spent)
    if not chosen:
        raise BadInput(f"{suite.name} has no tasks left that no version has shown; add tasks, or name some with --task")
    seeds = Policy(suite, workspace.settings).read_seeds(workspace.root / "seeds")
    lock = Lock(
        suite=suite.name,
        version=version,
        looks=looks,
        tasks={task.id: task.hash for task in chosen},
        seeds={seed.id: digest(seed.text) for seed in seeds if seed.use == HELDOUT},
    )
    name = "".join(letter if letter.isalnum() else "-" for letter in suite.name)
    (path := workspace.root / "heldout" / f"{name}.v{version}.lock").parent.mkdir(exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(json.dumps(lock.model_dump(), indent=1) + "\n")
    return path


def _unspent(tasks: list[Task], spent: set[str]) -> list[Task]:
    """Never search tasks, which scaffolds may quote."""
    pools = ([task for task in tasks if split in task.splits and task.unit not in spent] for split in (HELDOUT, GATE))
    return next(filter(None, pools), [])
