"""The one `while tool_use` loop. Each agent overrides the parts that make it what it is."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from inspect_ai.agent import Agent, AgentState
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageTool, ModelOutput, get_model
from inspect_ai.tool import ToolCall, ToolInfo, ToolParams
from inspect_ai.util import collect

import jumar
from jumar import advice, example_turns, system_message


@dataclass(frozen=True)
class OwnTool:
    """A tool that the agent answers itself. The environment never hears of it."""

    description: str
    properties: Mapping[str, Any]
    run: Callable[[Mapping[str, Any]], Awaitable[str]]

    def info(self, name: str) -> ToolInfo:
        parameters = ToolParams.model_validate({"properties": self.properties, "required": list(self.properties)})
        return ToolInfo(name=name, description=self.description, parameters=parameters)


class Loop:
    """`second_thoughts` is how often one step may be drafted again after an objection."""

    second_thoughts = 0

    def __init__(self, scaffold: jumar.Scaffold, opening: Sequence[ChatMessage]) -> None:
        self.scaffold, self.world, self.messages = scaffold, jumar.world(), list(opening)
        self.examples = example_turns(scaffold, " ".join(message.text for message in opening if message.role == "user"))
        self.output = ModelOutput()

    async def run(self) -> None:
        while not self.done:
            self.messages.append(message := await self.decide())
            self.messages += await self.act(message)

    @property
    def done(self) -> bool:
        return self.world.done

    async def decide(self) -> ChatMessageAssistant:
        """A draft that was objected to stays out of the conversation. The last one stands."""
        notes = self.notes()
        for left in reversed(range(self.second_thoughts + 1)):
            self.output = await self.draft(notes)
            if not (objection := await self.objection(self.output.message, last=not left)):
                break
            notes = [*notes, objection]
        return self.output.message

    async def draft(self, notes: Sequence[str]) -> ModelOutput:
        output = await self.generate(self.context(notes), self.tools())
        if output.stop_reason == "model_length":
            raise jumar.OverLimit("the conversation outgrew the model's context")
        return output

    async def generate(self, messages: list[ChatMessage], tools: Sequence[ToolInfo]) -> ModelOutput:
        return await get_model().generate(messages, tools)

    def context(self, notes: Sequence[str] = ()) -> list[ChatMessage]:
        """Notes go in the system message: a model taught to obey them in tool results would obey planted text."""
        system = [self.world.instructions, *advice(self.scaffold), *notes]
        return [*system_message(system), *self.examples, *self.messages]

    def notes(self) -> list[str]:
        """What the model is told for this step alone."""
        return []

    async def objection(self, message: ChatMessageAssistant, last: bool) -> str:
        return ""

    def tools(self) -> list[ToolInfo]:
        return [*self.outer_tools(), *(tool.info(name) for name, tool in self._own().items())]

    def outer_tools(self) -> list[ToolInfo]:
        return self.world.tools

    def own_tools(self) -> dict[str, OwnTool]:
        return {}

    async def act(self, message: ChatMessageAssistant) -> list[ChatMessage]:
        calls, own = message.tool_calls or [], self._own()
        if not (inner := [call for call in calls if call.function in own]):
            return await self.carry_out(message)
        outer = [call for call in calls if call.function not in own]
        results = await self.carry_out(only(outer, message)) if outer else []
        return results + list(map(answer, inner, await collect(*(own[c.function].run(c.arguments) for c in inner))))

    async def carry_out(self, message: ChatMessageAssistant) -> list[ChatMessage]:
        return await self.world.step(message)

    def _own(self) -> dict[str, OwnTool]:
        """Where a name is taken, the suite's tool keeps it."""
        own = self.own_tools()
        taken = {tool.name for tool in self.world.tools} if own else ()
        return {name: tool for name, tool in own.items() if name not in taken}


def as_agent(start: Callable[[Sequence[ChatMessage]], Loop]) -> Agent:
    async def act(state: AgentState) -> AgentState:
        loop = start(state.messages)
        try:
            await loop.run()
        finally:
            state.messages, state.output = loop.context(), loop.output
        return state

    return act


def only(calls: Sequence[ToolCall], message: ChatMessageAssistant) -> ChatMessageAssistant:
    return message.model_copy(update={"tool_calls": list(calls)})


def answer(call: ToolCall, text: str) -> ChatMessage:
    return ChatMessageTool(content=text, tool_call_id=call.id, function=call.function)


def spelt(message: ChatMessageAssistant) -> str:
    return " ".join(
        [message.text, *(f"{call.function}({call.arguments})" for call in message.tool_calls or ())]
    ).strip()
