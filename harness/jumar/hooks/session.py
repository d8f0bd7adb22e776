"""One episode's sandboxed process. All that it sends back is checked, since its code may send anything."""

import json
import signal
import socket
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

from pydantic import NonNegativeFloat
from pydantic_core import from_json

from jumar.core.errors import JumarError
from jumar.core.settings import CodeSettings
from jumar.core.strict import Strict
from jumar.core.transcript import Call
from jumar.hooks import sandbox
from jumar.hooks.outline import FILE, TOOL, outline

LONGEST_REPLY = 2**20  # Bytes.
LONGEST_WORDS = 20_000  # Characters of added instructions, or of a veto.
START_SECONDS = 60


class HookFailed(Exception):
    """The scaffold's code is at fault."""


class Breach(HookFailed):
    """It tried something that the sandbox forbids."""


class _Reply(Strict):
    value: Any = None
    seconds: NonNegativeFloat = 0
    error: str = ""
    fatal: bool = False
    breach: str = ""


@dataclass(frozen=True)
class Context:
    """All that a hook is told of its episode: the user's words so far, and the schema of each tool on offer."""

    request: str
    tools: Mapping[str, Mapping[str, Any]]


class Session:
    """Create it on a thread that outlives it. Its methods block, and any thread may call them, `load` first."""

    def __init__(self, code: str, limits: CodeSettings) -> None:
        self._code, self._limits, self._lock, self.outline = code, limits, Lock(), outline(code)
        self.seconds = 0.0  # Of CPU, by the process's own account.
        self.called: set[str] = set()
        program = Path(__file__).with_name("guest.py").read_text(encoding="utf-8")
        self._line, theirs = socket.socketpair()
        with theirs:
            streams = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.DEVNULL}
            self._process = sandbox.start(program, limits.cpu_seconds, limits.memory_mb, **streams)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._line.close()

    def load(self) -> None:
        try:
            self._read(time.monotonic() + START_SECONDS)
        except (OSError, EOFError) as error:  # None of the scaffold's code has been sent yet.
            raise JumarError("the sandbox did not start; run jumar doctor") from error
        self._ask("", code=self._code)

    def instructions(self, context: Context) -> str:
        return _text("instructions", self._hook("instructions", context), LONGEST_WORDS) or ""

    def before_call(self, call: Call, context: Context) -> Call | str:
        """The call to make, or the reason for a veto."""
        match self._hook("before_call", context, call=_plain(call)):
            case None:
                return call
            case {"name": str(name), "arguments": dict(arguments)}:
                return Call(name, arguments, call.id)
            case str(reason) if reason.strip():
                return reason[:LONGEST_WORDS]
        raise HookFailed(f"{FILE}: before_call must return None, a call with a name and arguments, or a reason")

    def after_call(self, call: Call, result: str, context: Context) -> str:
        shown = _text("after_call", self._hook("after_call", context, call=_plain(call), result=result), LONGEST_REPLY)
        return result if shown is None else shown

    def tool(self, call: Call) -> tuple[str, bool]:
        """The result, and whether it is an error. A tool may raise, since a model may call it wrongly."""
        reply = self._exchange(TOOL + call.name, call.arguments)
        if reply.error:
            return f"Error: {reply.error}", True
        return _text(TOOL + call.name, reply.value, LONGEST_REPLY) or "", False

    def _hook(self, name: str, context: Context, **arguments: Any) -> Any:
        return self._ask(name, **arguments, context=vars(context)) if name in self.outline.hooks else None

    def _ask(self, function: str, **arguments: Any) -> Any:
        if (reply := self._exchange(function, arguments)).error:
            raise HookFailed(f"{_named(function)} raised {reply.error[:300]}")
        return reply.value

    def _exchange(self, function: str, arguments: Mapping[str, Any]) -> _Reply:
        request = json.dumps({"function": function, "arguments": arguments}, default=str).encode() + b"\n"
        who, limits = _named(function), self._limits
        with self._lock:
            self.called.add(function)
            try:
                deadline = time.monotonic() + limits.wait_seconds
                self._line.settimeout(limits.wait_seconds)
                self._line.sendall(request)
                reply = _Reply.model_validate(from_json(self._read(deadline), allow_inf_nan=False))
            except TimeoutError as error:
                raise HookFailed(f"{who} gave no answer in {limits.wait_seconds:g} s") from error
            except (OSError, EOFError) as error:
                raise self._death(who) from error
            except ValueError as error:
                raise HookFailed(f"{who} must answer with plain JSON data, of 1 MB at most") from error
            self.seconds += reply.seconds
        if reply.breach:
            raise Breach(f"{who} tried to {reply.breach[:300]}")
        if reply.fatal:
            raise HookFailed(f"{who} passed the limit of {limits.memory_mb} MB of memory")
        return reply

    def _read(self, deadline: float) -> bytes:
        received = b""
        while not received.endswith(b"\n"):
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            self._line.settimeout(left)
            if not (more := self._line.recv(2**16)):
                raise EOFError
            if len(received := received + more) > LONGEST_REPLY:
                raise ValueError
        return received

    def _death(self, who: str) -> HookFailed:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(self._limits.wait_seconds)
        killer = (self._process.returncode or 0) - 128  # Bubblewrap reports a signal as a shell does.
        if killer == signal.SIGSYS:
            return Breach(f"{who} tried to make a system call that the sandbox forbids")
        if killer in (signal.SIGKILL, signal.SIGXCPU):
            return HookFailed(f"{who} was stopped at the limit of {self._limits.cpu_seconds} s of CPU")
        return HookFailed(f"{who} ended its process")


def _named(function: str) -> str:
    return f"{FILE}: {function or 'loading it'}"


def _plain(call: Call) -> dict[str, Any]:
    return {"name": call.name, "arguments": dict(call.arguments)}


def _text(function: str, value: object, longest: int) -> str | None:
    if value is None or (isinstance(value, str) and len(value) <= longest):
        return value
    raise HookFailed(f"{FILE}: {function} must return None, or text of {longest:,} characters at most")
