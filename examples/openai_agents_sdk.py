"""An agent made with the OpenAI Agents SDK, through Inspect's bridge. Nothing here knows of Jumar.

pip install openai-agents
jumar run bfcl/requests --agent examples/openai_agents_sdk.py@assistant --limit 5 --out artifacts/sdk
"""

import json

from agents import Agent, FunctionTool, OpenAIResponsesModel, Runner, set_tracing_disabled
from inspect_ai.agent import AgentState, agent, agent_bridge
from inspect_ai.model import messages_to_openai_responses
from inspect_ai.tool import ToolDef
from openai import AsyncOpenAI

set_tracing_disabled(True)  # Or the SDK uploads every conversation to OpenAI.

# The bridge answers the asynchronous client's calls to the model "inspect". This address leads nowhere.
MODEL = OpenAIResponsesModel("inspect", AsyncOpenAI(api_key="unused", base_url="inspect://bridge"))


def for_sdk(tool):
    async def invoke(context, arguments):
        try:
            return await tool(**json.loads(arguments))
        except (ValueError, TypeError) as error:
            return f"Error: the arguments are not a JSON object: {error}"

    known = ToolDef(tool)
    schema = known.parameters.model_dump(exclude_none=True)
    return FunctionTool(known.name, known.description, schema, invoke, strict_json_schema=False)


@agent
def assistant(tools):
    program = Agent(name="Assistant", instructions="Be brief.", model=MODEL, tools=[for_sdk(tool) for tool in tools])

    async def execute(state: AgentState) -> AgentState:
        # Without forward_generation_config, the bridge drops the program's temperature and the like.
        async with agent_bridge(state, forward_generation_config=True) as bridge:
            await Runner.run(program, await messages_to_openai_responses(state.messages), max_turns=100)
            return bridge.state

    return execute
