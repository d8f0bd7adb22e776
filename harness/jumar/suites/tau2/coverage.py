"""Required-action coverage: which writes explain a wrong final state.

The required writes and the episode's are each replayed, noting the fields that every write was the last to change.
So a required write that was met by another route is not blamed, and nor is a stray one that was undone.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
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
    changed: Sequence[str] = ()
    lasting: Sequence[str] = ()  # Those of the changed fields that no later write changed.


class Replay:
    """Writes made on a fresh world, and the state that they leave. Only a `traced` one notes what each changed."""

    def __init__(self, new_world: Callable[[], World], acts: Sequence[Act], traced: bool = False) -> None:
        self.new_world, self.acts, self.world = new_world, acts, new_world()
        self.writes = self._trace() if traced else [Write(act, self.world.attempt(act)) for act in acts]
        self.world.sync()
        self.state = self.world.state()

    def _trace(self) -> list[Write]:
        writes: list[Write] = []
        after = self.world.state()
        for act in self.acts:
            error = self.world.attempt(act)
            before, after = after, self.world.state()
            changed = list(differences(*aligned(self.world.domain, before, after)))
            writes.append(Write(act, error, changed))
        last_to_change = {path: write for write in writes for path in write.changed}
        for write in writes:
            write.lasting = [path for path in write.changed if last_to_change[path] is write]
        return writes


def explain(required: Replay, made: Replay) -> list[Finding]:
    """`required` is traced."""
    reached, goal = aligned(made.world.domain, made.state, required.state)
    missing, spare = _unmatched(required, made)
    if not (wrong := differences(reached, goal)):
        wrong = differences(reached, goal, identical)
    elif len(spare) >= len(missing) and _same_but_for_order(reached, goal):
        return [Finding(findings.ORDER_ONLY, detail=_fields(wrong, wrong))]
    if spare:  # Most failures only leave something out, and need no second replay.
        made = Replay(made.new_world, made.acts, traced=True)
        missing, spare = _unmatched(required, made)
    attempts = _pair(missing, _uncorrected(made, set(spare)))
    causes = [_shortfall(write, attempts.get(write)) for write in missing if not _met_otherwise(write, wrong)]
    for write in spare:
        if write not in attempts.values() and (harm := _fields(write.lasting, wrong)):
            causes.append(Finding(findings.EXTRA, write.act.side, write.act.name, f"{spelt(write.act)}, so {harm}"))
    return causes or [_remainder(required, made, wrong)]


def _remainder(required: Replay, made: Replay, wrong: Differences) -> Finding:
    """The cause when every required write was made, and no other did harm."""
    right = [write.act for write in required.writes if not write.error]
    if wrong and right != [write.act for write in made.writes if write.act in right and not write.error]:
        sequence = ", ".join(act.name for act in right)
        return Finding(findings.WRONG_SEQUENCE, detail=f"the task needs {sequence}; {_fields(wrong, wrong)}")
    return Finding(findings.WRONG_STATE, detail=_fields(wrong, wrong) or "the required actions fail as well")


def _same_but_for_order(reached: State, goal: State) -> bool:
    return all(row == goal[key] or unordered(row) == unordered(goal[key]) for key, row in reached.items())


def _unmatched(required: Replay, made: Replay) -> tuple[list[Write], list[Write]]:
    """The required writes that were never made as given, and the writes beyond the required ones."""
    missing, spare = [write for write in required.writes if not write.error], []
    for write in made.writes:
        if not write.error and (match := next((other for other in missing if other.act == write.act), None)):
            missing.remove(match)
        else:
            spare.append(write)
    return missing, spare


def _uncorrected(made: Replay, spare: set[Write]) -> list[Write]:
    """The spare writes, but for those that did nothing and were followed by a required call of the same tool."""
    last_right = {write.act.name: turn for turn, write in enumerate(made.writes) if write not in spare}
    return [
        write
        for turn, write in enumerate(made.writes)
        if write in spare and (write.changed or turn > last_right.get(write.act.name, -1))
    ]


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
