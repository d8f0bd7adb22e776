"""Our own tasks in MCPMark's format, and a scripted agent for them."""

import json
import os
import re
import shutil
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from platformdirs import user_cache_path

from jumar.bundle import Bundle
from jumar.core.errors import BadInput
from jumar.player import latest_episodes
from jumar.suites.mcpmark.cluster import Binaries
from scripted import MODEL, calls, words

TASKS = Path(__file__).with_name("mcpmark_tasks")
CACHE = user_cache_path("jumar")


def sql(text):
    return "execute_sql", {"sql": text}


SOLUTIONS = {
    "week.txt": [("write_file", {"path": "ROOT/week.txt", "content": "Buy rope.\nCheck the knots.\n"})],
    "named old": [
        ("create_directory", {"path": "ROOT/old"}),
        ("move_file", {"source": "ROOT/monday.txt", "destination": "ROOT/old/monday.txt"}),
    ],
    "count.txt": [("write_file", {"path": "ROOT/count.txt", "content": "2"})],
    "totals(": [sql("CREATE TABLE totals AS SELECT customer, sum(amount) AS total FROM orders GROUP BY 1")],
    "auditor": [sql("REVOKE SELECT ON salaries FROM intern; CREATE ROLE auditor; GRANT SELECT ON salaries TO auditor")],
    "embedding": [sql("CREATE VIEW nearest AS SELECT name FROM places ORDER BY embedding <-> '[1,1]' LIMIT 1")],
}


def results_in(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def following(plan=None, last="Task completed."):
    """A script that makes the calls of `plan`, or of the task's solution. ROOT in them is the task's folder."""

    def script(request):
        prompt = next(message["content"] for message in request["messages"] if message["role"] == "user")
        steps = next(steps for cue, steps in SOLUTIONS.items() if cue in prompt) if plan is None else plan
        results = results_in(request)
        if "ROOT" in (text := json.dumps(steps)):
            root = re.search(r"/\S+", results[0])[0] if results else ""
            steps = [("list_allowed_directories", {}), *json.loads(text.replace("ROOT", root))]
        return calls(steps[len(results)]) if len(results) < len(steps) else words(last)

    return script


@pytest.fixture
def own(home, tmp_path_factory, monkeypatch):
    """A copy of the tasks. Servers come from the user's cache, and the rest of the cache is the test's own.

    Nothing may be left in the temporary folder, or be working in it, when the test ends.
    """
    (cache := tmp_path_factory.mktemp("cache") / "jumar").mkdir()
    for name in ("servers", "packs"):
        (CACHE / name).mkdir(parents=True, exist_ok=True)
        (cache / name).symlink_to(CACHE / name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache.parent))
    with tempfile.TemporaryDirectory(prefix="t") as scratch:
        Path(scratch).chmod(0o755)
        monkeypatch.setenv("TMPDIR", scratch)
        monkeypatch.setattr(tempfile, "tempdir", scratch)
        yield shutil.copytree(TASKS, home / "my-tasks")
        assert eventually(lambda: not leftovers()), leftovers()


def leftovers():
    folder = os.environ["TMPDIR"]
    return [
        *Path(folder).glob("jumar-*"),
        *(p for p in psutil.process_iter(["cwd"]) if f"{folder}/" in str(p.info["cwd"])),
    ]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return met


def _lacks(look):
    try:
        return not look()
    except BadInput:
        return True


needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="Node.js is not installed; see .ci/servers")
needs_postgres = pytest.mark.skipif(_lacks(Binaries.find), reason="PostgreSQL is not installed; see .ci/servers")
needs_pgvector = pytest.mark.skipif(_lacks(lambda: Binaries.find().pgvector()), reason="no pgvector; see .ci/servers")


def arguments(suite, *tasks, out="run"):
    return ["run", suite, *(f"--task={task}" for task in tasks), "--model", MODEL, "--out", out, "--json"]


def episodes(folder="run"):
    with Bundle.read(Path(folder)) as bundle:
        return list(latest_episodes(bundle.ledger).values())


def versions(folder="run"):
    return json.loads(Path(folder, "manifest.json").read_text())["provenance"]["suite"]["versions"]


def outcome(result):
    return result.last["episodes"], result.last["passed"], result.last["errors"]
