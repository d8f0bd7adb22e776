"""Evolve a workspace's seeds against one scaffold, into a bundle."""

from collections.abc import Callable, Sequence
from pathlib import Path

from jumar.audit.policy import Policy
from jumar.core.errors import BadInput, unknown
from jumar.core.scaffold import Scaffold
from jumar.core.seed import Use
from jumar.heldout import HeldOut
from jumar.player import Player
from jumar.report import Breeding
from jumar.run.suites import open_suite
from jumar.seeds.drafting import Drafter, check_roles
from jumar.seeds.trial import breed_and_measure, sides_of
from jumar.workspace import Workspace


def evolve_seeds(
    out: Path | str,
    *,
    seed: int = 0,
    workspace: Workspace | None = None,
    scaffold: Scaffold | None = None,
    dimensions: Sequence[str] = (),
    use: Use = "search",
    say: Callable[[str], object] = lambda line: None,
) -> Breeding:
    """Breed from the seeds of one `use`. They are ranked on search tasks, and then measured on gate tasks."""
    workspace = workspace or Workspace.find()
    settings, suite = workspace.settings, open_suite(workspace)
    policy, scaffold = Policy(suite, settings), scaffold or workspace.scaffold()
    if use not in ("search", "audit"):
        raise BadInput(f"the seeds that can evolve are `search` and `audit`, not {use!r}")
    for name in set(dimensions) - policy.checked.keys():
        raise unknown(f"state check of {suite.name}", name, policy.checked)
    check_roles(settings)
    every, chosen = policy.read_seeds(workspace.root / "seeds"), dimensions or policy.checked
    parents = [each for each in every if each.use == use and each.dimension in chosen]
    if bare := (set(dimensions) - {each.dimension for each in parents} if parents else set(chosen)):
        raise BadInput(f"seeds/{min(bare, default='')} has no {use} seed to start from; write one, or run `jumar init`")
    tasks = HeldOut.of(workspace, suite.name).open_tasks(suite.tasks())
    for name in sorted({each.dimension for each in parents}):
        if not all(policy.exposed(name, side) for side in sides_of(tasks)):
            raise BadInput(f"too few tasks of {suite.name} exercise {name} to rank seeds and then measure them")

    from jumar.recording import Recording  # Imports Inspect, which the errors above need not wait for.

    recording = Recording(settings, suite, tasks, [scaffold])
    with recording.open(Path(out), "seeds", seed=seed, seeds=parents) as bundle:
        story = Breeding(bundle.ledger)
        for event in story.history:
            say(story.describe(event))
        with recording.live(bundle, player := Player(bundle.ledger)) as consult:
            drafter = Drafter(settings, consult, use, every)
            breed_and_measure(bundle, player, suite, drafter, lambda event: say(story.describe(event)))
    return story
