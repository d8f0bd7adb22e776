from functools import partial

from inspect_ai.agent import Agent

import jumar
from jumar_agents.loop import Loop, as_agent


def react(scaffold: jumar.Scaffold) -> Agent:
    """The plain loop, with one model call a step."""
    return as_agent(partial(Loop, scaffold))
