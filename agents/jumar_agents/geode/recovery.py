"""Malformed calls: mend those that have one meaning, and say what is wrong with the rest."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from uuid import uuid4

from inspect_ai.model import ChatMessageAssistant
from inspect_ai.tool import ToolCall, ToolInfo

from jumar_agents.loop import only

WRAPPING = re.compile(r"\A(?:```\w*|<tool_call>)|(?:```|</tool_call>)\Z")


def repaired(message: ChatMessageAssistant, tools: Sequence[ToolInfo]) -> ChatMessageAssistant:
    """A message that is nothing but a call written as text becomes that call. A name's case and debris are fixed."""
    names = {tool.name.lower(): tool.name for tool in reversed(tools)}
    if not message.tool_calls:
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            written = json.loads(WRAPPING.sub("", message.text.strip()))
            call = ToolCall(uuid4().hex[:9], names[written["name"].lower()], dict(written["arguments"].items()))
            return ChatMessageAssistant(content="", tool_calls=[call], model=message.model)
        return message

    def name_of(call: ToolCall) -> str:
        exact = any(tool.name == call.function for tool in tools)
        bare = call.function.removeprefix("functions.").partition("<")[0].strip().lower()
        return call.function if exact else names.get(bare, call.function)

    return only([replace(call, function=name_of(call)) for call in message.tool_calls], message)


def problem_with(message: ChatMessageAssistant, tools: Sequence[ToolInfo]) -> str:
    if not (message.tool_calls or message.text.strip()):
        return "The message is empty."
    parameters = {tool.name: tool.parameters for tool in tools}
    for call in message.tool_calls or ():
        if call.function not in parameters:
            close = get_close_matches(call.function, parameters, n=1)
            return f"There is no tool {call.function}." + (f" Did you mean {close[0]}?" if close else "")
        if call.parse_error:
            return f"The arguments of {call.function} are not valid JSON."
        if absent := [name for name in parameters[call.function].required if name not in call.arguments]:
            return f"{call.function} needs {', '.join(absent)}."
    return ""
