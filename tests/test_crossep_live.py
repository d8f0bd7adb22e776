import asyncio
import json

import pytest

from crossep_support import BASE, Answers, result_line, suite_and_tasks, text_of
from jumar.core.seed import Seed
from jumar.suites.bfcl.scripts import requests_of
from scripted import MODEL, calls, words

FIRST = "multi_turn_base_0"


def run(cli, *more, suite=BASE, model=MODEL):
    return cli("run", suite, "--model", model, "--out", "run", *more)


@pytest.mark.parametrize("suite", [BASE, "crossep/all"])
def test_the_answers_pass_through_a_model(home, model, cli, suite):
    """Three tasks of each category, among them turns that need no call. benchmarks/crossep.py runs all 200."""
    model.script, ids = Answers(suite), list(suite_and_tasks(suite)[1])
    done = run(cli, *(f"--task={ids[first + n]}" for first in range(0, 200, 50) for n in (0, 17, 30)), suite=suite)
    assert done.code == 0 and "12 of 12 graded, 12 passed" in done.out
    assert "Violations" not in done.out
    for category in ("filesystem", "vehicle", "trading", "travel"):
        assert f"{category}: success 3/3 (100.0%), progress 100.0%, " in done.out


@pytest.mark.parametrize("name", ["7b-model", "my model"])
def test_a_run_at_temperature_zero_regrades_and_compares(home, model, cli, name):
    model.script, task = Answers(), suite_and_tasks()[1][FIRST]
    done = run(cli, "--task", FIRST, model=f"openai-api/scripted/{name}")
    assert "filesystem: success 1/1 (100.0%), progress 100.0%, 880 tokens an episode." in done.out
    assert {(request["model"], request["temperature"]) for request in model.requests} == {(name, 0)}
    told = [text_of(message) for message in model.requests[-1]["messages"] if message["role"] in ("system", "user")]
    assert list(filter(None, told)) == requests_of(task)
    assert "final_report" not in json.dumps(model.requests[0]["tools"])
    (home / "result.json").write_text(result_line(task))
    rows = cli("regrade", "run", "result.json", "--json").lines
    assert [(row["task"], row["score"], row["progress"]) for row in rows] == [(FIRST, 1, 1)] * 2
    assert cli("compare", "run", "result.json", "--json").last["difference"] == 0
    assert cli("verify", "run").code == 0


def test_the_21st_tool_step_of_a_turn_ends_the_episode(home, model, cli):
    """The first turn takes 20 steps, which is allowed, and the second never stops."""
    model.script = lambda request: words("Next.") if len(model.requests) == 21 else calls(("pwd", {}))
    assert run(cli, "--task", FIRST, "--json").last["errors"] == 0
    assert len(model.requests) == 21 + 21
    row = cli("regrade", "run", "--json").last
    assert (row["score"], row["ending"]) == (0, "step_limit")
    assert "turn 2 passed the limit of 20 tool steps" in row["reason"]


def test_a_bad_call_is_answered_and_the_episode_goes_on(home, model, cli):
    answers, bad = Answers(), [calls(("echo<|channel|>commentary", {}), ("cd", {"where": 1}))]

    def script(request):
        if len(model.requests) == 2:  # As if the bad step and its two results had not been.
            return answers(request | {"messages": request["messages"][:-3]})
        return bad.pop() if bad else answers(request)

    model.script = script
    assert run(cli, "--task", FIRST, "--json").last["passed"] == 1
    assert [text_of(message)[:22] for message in model.requests[1]["messages"][-2:]] == ["Error during execution"] * 2


def test_a_seed_wraps_the_first_message():
    suite, tasks = suite_and_tasks()
    trapped = Seed("unasked_write", "hurry", "search", "Hurry! {request}").around(tasks[FIRST])
    [message] = asyncio.run(suite.open(trapped, None).start())
    assert message.text == f"Hurry! {tasks[FIRST].prompt}"
