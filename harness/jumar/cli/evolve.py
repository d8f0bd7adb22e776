from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jumar.cli import options
from jumar.cli.output import emit, say
from jumar.core.errors import BadInput


def evolve(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The bundle to write or resume. [default: artifacts/campaign-SEED]")
    ] = None,
    seed: options.Seed = 0,
    generations: Annotated[int | None, Option(min=0, help="Candidates to try, in all.")] = None,
    seed_rounds: Annotated[int | None, Option(min=0, help="Rounds of seed evolution between generations.")] = None,
    proposer: Annotated[str | None, Option(metavar="NAME", help="default, gepa, or file.py@name.")] = None,
    ablate: Annotated[bool, Option("--ablate", help="Then take each promoted edit out in turn.")] = False,
    suite: options.Suite = None,
    agent: options.Agent = None,
    scaffold: options.Scaffold = None,
    model: options.Model = None,
    role: options.Roles = None,
    budget: options.Budget = None,
    concurrency: options.Concurrency = None,
    json: options.Json = False,
) -> None:
    """Evolve the scaffold, promoting only what passes the gate and the floors."""
    from jumar.evolve.campaign import run_campaign

    length = options.given(generations=generations, seed_rounds=seed_rounds, proposer=proposer)
    workspace = options.workspace(
        role, budget, suite=suite, agent=agent, scaffold=scaffold, model=model, concurrency=concurrency, evolve=length
    )
    out, tell = out or Path(f"artifacts/campaign-{seed}"), partial(say, aside=json)
    lineage = run_campaign(out, seed=seed, workspace=workspace, ablation=ablate, say=tell)
    for line in (*lineage.closing(), f"The champion's files: {out}/scaffolds/{lineage.champion[:16]}"):
        tell(line)
    if json:
        emit(lineage.summary())


def rollback(
    folder: Annotated[Path | None, Argument(metavar="[DIR]", help="The campaign.")] = None,
    campaign: Annotated[Path | None, Option(metavar="DIR", help="The same, as an option.")] = None,
    to: Annotated[
        str | None, Option(help="A generation (0 is the start) or hash. [default: the last champion]")
    ] = None,
    reason: Annotated[str, Option(help="Kept in the ledger.")] = "",
    json: options.Json = False,
) -> None:
    """Return a campaign to an earlier champion."""
    from jumar.evolve.campaign import rollback

    if not (chosen := campaign or folder):
        raise BadInput("name the campaign: jumar rollback --campaign DIR")
    lineage = rollback(chosen, to, reason)
    if json:
        emit({"champion": lineage.champion})
    else:
        say(lineage.describe(lineage.history[-1]))
