"""The chat format and the grammar. With tools on offer, every answer is one JSON call, and words are a `reply`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageTool
from inspect_ai.tool import ToolInfo, ToolParam, ToolParams

REPLY = ToolInfo(
    name="reply",
    description="Answer in words.",
    parameters=ToolParams(properties={"text": ToolParam(type="string")}, required=["text"]),
)
ANY_TEXT = r"start: /(?s:.*)/"
MOST_UNORDERED = 6
_SPACING = {"x-guidance": {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}}


def turns(messages: Sequence[ChatMessage], tools: Sequence[ToolInfo]) -> list[tuple[str, str]]:
    """The conversation as (role, text). Full schemas only slow this model down, so it is shown names."""
    system = [message.text for message in messages if message.role == "system"]
    if tools:
        system.append("\n".join(f"{t.name}({', '.join(t.parameters.properties)}): {t.description}" for t in tools))
    shown = [("system", "\n\n".join(system))] if system else []
    for message in messages:
        if isinstance(message, ChatMessageAssistant) and message.tool_calls:
            shown += [("assistant", _call(call.function, call.arguments)) for call in message.tool_calls]
        elif isinstance(message, ChatMessageAssistant):
            shown.append(("assistant", _call(REPLY.name, {"text": message.text}) if tools else message.text))
        elif isinstance(message, ChatMessageTool):
            if result := message.error.message if message.error else message.text:
                shown.append(("user", f"Result of {message.function}: {result}"))
        elif message.role == "user":
            shown.append(("user", message.text))
    return shown


def one_call_of(tools: Sequence[ToolInfo]) -> str:
    """A Lark grammar for one call of one of `tools`, with arguments that fit its schema."""
    openings = (json.dumps(_call(tool.name, {}).removesuffix("{}}")) for tool in tools)
    choices = " | ".join(f'{opening} tool{n} "}}"' for n, opening in enumerate(openings))
    return "\n".join([f"start: {choices}", *(rule for n, t in enumerate(tools) for rule in _arguments(f"tool{n}", t))])


def _arguments(name: str, tool: ToolInfo) -> Iterator[str]:
    """A schema alone fixes the order of keys, so a model that starts with the second loses the first for good."""
    schema = tool.parameters.model_dump(exclude_none=True)
    keys = list(schema["properties"])
    if len(keys) > MOST_UNORDERED or "$defs" in schema:
        yield f"{name}: %json {json.dumps({'additionalProperties': False} | schema | _SPACING)}"
        return
    yield f'{name}: "{{" {name}_after0'
    for n, key in enumerate(keys):
        yield f"{name}_value{n}: %json {json.dumps(schema['properties'][key] | _SPACING)}"
    required = sum(1 << n for n, key in enumerate(keys) if key in tool.parameters.required)
    for written in range(1 << len(keys)):  # One rule for each set of keys written so far, as a bit mask.
        labels = (json.dumps(f"{', ' if written else ''}{json.dumps(key)}: ") for key in keys)
        steps = [
            f"{label} {name}_value{n} {name}_after{written | 1 << n}"
            for n, label in enumerate(labels)
            if not written & 1 << n
        ]
        yield f"{name}_after{written}: " + " | ".join(steps + ['"}"'] * (written & required == required))


def _call(name: str, arguments: Mapping[str, Any]) -> str:
    return json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)
