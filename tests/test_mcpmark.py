"""Our own filesystem tasks, against the real server."""

import functools
import json
import os
import shutil
import struct
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from jumar.suites import load_suite
from jumar.suites.mcpmark.episode import Limits
from jumar.suites.mcpmark.filesystem import Filesystem
from jumar.suites.mcpmark.suite import MCPMark
from mcpmark_support import arguments, episodes, following, leftovers, needs_node, outcome, results_in, versions
from scripted import KEY, Refusal, calls

pytestmark = needs_node
NOTES = "tasks/filesystem/standard/notes"


def servers():
    return [process for process in leftovers() if isinstance(process, psutil.Process)]


@pytest.fixture
def altered_server(own, monkeypatch):
    """Installs a copy of the real server, with one piece of its code replaced."""
    real = Filesystem().install()

    def alter(old, new):
        copy = own.parent / "server"
        shutil.copytree(real, copy, ignore=shutil.ignore_patterns("tried", "node_modules"), dirs_exist_ok=True)
        if not (own.parent / "node_modules").exists():
            (own.parent / "node_modules").symlink_to(real.parents[1])
        code = (real / "dist/index.js").read_text()
        assert old in code
        (copy / "dist/index.js").write_text(code.replace(old, new))
        monkeypatch.setattr(Filesystem, "install", lambda self: copy)
        return copy

    return alter


def test_a_checkout_runs_in_parallel_on_states_that_came_after_it(own, cli, model):
    states = shutil.move(own / "test_environments", own.parent)
    assert cli("data", "add", "mcpmark", "--from", own).code == 0
    shutil.move(states, own)
    together, solve = threading.Barrier(6, timeout=120), following()
    model.script = lambda request: (results_in(request) or together.wait(), solve(request))[1]
    result = cli(*arguments("mcpmark/filesystem"), "--trials", 2)
    assert (result.code, outcome(result)) == (0, (6, 6, 0))
    assert "filesystem, 3 of 3 tasks: pass@1 100.0% ± 0.0%, pass@2 100.0%, pass^2 100.0%." in result.err
    assert {"filesystem server", "filesystem tool schema", "state test_environments/notes"} < versions().keys()
    assert sorted(path.name for path in (own / "test_environments/notes").iterdir()) == ["monday.txt", "tuesday.txt"]
    splits = {task.id: task.splits for task in load_suite("mcpmark/filesystem").tasks()}
    assert splits.pop("notes/merge_easy") == ("easy",)
    assert sorted(splits.values()) == [("base", "gate"), ("base", "heldout"), ("base", "search")]


def test_a_bundle_of_a_folder_verifies_and_exports_without_the_folder(own, cli, model):
    model.script = following([("write_file", {"path": "ROOT/count.txt", "content": "2"})])
    assert outcome(cli(*arguments("./my-tasks", "notes/index", "notes/archive", "notes/merge"))) == (3, 1, 0)
    shutil.rmtree(own)
    assert cli("verify", "run").code == 0
    reasons = {line["task"]: line["reason"] for line in cli("regrade", "run", "--json").lines}
    assert reasons["notes/archive"] == "monday.txt is not in old/"
    assert "FileNotFoundError" in reasons["notes/merge"]
    assert cli("export", "run", "--out", "results", "--json").last["episodes"] == 3
    folder = Path("results/agent__filesystem/run-1/notes__index")
    assert json.loads((folder / "meta.json").read_text())["execution_result"]["success"] is True
    assert json.loads((folder / "messages.json").read_text())[-1]["content"][0]["text"] == "Task completed."
    compared = cli("compare", "run", "results", "--json").last
    assert (compared["tasks"], compared["difference"]) == (3, 0)
    assert "already holds" in cli("export", "run", "--out", "results").err


def test_bad_calls_and_the_turn_limit_are_the_agents_own(own, cli, model, monkeypatch):
    monkeypatch.setattr(MCPMark, "limits", Limits(turns=2))
    (secret := own / "private.txt").write_text("the user's own words")
    bad = [("read_text_file", {"path": str(secret)}), ("no_such_tool", {}), ("write_file", {"path": 3})]
    model.script = lambda request: calls(*bad)
    assert outcome(cli(*arguments(own, "notes/merge"))) == (1, 0, 0)
    [episode] = episodes()
    results = [message for message in episode.record.transcript if message.role == "tool"]
    assert [message.error for message in results] == [True] * 6
    assert "own words" not in str(results) and episode.record.ending == "turn_limit"


@pytest.mark.parametrize(
    "verifier",
    [
        "import a_library_that_is_absent",
        "def broken(:",
        "LIMIT = undefined\nif __name__ == '__main__':\n    pass",
        "import time; time.sleep(600)",
    ],
)
def test_a_broken_verifier_gives_no_score(own, cli, model, monkeypatch, verifier):
    monkeypatch.setattr(MCPMark, "limits", Limits(verifier_seconds=1 if "sleep" in verifier else 60))
    (own / NOTES / "merge/verify.py").write_text(verifier)
    result = cli(*arguments(own, "notes/merge"))
    assert (result.code, outcome(result)) == (4, (1, 0, 1))
    assert "verify.py crashed on import" in result.err or "verify.py did not finish" in result.err


def test_a_missing_state_gives_no_score_and_a_changed_one_is_refused(own, cli, model):
    model.script = following()
    states = shutil.move(own / "test_environments", own.parent / "elsewhere")
    result = cli(*arguments(own, "notes/merge"))
    assert (result.code, outcome(result), model.requests) == (4, (1, 0, 1), [])
    assert "test_environments/notes is missing" in result.err
    shutil.move(states, own / "test_environments")
    assert outcome(cli(*arguments(own, "notes/merge"))) == (1, 1, 0)
    (own / "test_environments/notes/extra.txt").write_text("More.")
    assert "another state test_environments/notes" in cli(*arguments(own, "notes/merge")).err
    cli(*arguments(own, "notes/merge", out="later"))
    compared = cli("compare", "run", "later", "--json")
    assert (compared.code, compared.last["verdict"]) == (4, "invalid") and "state" in compared.last["reason"]


def test_a_state_is_downloaded_once_with_its_times(own, cli, model):
    with zipfile.ZipFile(own.parent / "notes.zip", "w") as archive:
        (member := zipfile.ZipInfo("notes/monday.txt")).extra = struct.pack("<2sHBI", b"UT", 5, 1, 1_700_000_000)
        archive.writestr(member, "Buy rope.")
    shutil.rmtree(own / "test_environments")
    check = "import os; assert os.stat(os.environ['FILESYSTEM_TEST_DIR'] + '/monday.txt').st_mtime == 1_700_000_000"
    (own / NOTES / "merge/verify.py").write_text(check)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=own.parent)
    ) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        for name, expected in (("absent", (1, 0, 1)), ("notes", (1, 1, 0))):
            meta = {"meta_data": {"stateUrl": f"http://127.0.0.1:{site.server_port}/{name}.zip"}}
            (own / NOTES / "merge/meta.json").write_text(json.dumps(meta))
            assert outcome(cli(*arguments(own, "notes/merge"))) == expected
        site.shutdown()
    assert outcome(cli(*arguments(own, "notes/merge", out="again"))) == (1, 1, 0)
    assert versions("again") == versions()


def test_servers_and_verifiers_get_no_model_keys(own, cli, model):
    (own / NOTES / "merge/verify.py").write_text("import os; print(dict(os.environ))")
    seen, answer = [], following([])
    model.script = lambda request: (seen.extend(server.environ() for server in servers()), answer(request))[1]
    cli(*arguments(own, "notes/merge"))
    printed = episodes()[0].record.judgments["verifier"]["out"]
    assert seen and "FILESYSTEM_TEST_DIR" in printed and os.environ["SCRIPTED_API_KEY"] == KEY
    assert "SCRIPTED" not in printed + str(seen)


@pytest.mark.parametrize(("fault", "cause"), [("kill", "died"), ("suspend", "did not finish")])
def test_a_server_that_dies_or_hangs_gives_no_score(own, cli, model, monkeypatch, fault, cause):
    monkeypatch.setattr(MCPMark, "limits", Limits(call_seconds=1 if fault == "suspend" else 60))
    solve = following()
    model.script = lambda request: ([getattr(server, fault)() for server in servers()], solve(request))[1]
    result = cli(*arguments(own, "notes/merge"))
    assert outcome(result) == (1, 0, 1) and f"the MCP server {cause}" in result.err
    assert not leftovers()


def test_nothing_is_left_after_a_budget_stop_or_an_outage(own, cli, model):
    model.script = following()
    assert cli(*arguments(own, "notes/merge"), "--budget", "calls=1").code == 3
    assert not leftovers()
    model.script = lambda request: Refusal(400)
    assert outcome(cli(*arguments(own, "notes/merge", out="refused"))) == (1, 0, 1)
    assert not leftovers()


def test_a_broken_server_is_found_before_any_model_call(own, cli, model, altered_server):
    altered_server("async function buildTree(", "async function buildTree() { throw Error('no'); } async function x(")
    result = cli(*arguments(own, "notes/merge"))
    assert (result.code, model.requests) == (1, []) and "does not work: directory_tree" in result.err


def test_runs_with_different_tools_do_not_mix(own, cli, model, altered_server):
    model.script = following()
    server = altered_server("Create a new directory", "Create a new directory")
    cli(*arguments(own, "notes/merge"))
    altered_server("Create a new directory", "Make a folder")
    assert "have changed" in cli(*arguments(own, "notes/merge", out="later")).err
    shutil.rmtree(server / "tried")
    assert outcome(cli(*arguments(own, "notes/merge", out="accepted"))) == (1, 1, 0)
    compared = cli("compare", "run", "accepted", "--json").last
    assert compared["verdict"] == "invalid" and "tool schema" in compared["reason"]
