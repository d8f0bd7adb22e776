"""Turn the settings into a memory, refusing whatever is wrong before anything is spent."""

from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from importlib.metadata import entry_points
from typing import Any

from jumar.core.errors import BadInput, unknown
from jumar.core.settings import Settings
from jumar.core.strict import explained
from jumar.memory.interface import Memory
from jumar.memory.source import read_source
from jumar.memory.store import ROOM
from jumar.models.cast import EMBEDDED
from jumar.run.agents import load_named

GROUP = "jumar.memories"
EMBEDDED_ROOM = 6_000  # Characters: about a quarter of its context.


@dataclass(frozen=True)
class Chosen:
    """`code` is the hash of its file, `room` the most characters to recall, and `frozen` a store to only read."""

    name: str
    make: Callable[[], Memory]
    code: str
    room: int
    frozen: bytes | None


def choose_memory(settings: Settings) -> Chosen | None:
    name, frozen = settings.memory, None
    if not settings.remembers:
        return None
    if settings.memory_from:
        writer, frozen = read_source(settings.memory_from)
        if not name and (not writer or "@" in writer):  # A bundle never decides what code runs.
            raise BadInput(f"say which memory reads {settings.memory_from}, such as --memory {writer or 'mirror'}")
        if name and writer and _short(name) != _short(writer):
            raise BadInput(f"{settings.memory_from} was written by the memory {writer}, which {name} cannot read")
        name = name or writer
    assert name
    factory, code = load_named("memory", GROUP, name)
    for table in settings.memories.keys() - (known := {*entry_points(group=GROUP).names, _short(name)}):
        if get_close_matches(table.casefold(), [_short(name).casefold()]):  # Others may be for memories in files.
            raise unknown("table in [memories]", table, known)
    make = partial(factory, **options_of(name, settings)) if callable(factory) else object
    with explained(f"memory {name}"):
        try:
            memory = make()
        except TypeError as error:
            raise BadInput(str(error)) from error
        if not isinstance(memory, Memory):
            raise BadInput("it must name a subclass of jumar.Memory")
        if not isinstance(memory.capacity, int) or memory.capacity < 1:
            raise BadInput("its capacity must be a whole number of entries, at least 1")
    room = settings.recall_characters or (EMBEDDED_ROOM if settings.model.startswith(EMBEDDED) else ROOM)
    return Chosen(name, partial(factory, **options_of(name, settings)), code, room, frozen)


def options_of(name: str, settings: Settings) -> dict[str, Any]:
    return settings.memories.get(_short(name), {})


def _short(name: str) -> str:
    return name.rpartition("@")[2]
