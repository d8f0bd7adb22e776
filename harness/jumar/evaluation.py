"""Run an agent on a suite's tasks, into a bundle."""

from collections.abc import Sequence
from pathlib import Path

from jumar.core.errors import BadInput, unknown
from jumar.core.scaffold import Scaffold
from jumar.core.suite import Suite
from jumar.core.task import BASE, GATE, Task
from jumar.heldout import HeldOut
from jumar.memory.orders import STAGE, orders
from jumar.player import Player
from jumar.report import Tally
from jumar.run.suites import open_suite
from jumar.workspace import Workspace

MOST_EPISODES = 1_000_000


def evaluate(
    out: Path | str,
    *,
    workspace: Workspace | None = None,
    scaffold: Scaffold | None = None,
    task_ids: Sequence[str] = (),
    split: str = BASE,
    limit: int | None = None,
    trials: int = 1,
    order: int | None = None,
) -> Tally:
    """Run the workspace's suite. On an existing bundle, only episodes that are missing or have no score are run.

    With a memory, each trial of each sequence starts empty, in an order of its own. `order` seeds those orders.
    """
    workspace = workspace or Workspace.find()
    suite, scaffold = open_suite(workspace), scaffold or workspace.scaffold()
    heldout = HeldOut.of(workspace, suite.name)
    tasks = select(suite, heldout, task_ids, split)[:limit]
    if not 0 < len(tasks) * trials <= MOST_EPISODES:
        raise BadInput(f"a run has 1 to {MOST_EPISODES:,} episodes, and this has {len(tasks) * trials:,}")

    from jumar.recording import Recording  # Imports Inspect, which the errors above need not wait for.

    recording = Recording(workspace.settings, suite, tasks, [scaffold], learns=True)
    with recording.open(Path(out), "run", trials=trials, order=order) as bundle:
        if named := sum(map(heldout.holds, tasks)):
            heldout.look(bundle.ledger, named, "named in a run")
        with recording.live(bundle, player := Player(bundle.ledger)):
            if bundle.ledger.start.learns:
                player.play_in_order(scaffold, {each.name: each.slots for each in orders(bundle.ledger.start)})
            else:
                player.play(STAGE, [(scaffold, task) for _ in range(trials) for task in tasks])
    return Tally(bundle.ledger)


def select(suite: Suite, heldout: HeldOut, task_ids: Sequence[str], split: str) -> list[Task]:
    """The named tasks, or else a split without its locked held-out tasks."""
    by_id = {task.id: task for task in suite.tasks()}
    if split == GATE and heldout.lock:
        by_id |= {task.id: task for task in heldout.resplit(suite.tasks())}
    for id in task_ids:
        if id not in by_id:
            raise unknown(f"task of {suite.name}", id, by_id)
    if task_ids:
        return [by_id[id] for id in dict.fromkeys(task_ids)]
    if not (in_split := [task for task in by_id.values() if split in task.splits]):
        raise unknown("split", split, {name for task in by_id.values() for name in task.splits})
    if not (tasks := [task for task in in_split if not heldout.holds(task)]):
        raise BadInput(f"every task of the split {split!r} is held out; name the ones to open with --task")
    return tasks
