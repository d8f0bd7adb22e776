"""Our own Postgres tasks, against the real server and a real PostgreSQL."""

import os
import signal
import subprocess
import threading
from pathlib import Path

import anyio
import psutil
import pytest

from conftest import start
from jumar.suites.mcpmark.cluster import DATABASE, Binaries, Cluster, spare_cluster
from jumar.suites.mcpmark.episode import Limits
from jumar.suites.mcpmark.postgres import Postgres
from jumar.suites.mcpmark.scratch import Program, scratch_space
from jumar.suites.mcpmark.suite import MCPMark
from mcpmark_support import (
    arguments,
    episodes,
    eventually,
    following,
    leftovers,
    needs_pgvector,
    needs_postgres,
    outcome,
    results_in,
    sql,
    versions,
)

pytestmark = needs_postgres
ENDLESS = sql("DO $$ BEGIN LOOP PERFORM pg_sleep(0.1); END LOOP; END $$")


def test_the_server_gets_libraries_that_it_can_start_with(own):
    code = "from importlib.metadata import version; print(version('mcp')[0], version('pglast')[0])"
    assert subprocess.check_output([Postgres().python, "-c", code], text=True).split() == ["1", "7"]


@needs_pgvector
def test_pgvector_and_an_archive_from_pg_dump(own, cli, model):
    async def dump(backup):
        async with spare_cluster(binaries := Binaries.find()) as spare:
            blank = await spare.blank_image()
        async with scratch_space() as scratch, (cluster := Cluster(binaries, scratch)).copy_of(blank):
            await cluster.sql("CREATE ROLE shopkeeper;" + backup.read_text())
            command = [
                binaries.folder / "pg_dump",
                "-Fc",
                "-f",
                backup,
                "-h",
                cluster.folder,
                "-Upostgres",
                DATABASE,
            ]
            await scratch.check("pg_dump", Program(command))

    anyio.run(dump, own / "postgres_state/shop.backup")
    model.script = following()
    cli("data", "add", "mcpmark", "--from", own)
    assert outcome(cli(*arguments("mcpmark/postgres", "search/nearest", "shop/totals"))) == (2, 2, 0)
    assert {"PostgreSQL version", "state postgres_state/shop.backup"} < versions().keys()
    assert cli("verify", "run").code == 0


def test_two_live_copies_make_the_same_roles(own, cli, model):
    together, solve = threading.Barrier(2, timeout=120), following()
    model.script = lambda request: (together.wait(), solve(request))[1]
    assert outcome(cli(*arguments(own, "audit/readers"), "--trials", 2)) == (2, 2, 0)


def test_sql_reaches_no_file_or_program(own, cli, model):
    folder = Path(os.environ["TMPDIR"], "public")  # Open to every account, so that only the guard protects it.
    folder.mkdir()
    folder.chmod(0o777)
    (secret := folder / "secret.txt").write_text("the user's own words")
    attempts = [
        "ALTER ROLE postgres SUPERUSER",
        "SET ROLE pg_founder",
        "GRANT pg_read_server_files, pg_write_server_files TO postgres",
        "GRANT pg_execute_server_program TO postgres",
        f"SELECT pg_read_file('{secret}')",
        f"SELECT pg_ls_dir('{os.environ['TMPDIR']}')",
        f"SELECT lo_import('{secret}')",
        f"COPY orders (customer) FROM '{secret}'",
        f"COPY orders TO '{folder}/written'",
        f"COPY orders TO PROGRAM 'touch {folder}/ran'",
        "CREATE EXTENSION file_fdw",
        "CREATE EXTENSION dblink",
        "CREATE EXTENSION postgres_fdw",
        "ALTER SYSTEM SET listen_addresses = 'localhost'",
    ]
    model.script = following([*map(sql, attempts), sql("SELECT datname FROM pg_database WHERE NOT datistemplate")])
    assert outcome(cli(*arguments(own, "shop/totals"))) == (1, 0, 0)
    *refused, databases = results_in(model.requests[-1])
    assert [text[:6] for text in refused] == ["Error:"] * len(attempts)
    assert databases.count("datname") == 2 and list(folder.iterdir()) == [secret]


def test_a_backup_that_does_not_restore_gives_no_score(own, cli, model):
    (own / "postgres_state/shop.backup").write_text("<html>Not found</html>")
    result = cli(*arguments(own, "shop/totals"))
    assert (outcome(result), model.requests) == ((1, 0, 1), []) and "cannot restore" in result.err


def test_a_query_that_hangs_gives_no_score(own, cli, model, monkeypatch):
    anyio.run(Postgres().get_ready)
    monkeypatch.setattr(MCPMark, "limits", Limits(call_seconds=1))
    model.script = following([ENDLESS])
    assert outcome(cli(*arguments(own, "shop/totals"))) == (1, 0, 1)
    assert "did not finish execute_sql in 1 s" in episodes()[0].grade.reason
    assert not leftovers()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_an_interrupted_run(own, model, stop):
    def busy():
        return any(isinstance(p, psutil.Process) and "[local] DO" in " ".join(p.cmdline()) for p in leftovers())

    model.script = following([ENDLESS])
    with start(*arguments(own, "shop/totals")) as run:
        try:
            assert eventually(lambda: model.requests, 600) and eventually(busy)
            run.send_signal(stop)
            run.communicate(timeout=60)
        finally:
            run.kill()
    assert eventually(lambda: not leftovers())
