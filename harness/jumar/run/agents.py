"""Find an agent by name. An agent is a function from a scaffold to an Inspect agent."""

from collections.abc import Callable
from importlib.metadata import entry_points
from inspect import signature
from pathlib import Path
from runpy import run_path
from typing import Any, cast

from inspect_ai.agent import Agent

from jumar.core.errors import BadInput, unknown
from jumar.core.scaffold import Scaffold

AgentFactory = Callable[[Scaffold], Agent]


def load_agent(name: str) -> AgentFactory:
    """An entry point in the group `jumar.agents`, or `file.py@name`."""
    agent = load_named("agent", "jumar.agents", name)
    try:
        signature(agent).bind("scaffold")
    except TypeError as error:
        file, _, function = name.rpartition("@")
        raise BadInput(f"agent {name}: {file} needs a function {function}(scaffold)") from error
    return cast(AgentFactory, agent)


def load_named(kind: str, group: str, name: str) -> Any:
    """An entry point in `group`, or what `file.py@name` defines, which is None if the file lacks it."""
    if "@" not in name:
        installed = entry_points(group=group)
        if name not in installed.names:
            raise unknown(kind, name, installed.names)
        return installed[name].load()
    file, _, defined = name.rpartition("@")
    try:
        return run_path(str(Path(file))).get(defined)
    except Exception as error:
        raise BadInput(f"{kind} {name}: {type(error).__name__}: {error}") from error
