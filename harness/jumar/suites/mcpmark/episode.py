import json
import time
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from jumar.core.errors import JumarError
from jumar.core.hashing import digest
from jumar.core.suite import Environment
from jumar.core.transcript import Message
from jumar.suites.mcpmark.messages import as_messages
from jumar.suites.mcpmark.scratch import scratch_space
from jumar.suites.mcpmark.service import Service, serving
from jumar.suites.mcpmark.states import State
from jumar.suites.mcpmark.tasks import VERIFIER, Source
from jumar.suites.mcpmark.verifier import MESSAGES, VERDICT, verify

ANSWERED, TURN_LIMIT, TIME_LIMIT = "answered", "turn_limit", "time_limit"


@dataclass(frozen=True)
class Limits:
    turns: int = 100
    task_seconds: float = 3600
    call_seconds: float = 60
    verifier_seconds: float = 300


class Session(Environment):
    """One copy of a start state, and one server on it. `state` is the reason, where there is none to be had."""

    def __init__(
        self, instructions: str, prompt: str, source: Source, service: Service, state: State | str, limits: Limits
    ) -> None:
        super().__init__(instructions, service.tools)
        self._prompt, self._source, self._service, self._state, self._limits = prompt, source, service, state, limits
        self._held, self._serving = AsyncExitStack(), AsyncExitStack()
        self._turns = 0

    async def start(self) -> list[Message]:
        if isinstance(self._state, str):
            raise JumarError(self._state)
        self._scratch = await self._held.enter_async_context(scratch_space())
        staging = self._service.stage(self._scratch, self._source, self._state, self._prompt)
        self._stage = await self._held.enter_async_context(staging)
        self._held.push_async_callback(self._serving.aclose)
        self._server = await self._serving.enter_async_context(serving(self._scratch, self._stage.server))
        if digest(self._server.tools) != digest(self.tools):
            raise JumarError(
                f"the tools of {self._service.pin} have changed; delete {self._service.install()}/tried to accept them"
            )
        self._deadline = time.monotonic() + self._limits.task_seconds
        self.transcript.append(Message("user", self._stage.prompt))
        return list(self.transcript)

    async def step(self, action: Message) -> list[Message]:
        self.transcript.append(action)
        self._turns += 1
        results = []
        for call in action.calls:
            if time.monotonic() > self._deadline:
                self.ending = TIME_LIMIT
                results.append(Message("tool", "Error: the task's time is up.", call_id=call.id, error=True))
            else:
                results.append(await self._server.call(call, self._limits.call_seconds))
            self.transcript.append(results[-1])
        if not action.calls:
            self.ending = ANSWERED
        elif self._turns >= self._limits.turns:
            self.ending = TURN_LIMIT
        return results

    async def finish(self) -> Mapping[str, Any]:
        """The server stops first, so that no lock or open transaction of the agent's is in the verifier's way."""
        await self._serving.aclose()
        await self._service.settle(self._scratch)
        (self._scratch.home / MESSAGES).write_text(json.dumps(as_messages(self.transcript)), encoding="utf-8")
        script, stage = self._source.folder / VERIFIER, self._stage
        verdict = await verify(self._scratch, script, stage.verifier, self._limits.verifier_seconds, stage.secrets)
        assert isinstance(self._state, State)
        return {VERDICT: verdict, "state": {self._state.name: self._state.hash}}

    async def close(self) -> None:
        await self._held.aclose()
