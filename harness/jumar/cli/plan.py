from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option

from jumar.cli import options
from jumar.cli.output import emit, say


def plan(
    runs: Annotated[list[str] | None, Argument(help="Past runs of one system: anything that compare reads.")] = None,
    pilot: Annotated[int | None, Option(min=2, help="With no past runs: tasks to run twice. [default: 12]")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Keep the pilot's bundle here.")] = None,
    tasks: Annotated[int | None, Option(min=1, help="Plan for a suite of this size instead.")] = None,
    episodes: Annotated[int | None, Option(min=1, help="A budget for one verdict, in episodes.")] = None,
    budget: options.Budget = None,
    suite: options.Suite = None,
    agent: options.Agent = None,
    scaffold: options.Scaffold = None,
    model: options.Model = None,
    role: options.Roles = None,
    json: options.Json = False,
) -> None:
    """Say how noisy a suite is, what gain a budget can detect, and what a verdict costs."""
    from jumar.planning import plan_from_pilot, plan_from_runs

    workspace = options.workspace(role, budget, suite=suite, agent=agent, scaffold=scaffold, model=model)
    if runs:
        made = plan_from_runs(runs, workspace, tasks)
    else:
        with TemporaryDirectory() as scratch:
            made = plan_from_pilot(out or Path(scratch), workspace, pilot, tasks)
    limit = episodes or made.affordable(workspace.settings.budget, strict=bool(budget))
    summary, found = made.summary(), made.detectable(limit)
    if json:
        emit(summary | {"budget_episodes": limit, "detectable_gain": found and found.gain})
        return
    within = "With no budget" if limit is None else f"With {limit:,.0f} episodes for a verdict"
    reach = f"the gate cannot reach {made.gate.power:.0%} power at any gain"
    if found:
        reach = f"the smallest gain to look for is {found.gain * 100:g} points, for about {made.price(found.episodes)}"
    say("\n".join([*made.lines(summary), f"  {within}, {reach}."]))
