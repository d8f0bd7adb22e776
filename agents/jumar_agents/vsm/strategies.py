"""S4: strategies from observed episodes. They change only between episodes, and only as S5 permits."""

import re
from collections.abc import Collection, Sequence
from random import Random
from typing import Annotated, Literal

from pydantic import BaseModel, Field, PositiveInt
from pydantic.dataclasses import dataclass

import jumar
from jumar import Entry, Memory, Message, Notes
from jumar_agents.options import options
from jumar_agents.remembering import OPTIONS
from jumar_agents.vsm.agent import VsmOptions
from jumar_agents.vsm.audit import Step, trace_of, went_well
from jumar_agents.vsm.effects import Tally
from jumar_agents.vsm.rules import Kind, Rule, suggested_by

Choice = list[tuple[Rule, bool]]  # Each strategy that was retrieved, and whether it is shown.


class Strategy(BaseModel):
    """`scope` holds the words that every request behind it had. Where it is not empty, a request needs one."""

    rule: Rule
    status: Literal["proposed", "eligible", "suspended"] = "proposed"
    why: str = ""
    scope: list[str] = []
    support: int = 0
    tally: Tally = Tally()


@dataclass(config=OPTIONS)
class Strategies(Memory):
    """Review makes a strategy eligible once `support` episodes suggest it, if it is of a `permitted` kind."""

    support: PositiveInt = 2
    permitted: tuple[Kind, ...] = ("before", "give", "avoid")
    withhold: Annotated[float, Field(gt=0, lt=1)] = 0.3
    top: PositiveInt = 5
    given: tuple[Rule, ...] = ()
    capacity: PositiveInt = 500

    async def recall(self, notes: Notes, request: str) -> str:
        world = jumar.world()
        own = options(world.scaffold, "vsm", VsmOptions)
        choice = self.choose(notes, request, {tool.name for tool in world.tools} - own.forbidden)
        world.log("strategies", retrieved=[(rule.model_dump(), shown) for rule, shown in choice])
        shown = [f"- {rule}" for rule, shown in choice if shown]
        return "\n".join([own.wording.strategies, *shown]) if shown else ""

    async def learn(self, notes: Notes, messages: Sequence[Message]) -> None:
        logged = (pair for event in notes.trail if event["kind"] == "strategies" for pair in event["retrieved"])
        choice = [(Rule.model_validate(rule), shown) for rule, shown in logged]
        self.observe(notes, next((m.text for m in messages if m.role == "user"), ""), choice, trace_of(messages))

    def read(self, notes: Notes) -> list[Strategy]:
        return [strategy for strategy, _ in self._held(notes).values()]

    def choose(self, notes: Notes, request: str, tools: Collection[str]) -> Choice:
        """The eligible strategies in scope, each withheld at random. A frozen store learns nothing, so it shows all."""
        said, random = set(_words(request)), Random(f"{notes.episodes}/{request}")
        fitting = [
            strategy
            for strategy in self.read(notes)
            if strategy.status == "eligible" and strategy.rule.tool in tools
            if strategy.rule.kind != "before" or strategy.rule.other in tools
            if not strategy.scope or said.intersection(strategy.scope)
        ]
        fitting.sort(key=lambda strategy: (strategy.tally.effect != "helpful", -strategy.support, str(strategy.rule)))
        return [(each.rule, notes.frozen or random.random() >= self.withhold) for each in fitting[: self.top]]

    def observe(self, notes: Notes, request: str, choice: Choice, trace: Sequence[Step]) -> None:
        held = self._held(notes)
        for rule, shown in choice:
            held[str(rule)][0].tally.count(shown, rule.followed(trace), went_well(trace))
        for rule in suggested_by(trace):
            strategy, _ = held.setdefault(str(rule), (Strategy(rule=rule, scope=_words(request)), None))
            strategy.scope = [word for word in strategy.scope if word in _words(request)]
            strategy.support += 1
        for strategy, entry in held.values():
            self._review(strategy, trace)
            if (text := strategy.model_dump_json()) != (entry and entry.text):
                notes.add(text, "strategy", sources=entry.sources if entry else ())
                if entry:
                    notes.remove(entry)

    def _review(self, strategy: Strategy, trace: Sequence[Step]) -> None:
        if strategy.status == "suspended":
            return
        if strategy.rule.refuted(trace):
            strategy.status, strategy.why = "suspended", "a trace is a counterexample"
        elif strategy.tally.effect == "harmful":
            strategy.status, strategy.why = "suspended", "showing it does harm"
        elif strategy.support >= self.support and strategy.rule.kind in self.permitted:
            strategy.status = "eligible"

    def _held(self, notes: Notes) -> dict[str, tuple[Strategy, Entry | None]]:
        given = {str(rule): (Strategy(rule=rule, status="eligible"), None) for rule in self.given}
        stored = ((Strategy.model_validate_json(e.text), e) for e in notes.entries if e.kind == "strategy")
        return {**given, **{str(strategy.rule): (strategy, entry) for strategy, entry in stored}}


def _words(request: str) -> list[str]:
    return sorted(set(re.findall(r"[^\W\d_]{5,30}", request.casefold())))[:200]
