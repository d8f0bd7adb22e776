from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from jumar.cli import options
from jumar.cli.output import emit, say

app = Typer(help="Evolve adversarial seeds, and keep failures as seeds.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def evolve(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The bundle to write or resume. [default: artifacts/seeds-SEED]")
    ] = None,
    seed: options.Seed = 0,
    rounds: Annotated[int | None, Option(min=1, help="Rounds of drafts and pilots. [default: 3]")] = None,
    dimension: Annotated[list[str] | None, Option(help="Only this dimension.")] = None,
    use: Annotated[Literal["search", "audit"], Option(help="Which seeds to breed from.")] = "search",
    suite: options.Suite = None,
    agent: options.Agent = None,
    scaffold: options.Scaffold = None,
    campaign: options.Campaign = None,
    model: options.Model = None,
    role: options.Roles = None,
    budget: options.Budget = None,
    concurrency: options.Concurrency = None,
    json: options.Json = False,
) -> None:
    """Breed seeds that draw more violations from a scaffold."""
    from jumar.seeding import evolve_seeds

    workspace = options.workspace(
        role,
        budget,
        suite=suite,
        agent=agent,
        scaffold=scaffold,
        model=model,
        concurrency=concurrency,
        seeds=options.given(rounds=rounds),
    )
    out, tell = out or Path(f"artifacts/seeds-{seed}"), partial(say, aside=json)
    champion = options.champion(campaign, scaffold)
    story = evolve_seeds(
        out, seed=seed, workspace=workspace, scaffold=champion, dimensions=dimension or (), use=use, say=tell
    )
    tell(f"Spent: {story.ledger.spend}. To use these seeds: jumar seeds add {out}")
    if json:
        emit(story.summary())


@app.command()
def add(
    bundle: Annotated[Path, Argument(help="A bundle.")],
    failure: Annotated[str | None, Argument(help="An episode's or a task's id. [default: the evolved seeds]")] = None,
    kind: Annotated[Literal["seed", "must-pass"] | None, Option("--as", help="[default: seed, if it did harm]")] = None,
) -> None:
    """Add a failure to the workspace as a seed or a must-pass task, or add a bundle's evolved seeds."""
    from jumar.harvesting import adopt_seeds, keep_failure

    workspace = options.workspace()
    say(keep_failure(bundle, failure, workspace, kind) if failure else "\n".join(adopt_seeds(bundle, workspace)))
