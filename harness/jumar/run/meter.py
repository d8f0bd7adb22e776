"""Reserve the most that each model call can cost before it is sent, and settle it after."""

import time
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import anyio
from inspect_ai.model import ChatMessage, GenerateConfig, ModelOutput, ModelUsage
from inspect_ai.tool import ToolChoice, ToolInfo
from pydantic_core import to_json

from jumar.core.budget import Budget, Spend
from jumar.core.errors import BadInput, BudgetSpent, JumarError
from jumar.core.settings import AGENT, Settings
from jumar.ledger import Ledger
from jumar.ledger.events import Reserve, Settle
from jumar.models.cast import Actor, without_secrets
from jumar.models.prices import FREE

LONGEST_REPLY = 8192  # Sent as max_tokens where a budget needs a bound and the settings give none.
PROMPT_OVERHEAD = 1000  # Tokens that a provider may add, such as its own preamble for tools.


class OverLimit(Exception):
    """The agent passed a limit on one episode, which is its own failure."""


@dataclass
class Tab:
    """One episode's spending. `outage` is why its latest model call or environment step failed, if it did.

    With a `meter` it covers users' code, whose own models go on that meter. `grading` starts when the agent ends.
    """

    spend: Spend = field(default_factory=Spend)
    agent_spend: Spend = field(default_factory=Spend)
    answers: int = 0
    outage: str = ""
    trail: Sequence[Mapping[str, Any]] = ()
    meter: "Meter | None" = None
    grading: bool = False


current_tab: ContextVar[Tab] = ContextVar("tab")


class Meter:
    """`stopped` is set once no further call may be made, and says why."""

    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self.ledger, self.budget, self.episode_calls = ledger, Budget(**dict(settings.budget)), settings.episode_calls
        self.settings, self.actors = settings, list[Actor]()
        self.guests: set[str] = set()  # Models that users' code made by name.
        self.spent = ledger.spend
        self.stopped: JumarError | None = None
        self._held: dict[int, Spend] = {}
        self._settled = anyio.Event()
        self._answered: set[str] = set()
        self._began = time.monotonic() - max((settle.seconds for settle in ledger.all(Settle)), default=0)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def attach(self, actor: Actor, cast: bool = True) -> None:
        """Meter every attempt on this model, Inspect's retries too."""
        self.actors += [actor] * cast
        send = actor.model.api.generate

        async def generate(
            input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
        ) -> Any:
            tab = current_tab.get()
            if actor.role == AGENT and tab.answers >= self.episode_calls:
                raise OverLimit(f"the agent passed the limit of {self.episode_calls} model calls in one episode")
            if config.max_tokens is None and (self.budget.tokens or self.budget.usd):
                config = config.merge(GenerateConfig(max_tokens=LONGEST_REPLY))
            cost = most = self._most(actor, input, tools, config)
            call = await self._reserve(actor, most)
            tab.outage = f"{actor.name} did not answer in time"
            try:
                with anyio.move_on_after(self._seconds_left()):
                    result = await send(input, tools, tool_choice, config)
                    output = result[0] if isinstance(result, tuple) else result
                    if isinstance(output, ModelOutput):
                        cost = _cost(actor, output.usage) if output.usage else most
                        tab.outage, tab.answers = "", tab.answers + (actor.role == AGENT)
                        self._answered.add(actor.name)
                        return result
                    raise output
                raise self._stop(f"minutes={self.budget.minutes}")
            except Exception as error:
                # A call that timed out may still be billed. One that was refused is not.
                cost = most if isinstance(error, BudgetSpent) or "Timeout" in type(error).__name__ else Spend(calls=1)
                self._note_failure(actor, error, tab)
                raise
            finally:
                self._settle(call, cost, actor, tab)

        actor.model.api.generate = generate  # type: ignore[method-assign]

    def _most(self, actor: Actor, input: list[ChatMessage], tools: list[ToolInfo], config: GenerateConfig) -> Spend:
        if actor.local and not (self.budget.tokens or self.budget.usd):
            return Spend(calls=1)
        prompt = len(to_json([input, tools], exclude_none=True)) + PROMPT_OVERHEAD  # A token is at least a byte.
        written = (config.max_tokens or LONGEST_REPLY) + (config.reasoning_tokens or 0)
        return Spend(1, prompt + written, (actor.tariff or FREE).most(prompt, written))

    async def _reserve(self, actor: Actor, most: Spend) -> int:
        # Calls in flight usually cost far less than they reserved, so wait for them before giving up.
        while (limit := self.budget.passed_by(sum(self._held.values(), self.spent + most))) and self._held:
            await self._settled.wait()
        if limit or self._seconds_left() <= 0:
            self._stop(limit or f"minutes={self.budget.minutes}")
        if self.stopped:
            raise self.stopped
        call = len(self.ledger.all(Reserve))
        self.ledger.append(Reserve(call, actor.role, most))
        self._held[call] = most
        return call

    def _settle(self, call: int, cost: Spend, actor: Actor, tab: Tab) -> None:
        del self._held[call]
        self.spent, tab.spend = self.spent + cost, tab.spend + cost
        if actor.role == AGENT:
            tab.agent_spend += cost
        self._settled.set()
        self._settled = anyio.Event()
        self.ledger.append(Settle(call, cost, round(self.seconds, 3)))

    def _note_failure(self, actor: Actor, error: Exception, tab: Tab) -> None:
        cause = without_secrets(str(error))
        tab.outage = f"{actor.name} failed: {type(error).__name__}: {cause}"
        if getattr(error, "status_code", None) == 404 and actor.name not in self._answered:
            self.stopped = BadInput(f"the provider does not know {actor.name}: {cause}")

    def _seconds_left(self) -> float:
        return self.budget.minutes * 60 - self.seconds if self.budget.minutes else float("inf")

    def _stop(self, limit: str) -> JumarError:
        self.stopped = self.stopped or BudgetSpent(
            f"the next call could pass the budget ({limit}); raise it and repeat the command to resume"
        )
        return self.stopped


def _cost(actor: Actor, usage: ModelUsage) -> Spend:
    read, write = usage.input_tokens_cache_read or 0, usage.input_tokens_cache_write or 0
    prompt = usage.input_tokens + read + write
    written = max(usage.output_tokens, usage.total_tokens - prompt)  # Some providers count reasoning apart.
    return Spend(1, prompt + written, (actor.tariff or FREE).cost(usage.input_tokens, written, read, write))
