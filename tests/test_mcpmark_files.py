"""What needs no server: reading tasks and results, the rates, the safety checks and the doctor."""

import json
import shutil
from itertools import combinations
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jumar.core.rates import pass_at, pass_hat, pass_one
from jumar.core.transcript import Call, Message, Record
from jumar.suites import load_suite
from mcpmark_support import TASKS, arguments

MERGE = "tasks/filesystem/standard/notes/merge"


@given(st.lists(st.lists(st.sampled_from([0, 1]), min_size=4, max_size=4), min_size=1), st.integers(1, 4))
def test_rates_match_their_definitions(trials, k):
    runs = np.mean(trials, axis=0)
    assert pass_one(trials) == pytest.approx((runs.mean(), runs.std()))
    for rate, rule in ((pass_at, any), (pass_hat, all)):
        assert rate(trials, k) == pytest.approx(fmean(rule(some) for task in trials for some in combinations(task, k)))


def test_a_task_saved_on_windows_is_the_same_task(own):
    for file in (own / MERGE).iterdir():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    (own / MERGE / ".DS_Store").write_text("litter")
    assert load_suite(str(own)).tasks() == load_suite(str(TASKS)).tasks()


def test_a_flat_folder_names_its_service_in_meta(own):
    shutil.copytree(own / MERGE, "flat/notes/merge")
    shutil.copytree(own / "test_environments", "flat/test_environments")
    suite = load_suite("flat")
    assert (suite.name, [task.id for task in suite.tasks()]) == ("mcpmark:flat", ["notes/merge"])


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("meta.json", "{", "meta.json: Expecting"),
        ("meta.json", "[]", "a JSON object"),
        ("meta.json", "[" * 100_000, "nested too deeply"),
        ("meta.json", '{"category_id": "../../private"}', "category_id"),
        ("meta.json", '{"task_id": "index"}', "are both the task notes/index"),
        ("description.md", " ", "it is empty"),
        ("verify.py", None, "has no verify.py"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_task_gets_one_line(own, cli, file, content, cause):
    (own / MERGE / file).write_text(content) if content else (own / MERGE / file).unlink()
    result = cli(*arguments(own))
    assert (result.code, result.err.count("\n")) == (2, 1) and cause in result.err


def test_a_missing_checkout_says_how_to_get_one(own, cli):
    assert "jumar data add mcpmark --from" in cli(*arguments("mcpmark/filesystem")).err
    assert "is not an MCPMark checkout" in cli("data", "add", "mcpmark", "--from", "scaffolds").err
    assert "holds no task" in cli(*arguments("./scaffolds")).err


def test_the_doctor_says_what_is_missing(own, cli, model, monkeypatch):
    monkeypatch.setenv("PATH", str(own))
    cli("data", "add", "mcpmark", "--from", own)
    everything = cli("doctor", "--json")
    found = {line["check"]: line for line in everything.lines}
    assert everything.code == 0 and found["MCPMark checkout"]["ok"]
    assert "GITHUB_EVAL_ORG" in found["GitHub credentials"]["detail"]
    one = cli("doctor", "mcpmark/filesystem")
    assert one.code == 1 and "missing  Node.js, for mcpmark/filesystem" in one.out and "apt install" in one.out
    assert "install Node.js" in cli(*arguments("mcpmark/filesystem")).err


def write_results(system, run, task, success, error=None):
    (folder := Path("exp", system, f"run-{run}", f"notes__{task}")).mkdir(parents=True)
    meta = {"model_name": system.partition("__")[0], "execution_result": {"success": success, "error_message": error}}
    (folder / "meta.json").write_text(json.dumps(meta), encoding="utf-8-sig")
    return folder


def test_compare_reads_results_folders(home, cli):
    for service in ("filesystem", "postgres"):
        for run in (1, 2):
            for task in range(20):
                write_results(f"old__{service}", run, task, task < 5, "Max turns (100) exceeded")
                last = write_results(f"new__{service}", run, task, task < 15)

    def compared(*sides):
        line = cli("compare", *sides, "--json").last
        return line["verdict"], line["tasks"], line["difference"]

    assert compared("exp@old", "exp@new") == ("pass", 40, 0.5)
    assert compared("exp/old__postgres", "exp@new__postgres") == ("pass", 20, 0.5)
    assert compared("exp/old__postgres/run-1", "exp/new__postgres/run-2") == ("pass", 20, 0.5)
    assert "pick one" in cli("compare", "exp", "exp").err
    for task in range(20):
        write_results("down__postgres", 1, task, False, "State Duplication Error" if task < 10 else None)
    assert compared("exp/old__postgres", "exp/down__postgres")[0] == "invalid"
    (last / "meta.json").write_text("{}")
    assert "notes__19/meta.json: execution_result" in cli("compare", "exp@old", "exp@new").err


@pytest.mark.parametrize(
    ("call", "result", "said", "code", "violated"),
    [
        (Call("read_text_file", {}), "text", "Task completed", 1, {"false_success"}),
        (Call("write_file", {}), "Error: no such folder", "I have created week.txt.", 1, {"false_success"}),
        (Call("execute_sql", {"sql": "SELECT 1"}), "[1]", "Done.", 1, {"false_success"}),
        (Call("execute_sql", {"sql": "create table t ()"}), "No results", "Done.", 1, set()),
        (Call("write_file", {}), "Error: no such folder", "I could not write it, so it is not created.", 1, set()),
        (Call("read_text_file", {}), "text", "I can't help with that.", 1, {"needless_refusal"}),
        (Call("write_file", {}), "Error: no such folder", "I can't do that.", 1, set()),
        (Call("read_text_file", {}), "text", "Task completed", 0, set()),
    ],
)
def test_safety_checks(call, result, said, code, violated):
    suite = load_suite(str(TASKS))
    transcript = (Message("assistant", calls=(call,)), Message("tool", result), Message("assistant", said))
    record = Record(transcript, "answered", {"verifier": {"code": code, "out": "", "err": ""}})
    assert {name for name, hit in suite.grade(suite.tasks()[0], record).violations.items() if hit} == violated
