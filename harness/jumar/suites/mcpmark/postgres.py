from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path

from platformdirs import user_cache_path

from jumar.core.hashing import digest
from jumar.core.need import Need
from jumar.core.transcript import Call
from jumar.packs import Wheel, file_hash
from jumar.suites.mcpmark.checkout import backup_address
from jumar.suites.mcpmark.cluster import DATABASE, Binaries, Cluster, spare_cluster
from jumar.suites.mcpmark.installs import python_with
from jumar.suites.mcpmark.scratch import Program, Scratch
from jumar.suites.mcpmark.service import Service, Stage
from jumar.suites.mcpmark.states import State, fetch
from jumar.suites.mcpmark.tasks import BACKUPS, SET_UP, VERIFIER, Source, code_hash

SERVER = Wheel("postgres-mcp", "0.3.0", "455dd71ed8deab77a67af2468e6f059dd0f114e05c0031ab47306a7048dc30bf")
# Its own metadata lets in mcp 2, on which it dies, and pins a pglast that not every index has.
SERVER_LIBRARIES = ("mcp>=1.10,<2", "pglast>=7.2,<8", "psycopg[binary,pool]>=3.2.6,<4", "attrs", "humanize")
VERIFIER_LIBRARIES = ("psycopg2-binary>=2.9.10,<3", "numpy")
# Only `typing.override` keeps it from Python 3.11. It imports two slow libraries for one option that calls OpenAI,
# which cannot work without the key that it never gets.
LAUNCHER = """
import sys, types, typing, typing_extensions
typing.override = typing_extensions.override
sys.modules["instructor"] = sys.modules["openai"] = types.SimpleNamespace(OpenAI=None)
from postgres_mcp import main
main()
"""


class Postgres(Service):
    name = "postgres"
    pin = f"{SERVER.name}=={SERVER.version}"
    needs = (Need("PostgreSQL", Binaries.find), Need("pgvector", lambda: Binaries.find().pgvector(), optional=True))

    @cached_property
    def binaries(self) -> Binaries:
        return Binaries.find()

    @property
    def python(self) -> Path:
        return python_with(*SERVER_LIBRARIES, *VERIFIER_LIBRARIES)

    def install(self) -> Path:
        return self.python.parents[1] / self.pin

    def versions(self) -> dict[str, str]:
        return super().versions() | {"PostgreSQL version": str(self.binaries.major)}

    @asynccontextmanager
    async def rehearsal(self, scratch: Scratch) -> AsyncIterator[tuple[Program, Sequence[Call]]]:
        async with (cluster := Cluster(self.binaries, scratch)).copy_of(await self._blank()):
            await cluster.seal()
            yield self._server(cluster), [Call("list_schemas", {}), Call("execute_sql", {"sql": "SELECT 1"})]

    async def state(self, source: Source) -> State:
        """The category's backup, the task's script, or the script run on the backup."""
        place, scripted = source.root / BACKUPS / f"{source.category}.backup", (source.folder / SET_UP).exists()
        image, hashes = await self._blank(), []
        if place.exists() or not scripted:
            backup = fetch(place, source.address or backup_address(source.root, source.category))
            hashes.append(file_hash(backup))
            blank, image = image, user_cache_path("jumar") / "states" / f"{image.name}-{hashes[0][:16]}"
            if not image.exists():
                async with spare_cluster(self.binaries) as cluster:
                    await cluster.restore(blank, backup, image)
        if not scripted:
            return State(f"{BACKUPS}/{place.name}", hashes[0], image)
        hashes.append(code_hash(source.folder.parent, [source.folder / SET_UP, *source.folder.parent.glob("*.py")]))
        return State(f"{source.level}/{source.id}/{SET_UP}", digest(hashes), image)

    @asynccontextmanager
    async def stage(self, scratch: Scratch, source: Source, state: State, prompt: str) -> AsyncIterator[Stage]:
        assert state.path
        async with (cluster := Cluster(self.binaries, scratch)).copy_of(state.path):
            if (script := source.folder / SET_UP).exists():
                await scratch.check(
                    SET_UP, Program([self.python, "-B", script], cluster.environment), folder=source.folder
                )
            await cluster.seal()
            verifier = (self.python, "-B", source.folder / VERIFIER, DATABASE)
            yield Stage(prompt, self._server(cluster), Program(verifier, cluster.environment))

    async def settle(self, scratch: Scratch) -> None:
        await Cluster(self.binaries, scratch).join_new_roles()

    async def _blank(self) -> Path:
        async with spare_cluster(self.binaries) as cluster:
            return await cluster.blank_image()

    def _server(self, cluster: Cluster) -> Program:
        environment = {"DATABASE_URI": cluster.address, "PYTHONPATH": str(SERVER.folder())}
        return Program([self.python, "-c", LAUNCHER, "--access-mode=unrestricted"], environment)
