"""An agent's options and wording: its defaults in agents.toml here, changed by the scaffold's file of that name."""

import re
import tomllib
from functools import lru_cache
from importlib.resources import files
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

import jumar

FILE = "agents.toml"
Shape = TypeVar("Shape", bound=BaseModel)


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def packaged(name: str) -> str:
    return files("jumar_agents").joinpath(name).read_text(encoding="utf-8")


def options(scaffold: jumar.Scaffold, agent: str, shape: type[Shape]) -> Shape:
    found = _options(scaffold.agents, agent, shape)
    assert isinstance(found, shape)
    return found


@lru_cache(maxsize=32)
def _options(text: str, agent: str, shape: type[BaseModel]) -> BaseModel:
    defaults = tomllib.loads(packaged(FILE))
    try:
        given = tomllib.loads(text + "\n")
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise jumar.BadInput(f"{FILE}: {error}") from error
    for name, table in given.items():
        if name not in defaults or not isinstance(table, dict):
            raise jumar.BadInput(
                f"{FILE}: line {_line(text, [name])}: expected a table for one of {', '.join(defaults)}"
            )
    try:
        return shape.model_validate(_merged(defaults[agent], given.get(agent, {})))
    except ValidationError as error:
        first = error.errors()[0]
        path = [agent, *map(str, first["loc"])]
        raise jumar.BadInput(f"{FILE}: line {_line(text, path)}: {'.'.join(path)}: {first['msg']}") from error


def _merged(defaults: Any, given: Any) -> Any:
    if isinstance(defaults, dict) and isinstance(given, dict):
        return defaults | {key: _merged(defaults.get(key), value) for key, value in given.items()}
    return given


def _line(text: str, path: list[str]) -> int:
    """Where the last key of `path` stands, after the keys before it."""
    at = 0
    for key in path:
        found = re.compile(rf"^[^#=\n]*?(?<![\w-]){re.escape(key)}(?![\w-])", re.MULTILINE).search(text, at)
        at = found.start() if found else at
    return text.count("\n", 0, at) + 1


def fill(wording: str, **values: object) -> str:
    """Only the names given are replaced, and once, so wording and values may hold any braces."""
    return re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), wording)
