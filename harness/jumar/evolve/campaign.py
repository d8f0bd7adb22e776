"""Start, resume and roll back a campaign."""

from collections.abc import Callable
from pathlib import Path

from jumar.audit.policy import Policy
from jumar.bundle import LEDGER, Bundle
from jumar.core.errors import BadInput
from jumar.core.task import GATE, HELDOUT, SEARCH
from jumar.evolve.loop import Chain
from jumar.evolve.outlook import check_budget, fewest_episodes, pilot_plan
from jumar.heldout import HeldOut
from jumar.ledger.events import Look, Rollback
from jumar.player import Player
from jumar.propose import Proposer, propose
from jumar.propose.examples import teachable
from jumar.report import Breeding, Lineage, page
from jumar.run.suites import open_suite
from jumar.seeds.drafting import Drafter, check_roles
from jumar.workspace import Workspace


def run_campaign(
    out: Path | str,
    *,
    seed: int = 0,
    workspace: Workspace | None = None,
    proposer: Proposer = propose,
    say: Callable[[str], object] = lambda line: None,
) -> Lineage:
    """Evolve the workspace's scaffold into the bundle `out`, or go on where it stopped. `say` gets each verdict."""
    workspace = workspace or Workspace.find()
    settings = workspace.settings
    suite, first = open_suite(workspace), workspace.scaffold()
    policy, heldout = Policy(suite, settings), HeldOut.of(workspace, suite.name)
    tasks = heldout.resplit(suite.tasks())
    for split in (SEARCH, GATE, HELDOUT):
        if not any(split in task.splits for task in tasks):
            raise BadInput(f"{suite.name} has no {split} tasks, so a campaign cannot run on it")
    policy.audit_seeds(workspace.root / "seeds")
    heldout.check_seeds(seeds := policy.read_seeds(workspace.root / "seeds"))
    if settings.evolve.seed_rounds:
        check_roles(settings)
    if proposer is propose and "examples" in first.locked:
        raise BadInput("this campaign could never promote: the built-in proposer adds examples, which are locked")
    if proposer is propose and not any(teachable(task, suite.solution(task)) for task in tasks):
        raise BadInput(
            f"this campaign could never promote: the built-in proposer needs one-message tasks, and {suite.name} has "
            "none; test your own edit with `jumar compare`, or pass a proposer to jumar.run_campaign"
        )
    if not Path(out, LEDGER).exists():
        heldout.check_budget()

    from jumar.recording import Recording  # Imports Inspect, which a rollback and the errors above do without.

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
            while chain.generation < settings.evolve.generations:
                say(lineage.describe(chain.advance(proposer)))
            if not lineage.milestone:
                count = sum(HELDOUT in task.splits for task in tasks)
                heldout.look(ledger, Look(count, f"the champion {chain.champion.hash[:8]}"))
                ledger.append(chain.milestone())
    return lineage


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
