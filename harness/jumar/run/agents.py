"""Find an agent by name. An agent is a function from a scaffold to an Inspect agent; any other is hosted as one."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from inspect_ai.agent import Agent

from jumar.core.agent_needs import needs_of
from jumar.core.errors import unknown
from jumar.core.scaffold import Scaffold
from jumar.packs import file_hash
from jumar.run.hosting import hosted, takes_scaffold
from jumar.run.oversight import oversee_clients, oversee_models
from jumar.suites.custom.code import blamed, load_code

AgentFactory = Callable[[Scaffold], Agent]


def load_agent(name: str) -> AgentFactory:
    oversee_models()
    found, own_code = load_named("agent", "jumar.agents", name)
    with blamed(name):
        build = found if takes_scaffold(found) else hosted(found)

    @wraps(found, updated=())
    def factory(scaffold: Scaffold) -> Any:
        return build(scaffold)

    vars(factory)["own_code"] = own_code
    return needs_of(found)(factory)


def load_named(kind: str, group: str, name: str) -> tuple[Any, str]:
    """An entry point in `group`, `file.py@name` or `package.module@name`, and the hash of its code."""
    if "@" in name:
        oversee_clients()
        named = load_code(name)
        return named.value, named.hash
    installed = entry_points(group=group)
    if name not in installed.names:
        raise unknown(kind, name, installed.names)
    found, module = installed[name].load(), installed[name].module
    if not module.startswith("jumar_agents."):
        oversee_clients()
    return found, file_hash(Path(inspect.getfile(sys.modules[module])))


def agent_hash(agent: AgentFactory) -> str:
    return str(vars(agent)["own_code"])
