"""A temporary folder and the processes that work in it. Neither outlives Jumar, even if Jumar is killed."""

import os
import signal
import subprocess
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp
from typing import IO
from uuid import uuid4

import anyio

from jumar.core.errors import JumarError

INHERITED = ("PATH", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH")
LONGEST_OUTPUT = 2**24  # Bytes, from the end.

# It waits for the end of its input, which comes when Jumar closes it or dies. Each file in `tied` holds the signal
# that stops a process group, and the group.
_JANITOR = """
trap '' HUP INT TERM
read -r _
mv "$1/tied" "$1/stopping"
for file in "$1"/stopping/*; do read -r signal group <"$file" && kill -s "$signal" -- "-$group"; done
for file in "$1"/stopping/*; do
  read -r signal group <"$file" || continue
  tries=0
  while [ $((tries += 1)) -le 20 ] && kill -s 0 "$group"; do sleep 0.05; done
  kill -s KILL -- "-$group"
done
rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }
"""
_TIE = 'echo "$1 $$" >"$2" && shift 2 && exec "$@"'


@dataclass(frozen=True)
class Program:
    """`environment` is all that it gets beside `INHERITED` and a home in the scratch folder."""

    command: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Ran:
    code: int
    out: str
    err: str

    @property
    def last_words(self) -> str:
        return (self.err.strip() or self.out.strip()).rpartition("\n")[2][-300:]


@dataclass(frozen=True)
class Scratch:
    folder: Path

    @property
    def home(self) -> Path:
        return self.folder / "home"

    def environment(self, program: Program) -> dict[str, str]:
        inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
        own = {"HOME": str(self.home), "TMPDIR": str(self.home), "PYTHONUTF8": "1"}
        return {**inherited, **own, **program.environment}

    @contextmanager
    def tied(self, program: Program, stop: str = "TERM") -> Iterator[list[str]]:
        """The command to start, in a session of its own. What is left of that session is killed on exit."""
        file = self.folder / "tied" / uuid4().hex
        try:
            yield ["/bin/sh", "-c", _TIE, "sh", stop, str(file), *map(str, program.command)]
        finally:
            with suppress(OSError, IndexError):
                os.killpg(int(file.read_text().split()[1]), signal.SIGKILL)
            file.unlink(missing_ok=True)

    async def run(self, what: str, program: Program, seconds: float, folder: Path | None = None) -> Ran:
        # Files, not pipes, which a child left running would hold open.
        with TemporaryFile() as out, TemporaryFile() as err, self.tied(program) as command:
            process = await anyio.open_process(
                command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                cwd=folder or self.home,
                env=self.environment(program),
                start_new_session=True,
            )
            with anyio.move_on_after(seconds):
                async with process:
                    return Ran(await process.wait(), tail(out), tail(err))
        raise JumarError(f"{what} did not finish in {seconds:g} s")

    async def check(self, what: str, program: Program, seconds: float = 300, folder: Path | None = None) -> Ran:
        if (ran := await self.run(what, program, seconds, folder)).code:
            raise JumarError(f"{what} failed: {ran.last_words}")
        return ran


@asynccontextmanager
async def scratch_space() -> AsyncIterator[Scratch]:
    with anyio.CancelScope(shield=True):
        scratch = Scratch(Path(mkdtemp(prefix="jumar-")).resolve())
        janitor = await anyio.open_process(
            ["/bin/sh", "-c", _JANITOR, "sh", scratch.folder],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        )
    try:
        for folder in (scratch.home, scratch.folder / "tied"):
            folder.mkdir(0o700)
        yield scratch
    finally:
        with anyio.CancelScope(shield=True):
            await janitor.aclose()


def tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - LONGEST_OUTPUT))
    return file.read().decode(errors="replace")
