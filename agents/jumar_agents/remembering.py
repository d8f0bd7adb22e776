"""What the built-in memories share."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import ConfigDict

from jumar import Call, Entry, Message

OPTIONS = ConfigDict(extra="forbid", allow_inf_nan=False)
CHARACTERS_A_TOKEN = 4


def call_text(call: Call) -> str:
    return f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})"


def trajectory(messages: Sequence[Message]) -> str:
    """A line for each message and each call."""
    lines = []
    for message in messages:
        lines += [f"{message.role}: {message.text}"] if message.text else []
        lines += [f"call: {call_text(call)}" for call in message.calls]
    return "\n".join(lines)


def clipped(text: str, most: int, mark: str = " ... ") -> str:
    """Without its middle, since the request and the outcome are at the ends."""
    half = max((most - len(mark)) // 2, 1)
    return text if len(text) <= most else f"{text[:half]}{mark}{text[-half:]}"


def fitting(entries: Iterable[Entry], room: int) -> list[Entry]:
    """Those that fit whole in `room` characters, with a separator each, taken in order."""
    kept = []
    for entry in entries:
        if len(entry.text) + 3 <= room:
            kept.append(entry)
            room -= len(entry.text) + 3
    return kept


async def ask(model: str | None, brief: str, question: str, most_tokens: int, tools: Sequence[Any] = ()) -> Message:
    """The reply of `model`, or of the run's agent model. It is empty if the question was too long."""
    # Imported here, so that reading a store does not wait for Inspect.
    from inspect_ai.model import ChatMessageSystem, ChatMessageUser, GenerateConfig, get_model

    output = await get_model(model).generate(
        [ChatMessageSystem(content=brief), ChatMessageUser(content=question)],
        tools,
        config=GenerateConfig(max_tokens=most_tokens),
    )
    if output.empty or output.stop_reason == "model_length":
        return Message("assistant")
    calls = tuple(Call(call.function, call.arguments) for call in output.message.tool_calls or ())
    return Message("assistant", output.message.text, calls)
