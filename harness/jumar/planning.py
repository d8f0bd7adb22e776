"""`jumar plan`: from past runs of one system, or from a small pilot."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

from jumar.comparing.sources import read_run
from jumar.core.episode import episode_prices
from jumar.core.errors import BadInput
from jumar.core.task import BASE
from jumar.evaluation import evaluate, select
from jumar.heldout import HeldOut
from jumar.paired import Scores, mean_score, paired, scores_of
from jumar.plan import Plan
from jumar.run.suites import open_suite
from jumar.workspace import Workspace

PILOT_TASKS = 12


def plan_from_runs(sources: Sequence[str | Path], workspace: Workspace, tasks: int | None = None) -> Plan:
    """Several runs count as trials of one system."""
    first, *others = (read_run(source) for source in sources)
    past = first.scores
    for run in others:
        ours, theirs = paired(past, run.scores)
        past = Scores(ours.tasks, ours.total + theirs.total, ours.scored + theirs.scored, ours.lost + theirs.lost)
    prices = {unit: mean_score(costs) or 0 for unit, costs in first.costs.items()} | dict(first.prices)
    return Plan(past, tasks or len(past.tasks), prices, workspace.settings.gate)


def plan_from_pilot(out: Path, workspace: Workspace, pilot: int | None = None, tasks: int | None = None) -> Plan:
    """Two trials of `pilot` random tasks. With no size given, it runs only on models that cost nothing."""
    from jumar.models.cast import cast

    settings = workspace.settings
    if pilot is None and not all(actor.local for actor in cast(settings, ()).values()):
        raise BadInput(f"name past runs to plan from, or pay for a pilot with --pilot {PILOT_TASKS}")
    suite = open_suite(workspace)
    ids = [task.id for task in select(suite, HeldOut.of(workspace, suite.name), (), BASE)]
    sample = Random(0).sample(ids, min(len(ids), pilot or PILOT_TASKS))
    episodes = evaluate(out, workspace=workspace, task_ids=sample, trials=2).episodes
    return Plan(scores_of(episodes), tasks or len(ids), episode_prices(episodes), settings.gate)
