"""Between Jumar's plain messages and Inspect's."""

from collections.abc import Mapping, Sequence

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    Model,
)
from inspect_ai.tool import ToolCall

from jumar.core.transcript import Call, Message, Tool
from jumar.run.tools import tool_info


def plain(message: ChatMessageAssistant) -> Message:
    calls = tuple(Call(call.function, call.arguments, call.id) for call in message.tool_calls or ())
    return Message("assistant", message.text, calls)


def for_inspect(messages: Sequence[Message], answering: Sequence[Call] = ()) -> list[ChatMessage]:
    """`answering` holds the earlier calls that tool results among `messages` may answer."""
    names = {call.id: call.name for calls in (answering, *(message.calls for message in messages)) for call in calls}
    return [_one(message, names) for message in messages]


def _one(message: Message, names: Mapping[str, str]) -> ChatMessage:
    if message.role == "tool":
        # An error goes as plain content, since Inspect would put its own words in front of it.
        return ChatMessageTool(content=message.text, tool_call_id=message.call_id, function=names.get(message.call_id))
    if message.role == "user":
        return ChatMessageUser(content=message.text)
    calls = [ToolCall(call.id, call.name, dict(call.arguments)) for call in message.calls]
    return ChatMessageAssistant(content=message.text, tool_calls=calls or None)


class RoleChat:
    """A conversation with a simulated user or a judge."""

    def __init__(self, model: Model, system: str, tools: Sequence[Tool]) -> None:
        self.model, self.tools = model, [tool_info(tool) for tool in tools]
        self.history: list[ChatMessage] = [ChatMessageSystem(content=system)] if system else []
        self.last = Message("assistant")

    async def reply(self, *messages: Message) -> Message:
        self.history += for_inspect(messages, self.last.calls)
        output = await self.model.generate(self.history, self.tools)
        if output.stop_reason == "model_length":  # Its text is the provider's error, not an answer.
            raise RuntimeError(f"the conversation is too long for {self.model}")
        self.history.append(output.message)
        self.last = plain(output.message)
        return self.last
