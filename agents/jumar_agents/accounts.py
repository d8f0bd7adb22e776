"""Budgets down a tree of agents. All that may be spent is reserved first, so no child outspends its parent."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from inspect_ai.model import ChatMessage, GenerateConfig, ModelOutput, get_model
from inspect_ai.tool import ToolInfo
from pydantic import PositiveFloat, PositiveInt
from pydantic_core import to_json

import jumar
from jumar_agents.options import Options

LONGEST_REPLY, USUAL_REPLY = 128_000, 8192  # Tokens.
PROMPT_OVERHEAD = 1000


class Allowance(Options):
    tokens: PositiveInt
    calls: PositiveInt
    tools: PositiveInt
    seconds: PositiveFloat


class Exhausted(jumar.OverLimit):
    pass


class Account:
    """Time runs for all at once, so it is a deadline: nothing starts after it."""

    def __init__(self, limit: dict[str, int], seconds: float) -> None:
        self.limit, self.deadline = limit, time.monotonic() + seconds
        self.spent: Counter[str] = Counter()
        self._held: Counter[str] = Counter()

    @classmethod
    def of(cls, allowance: Allowance) -> "Account":
        return cls(allowance.model_dump(exclude={"seconds"}), allowance.seconds)

    def left(self, unit: str) -> int:
        return self.limit[unit] - self.spent[unit] - self._held[unit]

    @contextmanager
    def reserve(self, **most: int) -> Iterator[Counter[str]]:
        """Yields the cost to settle, which is all of it unless the caller lowers it."""
        short = [unit for unit, amount in most.items() if amount > self.left(unit)]
        if short or time.monotonic() >= self.deadline:
            raise Exhausted(f"the agent used up its budget of {short[0] if short else 'seconds'}")
        self._held.update(most)
        try:
            yield (cost := Counter(most))
        finally:
            self._held.subtract(most)
            self.spent.update(cost)

    @contextmanager
    def child(self, share: float) -> Iterator["Account"]:
        """A share of what is left. What the child does not spend comes back."""
        limit = {unit: int(max(self.left(unit), 0) * share) for unit in self.limit}
        with self.reserve(**limit) as cost:
            child = Account(limit, (self.deadline - time.monotonic()) * share)
            try:
                yield child
            finally:
                cost.clear()
                cost.update(child.spent)

    async def generate(self, messages: list[ChatMessage], tools: Sequence[ToolInfo]) -> ModelOutput:
        model = get_model()
        prompt = len(to_json([messages, tools], exclude_none=True)) + PROMPT_OVERHEAD  # A token is at least a byte.
        room, cap = self.left("tokens") - prompt, None
        if room < LONGEST_REPLY:  # Otherwise the model keeps its own limit.
            cap = max(1, min(room, model.config.max_tokens or model.api.max_tokens() or USUAL_REPLY))
        with self.reserve(calls=1, tokens=prompt + (cap or LONGEST_REPLY)) as cost:
            output = await model.generate(messages, tools, config=GenerateConfig(max_tokens=cap))
            cost["tokens"] = output.usage.total_tokens if output.usage else prompt + len(to_json(output.message))
        return output
