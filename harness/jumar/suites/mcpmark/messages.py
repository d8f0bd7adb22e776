"""A transcript as MCPMark's `messages.json`, which the browser tasks' verifiers read."""

import json
from collections.abc import Iterable
from typing import Any

from jumar.core.transcript import Message


def as_messages(transcript: Iterable[Message]) -> list[dict[str, Any]]:
    items: list[dict[str, Any]] = []
    for message in transcript:
        if message.role == "user":
            items.append({"role": "user", "content": message.text})
        elif message.role == "tool":
            output = json.dumps({"type": "text", "text": message.text, "annotations": None, "meta": None})
            items.append({"type": "function_call_output", "call_id": message.call_id, "output": output})
        elif message.text:
            content = [{"type": "output_text", "text": message.text, "annotations": []}]
            items.append({"type": "message", "role": "assistant", "status": "completed", "content": content})
        items += [
            {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": json.dumps(call.arguments)}
            for call in message.calls
        ]
    return items
