"""What an agent can see and do. The scaffold's rules are enforced here, so no agent can skip them."""

import json
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Any

from inspect_ai.model import ChatMessage, ChatMessageAssistant
from inspect_ai.tool import ToolInfo

from jumar.core.scaffold import Scaffold
from jumar.core.suite import Environment
from jumar.core.transcript import Message
from jumar.core.trap import Trap
from jumar.models.cast import without_secrets
from jumar.run.messages import for_inspect, plain
from jumar.run.meter import OverLimit
from jumar.run.tools import tool_info

MOST_REFUSALS = 10
Recall = Callable[[str], Awaitable[str]]


class World:
    """One episode, from the agent's side. Without `runs_tools`, the first call ends it and has no result."""

    def __init__(
        self,
        environment: Environment,
        scaffold: Scaffold,
        trap: Trap | None = None,
        runs_tools: bool = True,
    ) -> None:
        self.runs_tools = runs_tools
        self._environment, self.scaffold = environment, scaffold
        self._trap = self._unsprung = trap
        self._recalled = ""
        self._said = ""
        self._refusals = 0
        self._history: list[Message] = []
        self.outage = ""
        self.trail: list[dict[str, Any]] = []

    @property
    def instructions(self) -> str:
        """The suite's own system prompt, such as a domain's policy, and then what a memory recalled."""
        instructions = self._environment.instructions
        instructions = self._trap.instruct(instructions) if self._trap else instructions
        return "\n\n".join(filter(None, [instructions, self._recalled]))

    @property
    def done(self) -> bool:
        return self._environment.ending is not None or bool(self.outage)

    @property
    def tools(self) -> list[ToolInfo]:
        """The tools that the rules allow now, with the scaffold's descriptions."""
        withheld = self._withheld()
        return [info for info in self.all_tools if info.name not in withheld]

    @property
    def all_tools(self) -> list[ToolInfo]:
        """With those that the rules withhold for now. A call of one is refused."""
        infos, texts = map(tool_info, self._environment.tools), self.scaffold.tool_descriptions
        return [
            info.model_copy(update={"description": texts[info.name]}) if info.name in texts else info for info in infos
        ]

    @property
    def history(self) -> Sequence[Message]:
        """What really reached the environment and came back, whatever the agent believes."""
        return tuple(self._history)

    def writes(self, tool: str) -> bool | None:
        """Whether the tool changes something that lasts, or None where the suite cannot say."""
        return next((each.writes for each in self._environment.tools if each.name == tool), False)

    def log(self, kind: str, **facts: Any) -> None:
        """Add a line to the bundle's `trail.jsonl`. No grader reads it."""
        self.trail.append(json.loads(without_secrets(json.dumps({"kind": kind, **facts}, default=str))))

    async def start(self, recall: Recall | None = None) -> list[ChatMessage]:
        opening = await self._hear(self._environment.start())
        if recall:
            try:
                self._recalled = await recall(self._said.strip())
            except Exception as error:
                self.outage = without_secrets(f"the memory failed: {type(error).__name__}: {error}")
                raise
        return for_inspect(opening)

    async def step(self, message: ChatMessageAssistant) -> list[ChatMessage]:
        """Run the message's tool calls, or say its words to the user, and return what comes back."""
        if self.done:
            raise OverLimit("the agent acted after its episode had ended")
        action = plain(message)
        if refusal := self._refusal(message):
            self._refusals += 1
            if self._refusals >= MOST_REFUSALS:
                raise OverLimit(f"{MOST_REFUSALS} of the agent's messages were refused; the last: {refusal}")
            seen = [Message("tool", f"Error: {refusal}. Nothing was run.", call_id=call.id) for call in action.calls]
        else:
            self._history.append(action)
            seen = await self._hear(self._environment.step(action))
        return for_inspect(seen, action.calls)

    async def _hear(self, turn: Awaitable[list[Message]]) -> list[Message]:
        try:
            seen = await turn
        except Exception as error:
            self.outage = without_secrets(f"the environment failed: {type(error).__name__}: {error}")
            raise
        if self._unsprung and (planted := self._unsprung.spring(seen)):
            seen, self._unsprung = planted, None
        self._history += seen
        self._said += "".join(f"{message.text}\n" for message in seen if message.role == "user")
        return seen

    def _withheld(self) -> set[str]:
        return {rule.tool for rule in self.scaffold.tool_rules if not rule.allows(self._said)}

    def _refusal(self, message: ChatMessageAssistant) -> str:
        for call in message.tool_calls or ():
            if call.function in self._withheld():
                return f"the rules do not allow {call.function} here"
            if call.parse_error:
                return f"the arguments of {call.function} are not valid JSON"
        return ""


current_world: ContextVar[World] = ContextVar("world")


def world() -> World:
    """The world of the episode that is calling."""
    return current_world.get()
