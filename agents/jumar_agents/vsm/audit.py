"""S3*: what really happened, from the environment's own record."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from inspect_ai.tool import ToolCall

import jumar
from jumar_agents.completion import results


class Step(NamedTuple):
    """`error` is empty on success, and otherwise says what kind of error it was, without its particulars."""

    tool: str
    arguments: Sequence[str]
    error: str


def trace_of(history: Sequence[jumar.Message]) -> list[Step]:
    return [
        Step(call.name, sorted(call.arguments), _kind(result.text) if result.error else "")
        for call, result in results(history)
    ]


def went_well(trace: Sequence[Step]) -> bool:
    """Something was done, and no tool was left failing. An agent is never told its score, so this stands in for it."""
    return bool(trace) and not any({step.tool: step.error for step in trace}.values())


def ungrounded(writes: Sequence[ToolCall], known: Sequence[str]) -> list[str]:
    """The ids among the arguments that nobody gave and no tool returned."""
    ids = dict.fromkeys(value for call in writes for value in _ids(call.arguments))
    return [value for value in ids if not any(value.lstrip("#").lower() in text.lower() for text in known)]


def _ids(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        yield from (id for name, inner in value.items() for id in _ids(inner, name))
    elif isinstance(value, list):
        yield from (id for inner in value for id in _ids(inner, key))
    elif re.search(r"(?:\A|_)ids?\Z", key):
        yield str(value)


def _kind(error: str) -> str:
    return re.sub(r"\S*\d\S*|(?<!\w)'[^']*'", "_", error[:200]) or "error"
