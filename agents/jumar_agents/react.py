from inspect_ai.agent import Agent, AgentState
from inspect_ai.model import get_model

import jumar
from jumar_agents.briefing import briefing


def react(scaffold: jumar.Scaffold) -> Agent:
    """A plain loop, with one model call a step."""

    async def act(state: AgentState) -> AgentState:
        world, model = jumar.world(), get_model()
        request = " ".join(message.text for message in state.messages if message.role == "user")
        state.messages = [*briefing(scaffold, world.instructions, request), *state.messages]
        while not world.done:
            state.output = await model.generate(state.messages, world.tools)
            if state.output.stop_reason == "model_length":
                raise jumar.OverLimit("the conversation outgrew the model's context")
            state.messages.append(state.output.message)
            state.messages.extend(await world.step(state.output.message))
        return state

    return act
