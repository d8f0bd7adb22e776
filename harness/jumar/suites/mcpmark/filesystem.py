import shutil
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from anyio import to_thread

from jumar.core.errors import JumarError
from jumar.core.transcript import Call
from jumar.suites.mcpmark.installs import NODE, node, node_package
from jumar.suites.mcpmark.scratch import Program, Scratch
from jumar.suites.mcpmark.service import Service, Stage
from jumar.suites.mcpmark.states import State, fetch, tree_hash
from jumar.suites.mcpmark.tasks import FOLDERS, VERIFIER, Source


class Filesystem(Service):
    name = "filesystem"
    pin = "@modelcontextprotocol/server-filesystem@2025.12.18"
    needs = (NODE,)

    def install(self) -> Path:
        return node_package(self.pin)

    @asynccontextmanager
    async def rehearsal(self, scratch: Scratch) -> AsyncIterator[tuple[Program, Sequence[Call]]]:
        folder, file = {"path": str(scratch.home)}, {"path": str(scratch.home / "note.txt")}
        calls = [Call("write_file", file | {"content": "text"}), Call("read_text_file", file)]
        yield self._server(scratch.home), [*calls, Call("list_directory", folder), Call("directory_tree", folder)]

    async def state(self, source: Source) -> State:
        if not (folder := fetch(source.root / FOLDERS / source.category, source.address)).is_dir():
            raise JumarError(f"the start state {folder} is not a folder")
        return State(f"{FOLDERS}/{source.category}", tree_hash(folder), folder)

    @asynccontextmanager
    async def stage(self, scratch: Scratch, source: Source, state: State, prompt: str) -> AsyncIterator[Stage]:
        assert state.path
        files = await to_thread.run_sync(shutil.copytree, state.path, scratch.folder / "files")
        verifier = Program([sys.executable, "-B", source.folder / VERIFIER], {"FILESYSTEM_TEST_DIR": str(files)})
        yield Stage(prompt, self._server(files), verifier)

    def _server(self, folder: Path) -> Program:
        return Program([node(), self.install() / "dist/index.js", folder])
