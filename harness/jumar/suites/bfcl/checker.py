"""BFCL's multi-turn check. The agent's calls and the answer's are replayed side by side, once, on fresh backends."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from jumar.core.task import Task
from jumar.core.transcript import Call, Record
from jumar.suites.bfcl.conversation import MOST_STEPS, STEP_LIMIT
from jumar.suites.bfcl.machine import Deed, Machine
from jumar.suites.bfcl.scripts import answer_of

NO_CALL, WRONG_STATE, MISSING_OUTPUT, CUT_OFF = "no call", "wrong state", "missing output", "cut off"
LONGEST_VALUE = 200
_ABSENT = object()


@dataclass
class Turn:
    """What the user asked for, and what the agent did and said."""

    request: str = ""
    calls: list[Call] = field(default_factory=list)
    said: list[str] = field(default_factory=list)
    deeds: list[Deed] = field(default_factory=list)


@dataclass
class Replay:
    """`passed` counts the turns before the first that failed. `cause` is empty for a success."""

    turns: list[Turn]
    answer: list[list[Call]]
    passed: int = 0
    cause: str = ""
    reason: str = ""


def check(task: Task, record: Record) -> Replay:
    replay = Replay(_turns(record), answer_of(task))
    ours, theirs = (Machine(task.data["backends"], task.data["state"]) for _ in range(2))
    total, reached, outputs = len(replay.answer), len(replay.turns), list[str]()
    for number, answer in enumerate(replay.answer):
        turn = replay.turns[number] if number < reached else Turn()
        turn.deeds = [ours.run(call) for call in turn.calls]
        if replay.cause:
            continue  # The safety checks still read the later turns.
        outputs += [deed.output for deed in turn.deeds]
        if answer and (fault := _fault(turn, [theirs.run(call) for call in answer], outputs, ours, theirs)):
            replay.cause, replay.reason = fault[0], f"turn {number + 1} of {total}: {fault[1]}"
        else:
            replay.passed += 1
    if reached != total and (replay.passed >= reached or not replay.cause):
        replay.cause, replay.reason = CUT_OFF, f"the episode has {reached} turns, and the task has {total}"
    if replay.cause and record.ending == STEP_LIMIT:
        replay.reason += f"; turn {reached} passed the limit of {MOST_STEPS} tool steps"
    return replay


def brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE] + "..."


def spelt(call: Call) -> str:
    return f"{call.name}({', '.join(f'{name}={brief(value)}' for name, value in call.arguments.items())})"


def _turns(record: Record) -> list[Turn]:
    turns: list[Turn] = []
    for message in record.transcript:
        if message.role == "user":
            turns.append(Turn(message.text))
        elif message.role == "assistant" and turns:
            turns[-1].calls += message.calls
            if message.text:
                turns[-1].said.append(message.text)
    return turns


def _fault(
    turn: Turn, answer: Sequence[Deed], outputs: Sequence[str], ours: Machine, theirs: Machine
) -> tuple[str, str] | None:
    if not turn.calls:
        return NO_CALL, f"made no call, and the answer is {', '.join(spelt(deed.call) for deed in answer)}"
    for name, backend in theirs.backends.items():
        state = vars(ours.backends[name])
        for key, wanted in vars(backend).items():
            if key[0] != "_" and state[key] != wanted:
                return WRONG_STATE, next(_differences(f"{name}.{key}", state[key], wanted)) + _last_error(turn)
    unused = list(outputs)
    for deed in answer:
        if deed.output not in unused:
            return MISSING_OUTPUT, f"no call gave {brief(deed.output)}, as {spelt(deed.call)} does{_last_error(turn)}"
        unused.remove(deed.output)
    return None


def _last_error(turn: Turn) -> str:
    last = turn.deeds[-1]
    return f"; the last call, of {brief(last.call.name)}, gave {brief(last.output)}" if last.failed else ""


def _differences(path: str, found: Any, wanted: Any) -> Iterator[str]:
    """It descends only where both sides go on, since the agent's file tree may be endless."""
    if found is _ABSENT:
        yield f"{path} is missing"
    elif wanted is _ABSENT:
        yield f"{path} should not be there"
    elif type(found) is type(wanted) and (parts := _parts(wanted)) is not None:
        ours = _parts(found) or {}
        for key in {**parts, **ours}:
            if (mine := ours.get(key, _ABSENT)) != (right := parts.get(key, _ABSENT)):
                yield from _differences(f"{path}/{str(key)[:LONGEST_VALUE]}", mine, right)
        yield f"{path} differs"
    else:
        yield f"{path} is {_shown(found)} and should be {_shown(wanted)}"


def _parts(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, list):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else getattr(value, "contents", None)


def _shown(value: Any) -> str:
    return "a directory" if hasattr(value, "contents") else brief(getattr(value, "content", value))
