"""What differs between services: the server, the start state, and how a verifier reaches the state."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from jumar.core.errors import JumarError
from jumar.core.need import Need
from jumar.core.transcript import Call, Tool
from jumar.packs import staged
from jumar.suites.mcpmark.conduct import failed
from jumar.suites.mcpmark.scratch import Program, Scratch, scratch_space
from jumar.suites.mcpmark.states import State
from jumar.suites.mcpmark.tasks import Source

if TYPE_CHECKING:
    from jumar.mcpclient import Server

TOOLS = "tools.v1.json"


@dataclass(frozen=True)
class Stage:
    """One episode's copy of a start state. `secrets` must not reach its record."""

    prompt: str
    server: Program
    verifier: Program
    secrets: Sequence[str] = field(default=(), repr=False)


class Service(ABC):
    name: str
    pin: str  # The server's package and version.
    needs: Sequence[Need] = ()

    @abstractmethod
    def install(self) -> Path:
        """Install the server unless it is there, and return its folder in the cache."""

    @abstractmethod
    def rehearsal(self, scratch: Scratch) -> AbstractAsyncContextManager[tuple[Program, Sequence[Call]]]:
        """The server on no task's state, and calls that must work on it."""

    @abstractmethod
    async def state(self, source: Source) -> State:
        """Raises JumarError where it cannot be had."""

    @abstractmethod
    def stage(
        self, scratch: Scratch, source: Source, state: State, prompt: str
    ) -> AbstractAsyncContextManager[Stage]: ...

    async def settle(self, scratch: Scratch) -> None:  # noqa: B027
        """Get ready for the verifier, once the server has stopped."""

    def versions(self) -> dict[str, str]:
        return {f"{self.name} server": self.pin}

    def notice(self) -> str:
        """What episodes will create outside their scratch folders."""
        return ""

    @cached_property
    def tools(self) -> list[Tool]:
        """As the server listed them when it was tried."""
        return [Tool(**tool) for tool in json.loads((self.install() / "tried" / TOOLS).read_bytes())]

    async def get_ready(self) -> None:
        """Install the server and try it, unless that has been done."""
        for need in self.needs:
            if not need.optional:
                need.look()
        if (tried := self.install() / "tried").exists():
            return
        async with (
            scratch_space() as scratch,
            self.rehearsal(scratch) as (program, calls),
            serving(scratch, program) as server,
        ):
            for call in calls:
                if failed(result := await server.call(call, 60)):
                    raise JumarError(
                        f"{self.pin} in {self.install()} does not work: {call.name} gave {result.text[:300]!r}"
                    )
        with staged(tried) as staging:
            (staging / TOOLS).write_text(json.dumps(server.tools, default=vars), encoding="utf-8")


@asynccontextmanager
async def serving(scratch: Scratch, program: Program) -> AsyncIterator["Server"]:
    from jumar.mcpclient import connect  # The SDK takes half a second to import, and grading does without it.

    with scratch.tied(program) as command:
        async with connect(command, scratch.environment(program), scratch.home) as server:
            yield server
