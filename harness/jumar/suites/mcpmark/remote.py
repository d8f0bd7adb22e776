"""A service whose state lives outside this machine's files. The checkout's own code sets it up and cleans it up."""

import json
import os
import re
from abc import abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream
from dotenv import dotenv_values

from jumar.core.errors import BadInput, JumarError
from jumar.core.transcript import Call
from jumar.suites.mcpmark.checkout import PACK
from jumar.suites.mcpmark.installs import python_with
from jumar.suites.mcpmark.scratch import Program, Scratch, tail
from jumar.suites.mcpmark.service import Service, Stage
from jumar.suites.mcpmark.states import State
from jumar.suites.mcpmark.tasks import DESCRIPTION, VERIFIER, Source, code_hash
from jumar.suites.mcpmark.verifier import MESSAGES, without

# What the way out of this machine depends on, and where Docker and browsers keep their own files.
MACHINE = re.compile(
    r"(?i:(https?|no|all)_proxy)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|GIT_SSL_CAINFO"
    r"|HOME|DISPLAY|XDG_(CACHE_HOME|RUNTIME_DIR)|DOCKER_(HOST|CONTEXT|CONFIG)|PLAYWRIGHT_(BROWSERS|MCP_EXECUTABLE)_PATH"
)
SET_UP_SECONDS, CLEAN_UP_SECONDS = 1800, 300


class Remote(Service):
    libraries: tuple[str, ...] = ()
    required: tuple[str, ...] = ()  # Settings, by the names that MCPMark gives them.
    optional: tuple[str, ...] = ()
    for_verifier: tuple[str, ...] = ()
    linked: tuple[str, ...] = ()  # What the checkout's code expects in its current folder.
    trial: tuple[Call, ...] = ()  # Calls that work with no credentials.
    at_once = 1  # Most set-ups use fixed names, or clear away what they find.

    @abstractmethod
    def server(self, config: Mapping[str, Any]) -> Program:
        """`config` is what the checkout's set-up gave for the agent. It is empty in a rehearsal."""

    def settings(self) -> dict[str, str]:
        """From the environment, or the checkout's `.mcp_env`. That also holds model keys, so no child reads it."""
        known = {**dotenv_values(PACK.folder() / ".mcp_env", encoding="utf-8-sig"), **os.environ}
        if absent := [name for name in self.required if not known.get(name)]:
            raise BadInput(
                f"mcpmark/{self.name} needs {', '.join(absent)}, in the environment or the checkout's .mcp_env"
            )
        return {name: value for name in self.required + self.optional if (value := known.get(name))}

    @cached_property
    def python(self) -> Path:
        return python_with("python-dotenv", "pyyaml", "requests", *self.libraries)

    @cached_property
    def _turns(self) -> anyio.Semaphore:
        return anyio.Semaphore(self.at_once)

    @asynccontextmanager
    async def rehearsal(self, scratch: Scratch) -> AsyncIterator[tuple[Program, Sequence[Call]]]:
        yield _outgoing(self.server({})), self.trial

    async def state(self, source: Source) -> State:
        """The service holds the state itself, so the hash is of the code that makes it."""
        self.python  # noqa: B018  Installs it now, not inside an episode.
        files = [*source.root.glob(f"src/mcp_services/{self.name}/*.py"), *source.root.glob("tasks/utils/*.py")]
        return State(f"src/mcp_services/{self.name}", code_hash(source.root, files))

    @asynccontextmanager
    async def stage(self, scratch: Scratch, source: Source, state: State, prompt: str) -> AsyncIterator[Stage]:
        settings, imports = self.settings(), {"PYTHONPATH": str(source.root)}
        secrets = [
            part.strip() for name in settings if re.search("KEY|TOKEN", name) for part in settings[name].split(",")
        ]
        for name in self.linked:
            (scratch.home / name).symlink_to(source.root / name)
        request = {"service": self.name, "level": source.level, "prompt": prompt}
        request |= {"description": str(source.folder / DESCRIPTION), "messages": str(scratch.home / MESSAGES)}
        driver = _outgoing(Program([self.python, "-BP", Path(__file__).with_name("driver.py")], settings | imports))
        async with self._turns, _driven(scratch, driver, request, secrets) as answer:
            own = {name: value for name, value in settings.items() if name in self.for_verifier}
            command: list[str | Path] = [self.python, "-B", source.folder / VERIFIER, *answer["arguments"]]
            verifier = Program(command, own | imports | answer["environment"])
            yield Stage(answer["prompt"], _outgoing(self.server(answer["config"])), _outgoing(verifier), secrets)


def _outgoing(program: Program) -> Program:
    machine = {name: value for name, value in os.environ.items() if MACHINE.fullmatch(name)}
    return Program(program.command, {**machine, **program.environment})


@asynccontextmanager
async def _driven(scratch: Scratch, driver: Program, request: object, secrets: Sequence[str]) -> AsyncIterator[Any]:
    """The driver is not tied to the scratch folder: it has to outlive Jumar for long enough to clean up."""
    with TemporaryFile() as log:
        process = await anyio.open_process(
            driver.command, stderr=log, cwd=scratch.home, env=scratch.environment(driver), start_new_session=True
        )
        assert process.stdin and process.stdout
        try:
            answer = b""
            with anyio.move_on_after(SET_UP_SECONDS), suppress(anyio.IncompleteRead, anyio.BrokenResourceError):
                await process.stdin.send(json.dumps(request).encode() + b"\n")
                answer = await BufferedByteReceiveStream(process.stdout).receive_until(b"\n", 2**24)
            if not answer:
                lines = without(secrets, tail(log)).strip().splitlines()
                causes = (
                    [line for line in lines if re.search("fail|error", line, re.IGNORECASE)] or lines or ["no answer"]
                )
                raise JumarError(f"MCPMark's set-up failed: {causes[-1][:400]}")
            yield json.loads(answer)
        finally:
            with anyio.move_on_after(CLEAN_UP_SECONDS, shield=True):
                await process.aclose()
