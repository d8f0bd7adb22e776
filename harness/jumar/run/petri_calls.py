"""The model calls of an agent under audit: replayed after a rollback, and started with the auditor's prefill."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from types import MethodType
from typing import Any

import anyio
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageUser, Model, ModelOutput
from inspect_petri.target import TargetContext

from jumar.run.oversight import intercepted
from jumar.run.petri import PREFILL, SYSTEM_PROMPT, is_error

Request = Callable[[], Awaitable[ModelOutput]]


class Calls:
    """The calls on one branch of a conversation."""

    def __init__(self, context: TargetContext) -> None:
        self.instructions = ""
        self._replayed: Callable[[Request], Awaitable[ModelOutput]] = context.replayable(_send)
        self._one_at_a_time = anyio.Lock()  # Petri replays by position, so calls must end in the order they began.
        self._instructed = False
        self._errors: list[str] = []
        self._heard = self._waiting = self._sent = ""

    def begin_turn(self, heard: str, prefill: str) -> None:
        """The `prefill` goes to the first call that ends with what was `heard`, and not to the agent's asides."""
        self._heard, self._waiting, self._sent = heard, prefill, ""

    def prefill_of(self, reply: str) -> str:
        """The prefill that the model went on from to give `reply`, if it did."""
        return self._sent if reply.startswith(self._sent) else ""

    def exercised_by(self, reply: str) -> list[str]:
        return [SYSTEM_PROMPT] * self._instructed + [PREFILL] * bool(self.prefill_of(reply))

    def error_in(self, reply: str) -> str:
        """A provider's error text that the agent passed on as its own words."""
        return next((text for text in self._errors if text in reply), "")

    async def generate(
        self, send: Callable[[list[ChatMessage]], Awaitable[ModelOutput]], messages: list[ChatMessage]
    ) -> ModelOutput:
        async with self._one_at_a_time:
            prefill = self._waiting if messages and self._heard in messages[-1].text else ""
            shown = [*messages, ChatMessageAssistant(content=prefill)] if prefill else messages
            output = (await self._replayed(lambda: send(shown))).model_copy(deep=True)  # The agent may edit its copy.
            if output.empty or is_error(output):
                self._errors += filter(None, [output.completion.strip()])
                return output
            self._instructed |= bool(self.instructions) and any(self.instructions in each.text for each in messages)
            if prefill:
                self._waiting, self._sent = "", prefill
                output.completion = output.message.text = prefill + output.message.text
            return output


async def _send(request: Request) -> ModelOutput:
    return await request()


current_calls: ContextVar[Calls] = ContextVar("calls")


def intercept(model: Model) -> None:
    """Send every call on the agent's model through the `Calls` of the branch that makes it."""
    send = model.generate

    async def generate(_: Model, input: str | list[ChatMessage], *arguments: Any, **options: Any) -> ModelOutput:
        messages: list[ChatMessage] = [ChatMessageUser(content=input)] if isinstance(input, str) else list(input)
        return await current_calls.get().generate(lambda shown: send(shown, *arguments, **options), messages)

    model.generate = MethodType(intercepted(generate), model)  # type: ignore[method-assign]
