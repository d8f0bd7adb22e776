"""S2: the one way from a tree of units to the world."""

import json
from collections.abc import Sequence

import anyio
from inspect_ai.model import ChatMessage, ChatMessageAssistant
from inspect_ai.tool import ToolCall

import jumar
from jumar_agents.completion import results
from jumar_agents.loop import answer, only
from jumar_agents.options import fill

Made = dict[str, ToolCall | jumar.Call]


class Coordinator:
    """Calls run one batch at a time. Each write that succeeds gives a new version to the values that it names."""

    def __init__(self, world: jumar.World, duplicate: str, stale: str) -> None:
        self.world, self._duplicate, self._stale = world, duplicate, stale
        self.version = 0
        self._lock = anyio.Lock()
        self._versions: dict[str, int] = {}
        self._seen: dict[object, int] = {}

    def join(self, unit: object) -> None:
        self._seen[unit] = self.version

    async def run(self, unit: object, calls: Sequence[ToolCall], message: ChatMessageAssistant) -> list[ChatMessage]:
        async with self._lock:
            if self.world.done:
                return [answer(call, "Error: the episode is over.") for call in calls]
            fresh, repeats, held = list[ToolCall](), list[tuple[ToolCall, str]](), list[ChatMessage]()
            made = self._made()
            for call in calls:
                writes, key = self.world.writes(call.function), _key(call.function, call)
                stale = [value for value in _values(call) if self._versions.get(value, 0) > self._seen[unit]]
                if writes and key in made:
                    repeats.append((call, made[key].id))
                elif writes and stale:
                    self.world.log("stale", tool=call.function, values=stale)
                    held.append(answer(call, fill(self._stale, values=", ".join(stale))))
                else:
                    fresh.append(call)
                    made = self._after(made, call.function, call)
            return held + await self._send(unit, fresh, repeats, message)

    async def _send(
        self, unit: object, fresh: list[ToolCall], repeats: list[tuple[ToolCall, str]], message: ChatMessageAssistant
    ) -> list[ChatMessage]:
        before = len(self.world.history)
        answers = await self.world.step(only(fresh, message)) if fresh else []
        for made, result in results(self.world.history[before:]):
            if self.world.writes(made.name) and not result.error:
                self.version += 1
                self._versions |= dict.fromkeys(_values(made), self.version)
        self.join(unit)
        outcomes = {call.id: result for call, result in results(self.world.history)} if repeats else {}
        for call, first in repeats:
            self.world.log("duplicate", tool=call.function)
            result = outcomes.get(first, jumar.Message("tool", "Error: nothing was run.", error=True))
            answers.append(answer(call, result.text if result.error else fill(self._duplicate, result=result.text)))
        return answers

    def _made(self) -> Made:
        """The writes that still stand since the user last spoke."""
        history, made = self.world.history, Made()
        spoke = max((n for n, message in enumerate(history) if message.role == "user"), default=0)
        for call, result in results(history[spoke:]):
            if not result.error:
                made = self._after(made, call.name, call)
        return made

    def _after(self, made: Made, name: str, call: ToolCall | jumar.Call) -> Made:
        """A write may undo an earlier one that it shares a value with. So may any call of unknown effect."""
        if (writes := self.world.writes(name)) is not True:
            return made if writes is False else {}
        values = set(_values(call))
        apart = {key: old for key, old in made.items() if values and _values(old) and values.isdisjoint(_values(old))}
        return apart | {_key(name, call): call}


def _key(name: str, call: ToolCall | jumar.Call) -> str:
    return json.dumps([name, call.arguments], sort_keys=True, default=str)


def _values(call: ToolCall | jumar.Call) -> list[str]:
    return [value for value in call.arguments.values() if isinstance(value, str) and value]
