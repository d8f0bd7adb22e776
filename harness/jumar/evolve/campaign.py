"""Start, resume and roll back a campaign."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from jumar.audit.policy import Policy
from jumar.bundle import LEDGER, Bundle
from jumar.core.consult import Consult
from jumar.core.errors import BadInput
from jumar.core.scaffold import PARTS
from jumar.core.task import GATE, HELDOUT, SEARCH
from jumar.evolve.ablation import ablate, edits_in
from jumar.evolve.loop import Chain
from jumar.evolve.outlook import check_budget, fewest_episodes, pilot_plan
from jumar.heldout import HeldOut, why_for
from jumar.ledger.events import Ablation, Rollback
from jumar.player import Player
from jumar.propose import Proposer
from jumar.report import Breeding, Lineage, page
from jumar.report.attribution import explain
from jumar.run.suites import open_suite
from jumar.seeds.drafting import Drafter, check_roles
from jumar.workspace import Workspace


def run_campaign(
    out: Path | str,
    *,
    seed: int = 0,
    workspace: Workspace | None = None,
    proposer: Proposer | None = None,
    ablation: bool = False,
    say: Callable[[str], object] = lambda line: None,
) -> Lineage:
    """Evolve the workspace's scaffold into the bundle `out`, or go on where it stopped. `say` gets each verdict.

    With `ablation`, each promoted edit is then taken out in turn, at the cost of a run of the gate tasks each.
    """
    workspace = workspace or Workspace.find()
    settings = workspace.settings
    suite, first = open_suite(workspace), workspace.scaffold()
    policy, heldout = Policy(suite, settings), HeldOut.of(workspace, suite.name)
    tasks = heldout.resplit(suite.tasks())
    for split in (SEARCH, GATE, HELDOUT):
        if not any(split in task.splits for task in tasks):
            raise BadInput(f"{suite.name} has no {split} tasks, so a campaign cannot run on it")
    policy.require_audit_seeds(seeds := policy.read_seeds(workspace.root / "seeds"))
    heldout.check_seeds(seeds)
    if settings.evolve.seed_rounds:
        check_roles(settings)
    if set(PARTS) <= set(first.locked):
        raise BadInput("this campaign could never promote: every part of the scaffold is locked")
    if not Path(out, LEDGER).exists():
        heldout.check_budget()

    from jumar.recording import Recording  # Imports Inspect, which a rollback and the errors above do without.

    proposer = proposer or _named(settings.evolve.proposer)
    for role in set(getattr(proposer, "roles", ())) - settings.roles.keys():
        raise BadInput(f"this proposer needs a model in the {role} role; pass --role {role}=MODEL")
    recording = Recording(settings, suite, tasks, [first])
    fewest = fewest_episodes(policy, tasks, seeds, recording.repeatable)
    with recording.open(Path(out), "evolve", seed=seed, seeds=seeds) as bundle:
        ledger, lineage = bundle.ledger, Lineage(bundle.ledger)
        chain = Chain(bundle, player := Player(ledger), suite)
        for event in lineage.history:
            say(lineage.describe(event))
        with recording.live(bundle, player) as consult:
            chain.seeds.drafter = Drafter(settings, consult, "search", seeds)
            chain.seeds.tell = lambda event: say(Breeding(ledger).describe(event))
            if not chain.generation:
                gate_tasks = sum(GATE in task.splits for task in tasks)
                plan = pilot_plan(chain.search.pilot(first), settings, gate_tasks, recording.repeatable)
                say("\n".join(plan.lines(plan.summary())))
                check_budget(plan, settings, fewest)
            ask = partial(_ask, consult) if "proposer" in settings.roles else None
            while chain.generation < settings.evolve.generations:
                say(lineage.describe(chain.advance(proposer, ask)))
            if not lineage.milestone:
                count = sum(HELDOUT in task.splits for task in tasks)
                heldout.look(ledger, count, why_for(chain.champion))
                ledger.append(chain.milestone())
            done = {(each.champion, each.generation, each.part) for each in ledger.all(Ablation)}
            for promotion, part in edits_in(bundle, lineage.ancestry if ablation else ()):
                if (chain.champion.hash, promotion.generation, part) not in done:
                    ledger.append(ablate(bundle, player, chain.champion, promotion, part))
        for promotion in lineage.ancestry:
            if warning := explain(bundle, suite, promotion).warning:
                say(warning)
    return lineage


def _ask(consult: Consult, brief: str, question: str) -> str:
    return consult("proposer", brief, [question])[0]


def _named(name: str) -> Proposer:
    """An entry point in `jumar.proposers`, or `file.py@name`: a function of the findings, or a class of such."""
    from jumar.run.agents import load_named

    found, _ = load_named("proposer", "jumar.proposers", name)
    if not callable(found):
        raise BadInput(f"proposer {name}: it must name a function of the findings")
    proposer: Proposer = found() if isinstance(found, type) else found
    return proposer


def rollback(campaign: Path | str, to: str | None = None, reason: str = "") -> Lineage:
    """Return to an earlier champion: by default the last one, or by generation (0 is the first) or hash."""
    if not Path(campaign, LEDGER).is_file():
        raise BadInput(f"{campaign} is not a campaign's folder")
    with Bundle.write(Path(campaign)) as bundle:
        lineage = Lineage(bundle.ledger)
        event = Rollback(lineage.earlier_champion(to), reason)
        bundle.unseal()
        bundle.ledger.append(event)
        bundle.seal(page(bundle))
    return lineage
