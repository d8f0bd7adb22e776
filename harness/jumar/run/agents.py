"""Find an agent by name. An agent is a function from a scaffold to an Inspect agent."""

from collections.abc import Callable
from importlib.metadata import entry_points
from inspect import signature
from pathlib import Path
from runpy import run_path
from typing import cast

from inspect_ai.agent import Agent

from jumar.core.errors import BadInput, unknown
from jumar.core.scaffold import Scaffold

AgentFactory = Callable[[Scaffold], Agent]


def load_agent(name: str) -> AgentFactory:
    """An entry point in the group `jumar.agents`, or `file.py@name`."""
    if "@" not in name:
        installed = entry_points(group="jumar.agents")
        if name not in installed.names:
            raise unknown("agent", name, installed.names)
        return cast(AgentFactory, installed[name].load())
    file, _, function = name.rpartition("@")
    try:
        defined = run_path(str(Path(file)))
    except Exception as error:
        raise BadInput(f"agent {name}: {type(error).__name__}: {error}") from error
    try:
        signature(defined[function]).bind("scaffold")
    except (KeyError, TypeError) as error:
        raise BadInput(f"agent {name}: {file} needs a function {function}(scaffold)") from error
    return cast(AgentFactory, defined[function])
