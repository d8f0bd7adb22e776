from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from inspect_ai.agent import Agent
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ModelOutput
from pydantic import PositiveInt

import jumar
from jumar_agents.completion import changes
from jumar_agents.geode.recovery import problem_with, repaired
from jumar_agents.geode.tiers import Tiers, tokens_in
from jumar_agents.loop import OwnTool, as_agent, spelt
from jumar_agents.options import fill, options
from jumar_agents.unit import Unit, UnitOptions, UnitWording

TEXT = {"type": "string"}
VALUE = TEXT | {"description": "An id or name that will be among its arguments, or empty if not known yet."}
STEPS = {"steps": {"type": "array", "items": {"type": "object", "properties": {"tool": TEXT, "value": VALUE}}}}
SHRINK = 0.7


class Wording(UnitWording):
    plan: str
    skills: str
    load_skill: str
    reflect: str
    malformed: str
    compacted: str


class GeodeOptions(UnitOptions):
    context_tokens: PositiveInt
    wording: Wording


@jumar.Needs(tools=lambda scaffold: options(scaffold, "geode", GeodeOptions).forbidden)
def geode(scaffold: jumar.Scaffold) -> Agent:
    return as_agent(partial(Geode, scaffold, options(scaffold, "geode", GeodeOptions)))


class Geode(Unit[GeodeOptions]):
    _room: int | None = None  # Once the model has refused a context that the options allow.
    _loaded: tuple[str, ...] = ()

    def context(self, notes: Sequence[str] = ()) -> list[ChatMessage]:
        scaffold, wording = self.scaffold, self.options.wording
        identity = [self.world.instructions, scaffold.system, scaffold.contract, wording.child if self.parent else ""]
        listed = [f"- {skill.name}: {skill.text.strip().partition(chr(10))[0]:.100}" for skill in scaffold.skill_list]
        project = [scaffold.project, scaffold.decomposition, *([wording.skills, *listed] if listed else [])]
        project += [f"{skill.name}: {skill.text}" for skill in scaffold.skill_list if skill.name in self._loaded]
        tiers = Tiers([*identity, *notes], scaffold.user, scaffold.policy, project, self.examples, self.messages)
        return tiers.within(self._room or self.options.context_tokens, self._digest)

    async def draft(self, notes: Sequence[str]) -> ModelOutput:
        """A context that the model refuses is compacted further, for as long as that makes it smaller."""
        while True:
            size = tokens_in(context := self.context(notes))
            output = await self.generate(context, self.tools())
            if output.stop_reason != "model_length":
                output.choices[0].message = repaired(output.message, self.tools())
                return output
            self._room = int(size * SHRINK)
            if tokens_in(self.context(notes)) >= size:
                raise jumar.OverLimit("the instructions and the last turn alone outgrow the model's context")

    def notes(self) -> list[str]:
        history = self.world.history
        failed = history and history[-1].error and self.messages[-1].role == "tool"
        return [self.scaffold.reflection or self.options.wording.reflect] if failed else []

    async def objection(self, message: ChatMessageAssistant, last: bool) -> str:
        if problem := problem_with(message, self.tools()):
            self.world.log("malformed", problem=problem)
            return fill(self.options.wording.malformed, draft=spelt(message), problem=problem)
        return self.completion_objection(message)

    def own_tools(self) -> dict[str, OwnTool]:
        own, wording = super().own_tools(), self.options.wording
        if self.scaffold.skill_list:
            names = [skill.name for skill in self.scaffold.skill_list]
            own["load_skill"] = OwnTool(wording.load_skill, {"name": TEXT | {"enum": names}}, self._load_skill)
        if self.world.runs_tools and not self.parent:
            own["plan"] = OwnTool(wording.plan, STEPS, self._plan)
        return own

    async def _plan(self, arguments: Mapping[str, Any]) -> str:
        known, steps = {tool.name for tool in self.outer_tools()}, arguments.get("steps")
        if not (isinstance(steps, list) and all(isinstance(s, dict) and str(s.get("tool")) in known for s in steps)):
            return "Error: each step needs the name of one of your tools."
        self.plan = [(step["tool"], str(step.get("value") or "")) for step in steps]
        self.world.log("plan", steps=self.plan)
        return f"The plan has {len(steps)} steps."

    async def _load_skill(self, arguments: Mapping[str, Any]) -> str:
        if (name := arguments.get("name")) not in [skill.name for skill in self.scaffold.skill_list]:
            return "Error: there is no such skill."
        self._loaded += (str(name),)
        return "It is now in your instructions."

    def _digest(self, cut: Sequence[ChatMessage]) -> str:
        said = " | ".join(message.text for message in cut if message.role == "user")
        changed = "; ".join(changes(self.world.history, self.world.writes))
        return fill(self.options.wording.compacted, said=said or "nothing", changed=changed or "nothing")
