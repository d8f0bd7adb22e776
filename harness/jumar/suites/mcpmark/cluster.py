"""A private PostgreSQL cluster, copied from an image. It listens only on a socket in a folder of its own.

The role `postgres` is a superuser while a state is set up. `seal` ends that for good before a model writes any SQL.
"""

import os
import re
import shutil
import signal
import stat
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from urllib.parse import quote

import anyio

from jumar.core.errors import BadInput, JumarError
from jumar.packs import staged
from jumar.suites.mcpmark.installs import cached
from jumar.suites.mcpmark.scratch import Program, Scratch, scratch_space, tail

HOW = "install PostgreSQL 17 and pgvector (`conda install -c conda-forge postgresql=17 pgvector`), on the PATH"
OLDEST = 15
USER, DATABASE, NOBODY = "postgres", "mcpmark", 65534
INITDB = ("--username=founder", "--auth=trust", "--no-sync", "--wal-segsize=1", "--encoding=UTF8", "--locale=C")
COLLATION = ("--locale-provider=icu", "--icu-locale=en-US")  # Sorts much as the benchmark's en_US.utf8 does.
SETTINGS = {
    "listen_addresses": "",
    "port": "5432",
    "timezone": "UTC",
    "fsync": "off",
    "full_page_writes": "off",
    "dynamic_shared_memory_type": "mmap",
}
# The founder cannot stop being a superuser, so it cannot log in, and its name marks it as the system's. The three
# roles that reach files go, since up to version 15 whoever may create roles may also join them.
FOUND = f"""
CREATE ROLE {USER} SUPERUSER LOGIN CREATEDB CREATEROLE BYPASSRLS;
UPDATE pg_authid SET rolname = 'pg_founder', rolcanlogin = false WHERE rolname = 'founder';
DELETE FROM pg_authid WHERE rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program');
"""
# As a member of every role it can still do what a superuser does inside a database, SET ROLE included.
JOIN_ROLES = f"""
DO $$ DECLARE name name; BEGIN
  FOR name IN SELECT rolname FROM pg_catalog.pg_roles WHERE rolname !~ '^pg_' AND rolname <> '{USER}' LOOP
    BEGIN EXECUTE format('GRANT %I TO {USER} {{}}', name); EXCEPTION WHEN OTHERS THEN NULL; END;
  END LOOP;
END $$;
"""
SEAL = f"""
GRANT pg_monitor, pg_read_all_data, pg_signal_backend, pg_checkpoint TO {USER};
GRANT SET ON PARAMETER session_replication_role TO {USER};
UPDATE pg_authid SET rolsuper = false, rolreplication = false WHERE rolname <> 'pg_founder';
"""
# A dump names owners and settings that a new cluster lacks, and the benchmark restores it all the same.
_HARMLESS = re.compile(
    r'role ".*" does not exist|unrecognized configuration parameter|(role|schema) ".*" already exists'
)


@dataclass(frozen=True)
class Binaries:
    folder: Path
    version: str

    @classmethod
    def find(cls) -> "Binaries":
        debian = sorted(Path("/usr/lib/postgresql").glob("[1-9][0-9]/bin/initdb"))
        if not (initdb := shutil.which("initdb") or (debian and debian[-1])):
            raise BadInput(f"initdb is not on the PATH; {HOW}")
        said = subprocess.run([initdb, "--version"], capture_output=True, text=True).stdout
        version = re.search(r"\d+(\.\d+)?", said)
        if not version or float(version[0]) < OLDEST:
            raise BadInput(f"{initdb} is not PostgreSQL {OLDEST} or later; {HOW}")
        return cls(Path(initdb).resolve().parent, version[0])

    @property
    def major(self) -> int:
        return int(float(self.version))

    def pgvector(self) -> Path:
        share = subprocess.run([self.folder / "pg_config", "--sharedir"], capture_output=True, text=True).stdout
        if not (control := Path(share.strip(), "extension/vector.control")).exists():
            raise BadInput(f"PostgreSQL {self.version} in {self.folder} has no pgvector, which one task needs; {HOW}")
        return control

    def __str__(self) -> str:
        return f"{self.version} in {self.folder}"


@dataclass(frozen=True)
class Cluster:
    binaries: Binaries
    scratch: Scratch

    @property
    def folder(self) -> Path:
        return self.scratch.folder / "db"

    @property
    def address(self) -> str:
        return f"postgresql://{USER}@{quote(str(self.folder), safe='')}:5432/{DATABASE}"

    @property
    def environment(self) -> dict[str, str]:
        """The folder's permissions guard the socket, so any password does."""
        values = {"HOST": str(self.folder), "PORT": "5432", "DATABASE": DATABASE, "USERNAME": USER, "PASSWORD": "none"}
        return {f"POSTGRES_{name}": value for name, value in values.items()} | {
            "DATABASE_URL": self.address,
            "PATH": os.pathsep.join([str(self.binaries.folder), *os.get_exec_path()]),
        }

    async def blank_image(self) -> Path:
        """A stopped cluster with an empty database, kept in the cache."""
        if not (image := cached("cluster", str(self.binaries), INITDB, COLLATION, FOUND)).exists():
            self.folder.mkdir(0o700)
            owner = await self._hand_over()
            await self.scratch.check(
                "initdb",
                Program([*owner, self.binaries.folder / "initdb", *INITDB, *COLLATION, self.folder]),
                folder=self.folder,
            )
            async with self._running(signal.SIGINT):
                await self.sql(FOUND, user="founder", database="postgres")
                await self.sql(f"CREATE DATABASE {DATABASE}", database="postgres")
            await self._keep(image)
        return image

    async def restore(self, blank: Path, backup: Path, image: Path) -> None:
        """Make `image` from an archive of `pg_dump`, or from a script of SQL."""
        with backup.open("rb") as file:
            if not (head := file.read(262)):
                raise JumarError(f"{backup} is empty")
        archive = head.startswith(b"PGDMP") or head.endswith(b"ustar")
        async with self.copy_of(blank, signal.SIGINT):
            client = self._client("pg_restore", backup) if archive else self._client("psql", "-Xq", "--file", backup)
            ran = await self.scratch.run(f"restoring {backup}", client, 3600)
            errors = re.findall(r"ERROR: +(.*)", ran.err)
            broke_off = ran.code and "errors ignored on restore" not in ran.last_words
            if (harmful := [error for error in errors if not _HARMLESS.match(error)]) or broke_off:
                raise JumarError(f"cannot restore {backup}: {harmful[0] if harmful else ran.last_words}")
            await self.sql("ANALYZE")
        await self._keep(image)

    @asynccontextmanager
    async def copy_of(self, image: Path, stop: signal.Signals = signal.SIGQUIT) -> AsyncIterator[None]:
        await self.scratch.check("copying a cluster", Program(["cp", "-R", image / "db", self.folder]))
        self.folder.chmod(0o700)
        async with self._running(stop):
            yield

    async def seal(self) -> None:
        await self.sql(JOIN_ROLES.format("WITH ADMIN OPTION") + SEAL)

    async def join_new_roles(self) -> None:
        """Verifiers SET ROLE to roles that the agent made. Up to version 15, making one does not allow that."""
        await self.sql(JOIN_ROLES.format(""))

    async def sql(self, text: str, user: str = USER, database: str = DATABASE) -> None:
        await self.scratch.check(
            "PostgreSQL", self._client("psql", "-Xq", "-c", text, user=user, database=database), 3600
        )

    def _client(self, name: str, *arguments: str | Path, user: str = USER, database: str = DATABASE) -> Program:
        # The option undoes a default that the agent may have set for the database.
        place = {"PGHOST": str(self.folder), "PGUSER": user, "PGOPTIONS": "-c default_transaction_read_only=off"}
        return Program([self.binaries.folder / name, "--dbname", database, *arguments], place)

    async def _keep(self, image: Path) -> None:
        with staged(image) as staging:
            await self.scratch.check("copying a cluster", Program(["cp", "-R", self.folder, staging / "db"]))

    async def _hand_over(self) -> list[str]:
        """PostgreSQL refuses to run as root. This gives the words that run a command as the cluster's owner."""
        if os.geteuid():
            return []
        way = [self.binaries.folder, *self.binaries.folder.parents, *self.scratch.folder.parents]
        if not all(folder.stat().st_mode & stat.S_IXOTH for folder in way):  # Only root can get there.
            return ["unshare", f"--map-user={NOBODY}", f"--map-group={NOBODY}"]
        self.scratch.folder.chmod(0o711)
        await self.scratch.check("chown", Program(["chown", "-R", f"{NOBODY}:{NOBODY}", self.folder]))
        return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--no-new-privs"]

    @asynccontextmanager
    async def _running(self, stop: signal.Signals) -> AsyncIterator[None]:
        """SIGINT stops it cleanly. SIGQUIT stops it at once, and unlike SIGKILL takes busy backends with it."""
        settings = SETTINGS | ({"createrole_self_grant": "set,inherit"} if self.binaries.major > 15 else {})
        options = [f"--{name}={value}" for name, value in settings.items()]
        program = Program(
            [
                *await self._hand_over(),
                self.binaries.folder / "postgres",
                "-D",
                self.folder,
                "-k",
                f'"{self.folder}"',
                *options,
            ]
        )
        with TemporaryFile() as log, self.scratch.tied(program, "QUIT") as command:
            environment = self.scratch.environment(program) | {"LC_ALL": "C"}
            with anyio.CancelScope(shield=True):
                process = await anyio.open_process(
                    command, stdout=log, stderr=log, cwd=self.folder, env=environment, start_new_session=True
                )
            try:
                deadline = anyio.current_time() + 120
                while not self._ready():
                    if process.returncode is not None or anyio.current_time() > deadline:
                        raise JumarError(f"PostgreSQL did not start: {tail(log)[-400:]}")
                    await anyio.sleep(0.02)
                yield
            finally:
                with anyio.move_on_after(120, shield=True), suppress(ProcessLookupError):
                    process.send_signal(stop)
                    await process.aclose()

    def _ready(self) -> bool:
        with suppress(FileNotFoundError):
            return (self.folder / "postmaster.pid").read_bytes().rstrip().endswith(b"\nready")
        return False


@asynccontextmanager
async def spare_cluster(binaries: Binaries) -> AsyncIterator[Cluster]:
    async with scratch_space() as scratch:
        yield Cluster(binaries, scratch)
