"""A loop with a budget and a set of tools, which can hand part of both to a child of its own kind."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Generic, Self, TypeVar

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageUser, ModelOutput
from inspect_ai.tool import ToolCall, ToolInfo
from pydantic import Field, NonNegativeInt

import jumar
from jumar_agents.accounts import Account, Allowance, Exhausted
from jumar_agents.completion import changes, unfinished
from jumar_agents.loop import Loop, OwnTool, answer, only, spelt
from jumar_agents.options import Options, fill

TASK = {"task": {"type": "string"}, "tools": {"type": "array", "items": {"type": "string"}}}


class UnitWording(Options):
    unfinished: str
    delegate: str
    child: str


class UnitOptions(Options):
    second_thoughts: Annotated[int, Field(ge=0, le=10)]
    depth: Annotated[int, Field(ge=0, le=5)]
    children: NonNegativeInt
    share: Annotated[float, Field(gt=0, lt=1)]
    forbidden: frozenset[str]
    budget: Allowance
    wording: UnitWording


Own = TypeVar("Own", bound=UnitOptions)


class Unit(Loop, Generic[Own]):
    """A child sees only its task. Its words go to its parent, and never to the user."""

    def __init__(
        self, scaffold: jumar.Scaffold, options: Own, opening: Sequence[ChatMessage], parent: Self | None = None
    ) -> None:
        super().__init__(scaffold, opening)
        self.options, self.parent, self.second_thoughts = options, parent, options.second_thoughts
        self.depth: int = parent.depth + 1 if parent else 0
        self.account = Account.of(options.budget)
        self.granted: set[str] | None = None
        self.plan: list[tuple[str, str]] = []
        self.report: str | None = None
        self._children, self._raised = 0, set[str]()

    @property
    def done(self) -> bool:
        return self.world.done or self.report is not None

    def allows(self, tool: str) -> bool:
        return tool not in self.options.forbidden and (self.granted is None or tool in self.granted)

    def outer_tools(self) -> list[ToolInfo]:
        return [tool for tool in self.world.tools if self.allows(tool.name)]

    def own_tools(self) -> dict[str, OwnTool]:
        may = self.depth < self.options.depth and self._children < self.options.children and self.world.runs_tools
        return {"delegate": OwnTool(self.options.wording.delegate, TASK, self._delegate)} if may else {}

    async def generate(self, messages: list[ChatMessage], tools: Sequence[ToolInfo]) -> ModelOutput:
        return await self.account.generate(messages, tools)

    async def carry_out(self, message: ChatMessageAssistant) -> list[ChatMessage]:
        if not (calls := message.tool_calls):
            if not self.parent:
                return await self.world.step(message)
            self.report = message.text
            return []
        allowed = [call for call in calls if self.allows(call.function)]
        refused = [answer(c, f"Error: you may not use {c.function}.") for c in calls if not self.allows(c.function)]
        if refused:
            self.world.log("refused", depth=self.depth, tools=[c.function for c in calls if c not in allowed])
        with self.account.reserve(tools=len(allowed)):
            return refused + (await self.run_calls(allowed, message) if allowed else [])

    async def run_calls(self, calls: Sequence[ToolCall], message: ChatMessageAssistant) -> list[ChatMessage]:
        return await self.world.step(only(calls, message))

    def completion_objection(self, message: ChatMessageAssistant) -> str:
        if self.parent:
            return ""
        writes = [tool.name for tool in self.outer_tools() if self.world.writes(tool.name)]
        calls = tuple(jumar.Call(call.function, call.arguments) for call in message.tool_calls or ())
        history, draft = self.world.history, jumar.Message("assistant", message.text, calls)
        if not (missing := self.first_time(unfinished(history, draft, writes, self.plan))):
            return ""
        self.world.log("unfinished", missing=missing)
        changed = "; ".join(changes(history, self.world.writes)) or "nothing"
        return fill(self.options.wording.unfinished, draft=spelt(message), changed=changed, missing="; ".join(missing))

    def first_time(self, doubts: Sequence[str]) -> list[str]:
        """Each doubt is raised once, since the model may know a good answer to it."""
        new = [doubt for doubt in doubts if doubt not in self._raised]
        self._raised.update(new)
        return new

    async def _delegate(self, arguments: Mapping[str, Any]) -> str:
        task, tools = arguments.get("task"), arguments.get("tools")
        if not (isinstance(task, str) and isinstance(tools, list)):
            return "Error: give the task as text, and the tools as a list of names."
        if self._children >= self.options.children:
            return "Error: you may start no more sub-agents."
        self._children += 1
        child = type(self)(self.scaffold, self.options, [ChatMessageUser(content=task)], self)
        child.granted = {tool for tool in map(str, tools) if self.allows(tool)}
        try:
            with self.account.child(self.options.share) as child.account:
                await child.run()
        except Exhausted as error:
            child.report = f"Error: the sub-agent stopped early, because {error}."
        self.world.log("child", task=task, tools=sorted(child.granted), spent=child.account.spent, report=child.report)
        return child.report or ""
