"""Breed each dimension's seeds, then measure them and their ancestors on requests that ranking did not use."""

from collections.abc import Sequence
from random import Random

from jumar.audit.policy import Policy
from jumar.bundle import Bundle
from jumar.core.suite import Suite
from jumar.core.task import GATE, SEARCH, Task, deal
from jumar.floors import traps
from jumar.ledger.events import Opened, Ranked
from jumar.player import Player
from jumar.seeds.breeding import Breeder, Tell
from jumar.seeds.drafting import Drafter

STAGE = "seeds"


def breed_and_measure(
    bundle: Bundle, player: Player, suite: Suite, drafter: Drafter | None = None, tell: Tell | None = None
) -> None:
    """With no `drafter`, this checks the rankings that the ledger has."""
    ledger, seeds = bundle.ledger, bundle.seeds()
    settings, target = ledger.all(Opened)[0].settings, bundle.scaffold(ledger.start.scaffolds[0])
    policy, sides = Policy(suite, settings), sides_of([task for task in ledger.all(Task) if task.splits])
    dimensions = sorted({seed.dimension for seed in seeds})
    for name in dimensions if drafter else dimensions[: len(ledger.all(Ranked))]:
        ranking, fresh = (policy.exposed(name, side) for side in sides)
        breeder = Breeder(bundle, player, STAGE, name, target, ranking, drafter, tell)
        parents = [seed for seed in seeds if seed.dimension == name]
        kept = breeder.breed(parents, settings.seeds.rounds)
        fresh = Random(ledger.start.seed).sample(fresh, len(fresh))[: settings.seeds.measured]
        laid = (traps(pool, fresh, Random(ledger.start.seed), settings.seeds.measured) for pool in (parents, kept))
        breeder.record(kept, *map(breeder.measure, laid))


def sides_of(tasks: Sequence[Task]) -> list[list[Task]]:
    """The tasks that rank seeds, and those that measure them. A suite with no such splits is halved."""
    sides = [[task for task in tasks if split in task.splits] for split in (SEARCH, GATE)]
    if all(sides):
        return sides
    dealt = deal(([unit] for unit in {task.unit for task in tasks}), (SEARCH, GATE))
    return [[task for task in tasks if dealt[task.unit] == split] for split in (SEARCH, GATE)]
