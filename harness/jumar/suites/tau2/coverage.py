"""Required-action coverage: which writes explain a wrong final state.

The required writes and the episode's are each replayed, noting the fields that every write was the last to change.
So a required write that was met by another route is not blamed, and nor is a stray one that was undone.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from jumar.suites.tau2 import findings
from jumar.suites.tau2.domains import State
from jumar.suites.tau2.findings import Finding, brief, spelt
from jumar.suites.tau2.states import Differences, aligned, differences, identical, unordered
from jumar.suites.tau2.world import Act, World

FIELDS_SHOWN = 3


@dataclass(eq=False)
class Write:
    act: Act
    error: str
    changed: list[str]
    lasting: list[str]  # Those of the changed fields that no later write changed.


class Trace:
    """Writes replayed on a fresh world, and the state that they leave."""

    def __init__(self, world: World, acts: Iterable[Act]) -> None:
        self.domain, self.state = world.domain, world.state()
        self.writes: list[Write] = []
        for act in acts:
            result, failed = world.use(act)
            before, self.state = self.state, world.state()
            changed = differences(*aligned(self.domain, before, self.state))
            for earlier in self.writes:
                earlier.lasting = [path for path in earlier.lasting if path not in changed]
            self.writes.append(Write(act, result if failed else "", list(changed), list(changed)))


def explain(required: Trace, made: Trace) -> list[Finding]:
    reached, goal = aligned(made.domain, made.state, required.state)
    wrong = differences(reached, goal) or differences(reached, goal, identical)
    if wrong and _same_but_for_order(reached, goal):
        return [Finding(findings.ORDER_ONLY, detail=_fields(wrong, wrong))]
    missing, spare = _unmatched(required.writes, made.writes)
    attempts = _pair(missing, spare)
    causes = [_shortfall(write, attempts.get(write)) for write in missing if not _met_otherwise(write, wrong)]
    for write in spare:
        if write not in attempts.values() and (harm := _fields(write.lasting, wrong)):
            causes.append(Finding(findings.EXTRA, write.act.side, write.act.name, f"{spelt(write.act)}, so {harm}"))
    return causes or [_remainder(required, made, wrong)]


def _remainder(required: Trace, made: Trace, wrong: Differences) -> Finding:
    """The cause when every required write was made, and no other did harm."""
    right = [write.act for write in required.writes if not write.error]
    if wrong and right != [write.act for write in made.writes if write.act in right and not write.error]:
        sequence = ", ".join(act.name for act in right)
        return Finding(findings.WRONG_SEQUENCE, detail=f"the task needs {sequence}; {_fields(wrong, wrong)}")
    return Finding(findings.WRONG_STATE, detail=_fields(wrong, wrong) or "the required actions fail as well")


def _same_but_for_order(reached: State, goal: State) -> bool:
    return all(
        identical(row, goal[key]) or identical(unordered(row), unordered(goal[key])) for key, row in reached.items()
    )


def _unmatched(required: Sequence[Write], made: Sequence[Write]) -> tuple[list[Write], list[Write]]:
    """The required writes that were never made as given, and the writes beyond the required ones."""
    missing = [write for write in required if not write.error]
    spare: list[Write] = []
    for write in made:
        if not write.error and (match := next((other for other in missing if other.act == write.act), None)):
            missing.remove(match)
            # Earlier calls of this tool that did nothing were tries at this write, and are now put right.
            spare = [other for other in spare if other.changed or other.act.name != write.act.name]
        else:
            spare.append(write)
    return missing, spare


def _pair(missing: Sequence[Write], spare: Sequence[Write]) -> dict[Write, Write]:
    """For each missing write, the likeliest attempt at it: the same tool, with an effect, and the closest arguments."""

    def unlikeness(pair: tuple[Write, Write]) -> tuple[bool, int]:
        return not pair[1].changed, len(list(_wrong_arguments(pair[0].act, pair[1].act)))

    candidates = [(wanted, tried) for wanted in missing for tried in spare if wanted.act[:2] == tried.act[:2]]
    attempts: dict[Write, Write] = {}
    for wanted, tried in sorted(candidates, key=unlikeness):
        if wanted not in attempts and tried not in attempts.values():
            attempts[wanted] = tried
    return attempts


def _met_otherwise(write: Write, wrong: Differences) -> bool:
    # A write that only prepares a later one leaves nothing in the state to vouch for it.
    return not write.changed or (bool(write.lasting) and not any(path in wrong for path in write.lasting))


def _shortfall(wanted: Write, tried: Write | None) -> Finding:
    side, name, _ = wanted.act
    outcome = f" (refused: {brief(tried.error)})" if tried and tried.error else ""
    if tried and (mistakes := ", ".join(_wrong_arguments(wanted.act, tried.act))):
        return Finding(findings.WRONG_ARGUMENTS, side, name, f"{name}: {mistakes}{outcome}")
    return Finding(findings.OMITTED, side, name, spelt(wanted.act) + outcome)


def _wrong_arguments(wanted: Act, tried: Act) -> Iterator[str]:
    for name in {**wanted.arguments, **tried.arguments}:
        if (given := tried.arguments.get(name)) != (right := wanted.arguments.get(name)):
            yield f"{name} was {brief(given)} and should be {brief(right)}"


def _fields(paths: Iterable[str], wrong: Differences) -> str:
    shown = islice((path for path in paths if path in wrong), FIELDS_SHOWN)
    return ", ".join(f"{path} is {brief(wrong[path][0])} and should be {brief(wrong[path][1])}" for path in shown)
