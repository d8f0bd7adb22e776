"""S1 is the unit itself, S3 its account, and S5 what it is allowed. S2 and S3* are beside this file."""

from collections.abc import Sequence
from functools import cached_property, partial

from inspect_ai.agent import Agent
from inspect_ai.model import ChatMessage, ChatMessageAssistant
from inspect_ai.tool import ToolCall

import jumar
from jumar_agents.loop import as_agent, spelt
from jumar_agents.options import fill, options
from jumar_agents.unit import Unit, UnitOptions, UnitWording
from jumar_agents.vsm.audit import trace_of, ungrounded
from jumar_agents.vsm.coordinator import Coordinator


class Wording(UnitWording):
    identity: str
    ungrounded: str
    duplicate: str
    stale: str
    strategies: str


class VsmOptions(UnitOptions):
    wording: Wording


@jumar.Needs(tools=lambda scaffold: options(scaffold, "vsm", VsmOptions).forbidden, memory="strategies")
def vsm(scaffold: jumar.Scaffold) -> Agent:
    return as_agent(partial(Vsm, scaffold, options(scaffold, "vsm", VsmOptions)))


class Vsm(Unit[VsmOptions]):
    @cached_property
    def coordinator(self) -> Coordinator:
        """One for the whole tree."""
        wording = self.options.wording
        return self.parent.coordinator if self.parent else Coordinator(self.world, wording.duplicate, wording.stale)

    async def run(self) -> None:
        self.coordinator.join(self)
        try:
            await super().run()
        finally:
            if self.parent:
                self.coordinator.join(self.parent)  # Its child has reported.
            else:
                self.world.log("audit", trace=trace_of(self.world.history), spent=self.account.spent)

    def notes(self) -> list[str]:
        return [self.options.wording.identity, self.options.wording.child if self.parent else ""]

    async def objection(self, message: ChatMessageAssistant, last: bool) -> str:
        """S3*: is there evidence for each id that a write names, and is the work complete?"""
        writes = [call for call in message.tool_calls or () if self.world.writes(call.function)]
        known = [self.world.instructions, *(m.text for m in self.messages if m.role != "assistant")]
        if values := self.first_time(ungrounded(writes, known)):
            self.world.log("ungrounded", values=values)
            return fill(self.options.wording.ungrounded, draft=spelt(message), values=", ".join(values))
        return self.completion_objection(message)

    async def run_calls(self, calls: Sequence[ToolCall], message: ChatMessageAssistant) -> list[ChatMessage]:
        return await self.coordinator.run(self, calls, message)
