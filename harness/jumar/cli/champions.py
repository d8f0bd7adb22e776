from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from jumar.cli import options
from jumar.cli.output import emit, say, show
from jumar.core.verdict import EXIT_CODES


def explain(campaign: Annotated[Path, Argument(help="A campaign's bundle.")], json: options.Json = False) -> None:
    """Show each promotion's diff, the tasks that it flipped, and where their transcripts part."""
    from jumar.bundle import Bundle
    from jumar.report import Lineage, attribution
    from jumar.suites import load_suite

    with Bundle.read(campaign) as bundle:
        lineage, suite = Lineage(bundle.ledger), load_suite(bundle.ledger.start.suite)
        for decision in lineage.ancestry:
            promotion = attribution.explain(bundle, suite, decision)
            ablations = [each for each in lineage.ablations if each.generation == decision.generation]
            facts = asdict(promotion) | {"warning": promotion.warning, "ablations": list(map(asdict, ablations))}
            show(facts, [*promotion.lines(), *map(attribution.ablation_in_words, ablations)], json)
        say(attribution.gap_in_words(bundle.ledger, lineage.champion), aside=json)


def recheck(
    campaign: Annotated[Path, Option(metavar="DIR", help="The campaign, to which a rollback is written.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where its bundles go. Repeating the command resumes.")],
    suite: options.Suite = None,
    agent: options.Agent = None,
    model: options.Model = None,
    role: options.Roles = None,
    budget: options.Budget = None,
    concurrency: options.Concurrency = None,
    json: options.Json = False,
) -> None:
    """Check a campaign's champions on another model, and roll back any that breaks a floor."""
    from jumar.rechecking import recheck

    workspace = options.workspace(role, budget, suite=suite, agent=agent, model=model, concurrency=concurrency)
    found = recheck(campaign, out, workspace=workspace, say=partial(say, aside=json))
    if json:
        emit(asdict(found))
    else:
        say(f"The champion is {found.champion[:8]}.")
    raise Exit(next((EXIT_CODES[verdict.outcome] for verdict in found.floors.values()), 0))
