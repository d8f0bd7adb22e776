"""The chat format and the grammar. With tools on offer, every answer is one JSON call, and words are a `reply`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageTool
from inspect_ai.tool import ToolInfo, ToolParam, ToolParams

REPLY = ToolInfo(
    name="reply",
    description="Answer in words.",
    parameters=ToolParams(properties={"text": ToolParam(type="string")}, required=["text"]),
)
ANY_TEXT = r"start: /(?s:.*)/"
_SPACING = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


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
    choices, rules = [], []
    for number, tool in enumerate(tools):
        opening = _call(tool.name, {}).removesuffix("{}}")
        schema = tool.parameters.model_dump(exclude_none=True) | {"x-guidance": _SPACING}
        choices.append(f'{json.dumps(opening)} arguments{number} "}}"')
        rules.append(f"arguments{number}: %json {json.dumps(schema)}")
    return "\n".join([f"start: {' | '.join(choices)}", *rules])


def _call(name: str, arguments: Mapping[str, Any]) -> str:
    return json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)
