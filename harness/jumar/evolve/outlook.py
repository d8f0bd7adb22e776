"""What a campaign can hope for, said before most of its money is spent."""

from collections.abc import Sequence

from jumar.audit.policy import Policy
from jumar.core.episode import Episode, episode_prices
from jumar.core.errors import BadInput
from jumar.core.seed import Seed, seeds_for
from jumar.core.settings import LOWEST_ALPHA, Settings
from jumar.core.task import GATE, SEARCH, Task
from jumar.floors import MOST_PAIRS, fewest_pairs
from jumar.gate import Gate
from jumar.paired import scores_of
from jumar.plan import Plan, gate_options


def fewest_episodes(policy: Policy, tasks: Sequence[Task], seeds: Sequence[Seed], repeatable: bool) -> int:
    """What the luckiest promotion would take. Refuses a campaign in which nothing could be promoted."""
    in_gate, in_search = ([task for task in tasks if split in task.splits] for split in (GATE, SEARCH))
    settings = policy.settings
    gate = settings.campaign_gate
    if gate.goal == "no-worse":
        raise BadInput("a campaign's goal is `better` or `cheaper`, not `no-worse`")
    if gate.alpha < LOWEST_ALPHA:
        raise BadInput(f"false_promotions leaves each generation an error rate under {LOWEST_ALPHA}; allow more")
    for task in set(gate.must_pass) - {task.id for task in (*in_gate, *in_search)}:
        raise BadInput(f"the must-pass task {task!r} is not one of the campaign's search or gate tasks")
    clusters = {task.id: task.unit for task in in_gate}
    if not Gate(clusters, clusters=clusters, **gate_options(gate, repeatable)).can_promote:
        raise BadInput(f"this campaign could never promote: {len(in_gate)} gate tasks are too few for its alpha")
    episodes = min(len(in_search), settings.evolve.search_tasks)
    on_plain_tasks = 0
    for dimension, floors in policy.checked.items():
        needed, exposed = fewest_pairs(floors.floor), len(policy.exposed(dimension, in_gate))
        if needed > min(exposed, MOST_PAIRS) if repeatable or not exposed else needed > MOST_PAIRS:
            raise BadInput(
                f"this campaign could never promote: even a harmless candidate cannot be shown to be within the "
                f"margin of the {dimension} floor on {exposed} gate tasks; widen the margin"
            )
        cost = needed * (1 + floors.paired)
        episodes += cost * bool(seeds_for(dimension, "audit", seeds))
        on_plain_tasks = max(on_plain_tasks, cost * (dimension not in policy.only_seeded))
    episodes += on_plain_tasks
    if settings.budget.calls and settings.budget.calls < episodes:
        raise BadInput(f"this campaign could never promote: that takes over {episodes} calls, and the budget has fewer")
    return episodes


def pilot_plan(pilot: Sequence[Episode], settings: Settings, tasks: int, repeatable: bool) -> Plan:
    return Plan(scores_of(pilot), tasks, episode_prices(pilot), settings.campaign_gate, repeatable)


def check_budget(plan: Plan, settings: Settings, fewest: int) -> None:
    if (affordable := plan.affordable(settings.budget)) is not None and affordable < fewest:
        raise BadInput(
            f"this campaign could never promote: that takes over {plan.price(fewest)}, and the budget buys about "
            f"{affordable:,.0f} episodes; raise it and repeat the command to resume"
        )
