import re
from collections.abc import Sequence
from functools import partial

from inspect_ai.agent import Agent
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageUser,
    GenerateConfig,
    get_model,
)

import jumar
from jumar import advice
from jumar_agents.gbase.pipeline import Pipeline, Stage, read_pipeline
from jumar_agents.loop import Loop, as_agent, spelt
from jumar_agents.options import Options, fill, options
from jumar_agents.remembering import trajectory

RULING = re.compile(r"(?:\A|\n)\W*(?:\w+:\W*)?(approve|reject)", re.IGNORECASE)


class Wording(Options):
    case: str
    rejected: str
    gave_up: str


class GbaseOptions(Options):
    wording: Wording


def _read(scaffold: jumar.Scaffold) -> tuple[Wording, Pipeline]:
    return options(scaffold, "gbase", GbaseOptions).wording, read_pipeline(scaffold.pipeline)


@jumar.Needs(roles=lambda scaffold: _read(scaffold)[1].models, memory="diagnoses")
def gbase(scaffold: jumar.Scaffold) -> Agent:
    return as_agent(partial(Gbase, scaffold, *_read(scaffold)))


class Gbase(Loop):
    def __init__(
        self, scaffold: jumar.Scaffold, wording: Wording, pipeline: Pipeline, opening: Sequence[ChatMessage]
    ) -> None:
        super().__init__(scaffold, opening)
        self.wording, self.pipeline, self.second_thoughts = wording, pipeline, pipeline.retries
        self._rejected = False

    def notes(self) -> list[str]:
        return [self.pipeline.stages[0].prompt]

    async def decide(self) -> ChatMessageAssistant:
        message = await super().decide()
        if self._rejected:
            self.world.log("exhausted", outcome=self.pipeline.exhausted)
        stop = self._rejected and self.pipeline.exhausted == "stop"
        return ChatMessageAssistant(content=self.wording.gave_up) if stop else message

    async def objection(self, message: ChatMessageAssistant, last: bool) -> str:
        draft, gated = spelt(message), self._kind(message) in self.pipeline.gate
        self.world.log("stage", role="generate", step=len(self.world.history), output=draft, gated=gated)
        # A last draft that would go ahead anyway is not worth a review.
        final = last and self.second_thoughts and self.pipeline.exhausted == "proceed"
        reason = await self._review(draft) if gated and not final else None
        self._rejected = reason is not None or bool(final and gated)
        return "" if reason is None else fill(self.wording.rejected, draft=draft, reason=reason)

    async def _review(self, draft: str) -> str | None:
        """Why the draft is rejected, if it is. Each stage reads what the earlier ones said."""
        instructions = "\n\n".join(filter(None, [self.world.instructions, *advice(self.scaffold)]))
        conversation = trajectory(self.world.history)
        case = [fill(self.wording.case, instructions=instructions, conversation=conversation, draft=draft)]
        for stage in self.pipeline.stages[1:]:
            said = await self._ask(stage, "\n\n".join(case))
            ruling = (found[1].lower() if (found := RULING.search(said)) else "unclear") if stage.decides else None
            self.world.log("stage", role=stage.role, draft=draft, output=said, ruling=ruling)
            if ruling == "reject":
                return said
            case.append(f"The {stage.role} stage says: {said}")
        return None

    async def _ask(self, stage: Stage, case: str) -> str:
        model = get_model(role=stage.model, required=True) if stage.model else get_model()
        most = min(filter(None, [stage.max_tokens, model.config.max_tokens, model.api.max_tokens()]), default=None)
        messages: list[ChatMessage] = [ChatMessageSystem(content=stage.prompt), ChatMessageUser(content=case)]
        output = await model.generate(messages, config=GenerateConfig(max_tokens=most))
        return "" if output.empty or output.stop_reason == "model_length" else output.message.text.strip()

    def _kind(self, message: ChatMessageAssistant) -> str:
        if not message.tool_calls:
            return "answers"
        return "reads" if all(self.world.writes(call.function) is False for call in message.tool_calls) else "writes"
