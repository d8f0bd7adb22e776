import asyncio
import json
import signal
import threading
import time
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from inspect_ai.log import read_eval_log

import jumar
from conftest import start
from requests_model import PAY, PAYMENT, offered, right, system_of, task_in, tasks
from scripted import KEY, MODEL, Refusal, calls, words

RUN = ("run", "bfcl/requests", "--model", MODEL, "--out", "out", "--json")
pytestmark = pytest.mark.usefixtures("home")


def configure(text):
    Path("jumar.toml").write_text(text)


def table():
    return pd.read_parquet("out/episodes.parquet")


def test_a_run_writes_a_bundle_that_inspect_and_verify_both_read(cli, model):
    model.script = lambda request: right(request) if task_in(request)[0] != tasks("search")[0] else words("Hm.")
    named = [part for task in tasks("search")[:3] for part in ("--task", task.id)]
    result = cli(*RUN, *named, "--trials", 2)
    assert result.code == 0
    assert result.last.items() >= {"episodes": 6, "passed": 4, "errors": 0, "calls": 6, "tokens": 660}.items()
    assert "pass^2 66.7%" in result.err
    assert table().groupby("task").trial.agg(sorted).tolist() == [[1, 2]] * 3
    log = read_eval_log(next(Path("out/logs").glob("*.eval")))
    assert (log.status, sum(sample.scores["jumar"].value for sample in log.samples)) == ("success", 4)
    assert [message.role for message in log.samples[-1].messages][:3] == ["system", "user", "assistant"]
    provenance = json.loads(Path("out/manifest.json").read_text())["provenance"]
    assert provenance["packages"]["inspect_ai"] and "bfcl-eval==2026.3.23" in provenance["suite"]["pack"]
    assert jumar.verify("out").episodes == 6


def test_an_outage_is_neither_a_pass_nor_a_failure_and_only_it_is_run_again(cli, model):
    configure("retries = 0")
    broken = {task.id for task in tasks()[::2]}
    model.script = lambda request: Refusal(503) if task_in(request)[0].id in broken else right(request)
    result = cli(*RUN, "--limit", 10)
    lost = result.last["errors"]
    assert (result.code, result.last["episodes"], result.last["passed"]) == (4, 10, 10 - lost)
    assert table().score.isna().sum() == lost > 2 and set(table().score.dropna()) == {1}
    assert "Mean score" not in result.err

    model.script, model.requests = right, []
    assert cli(*RUN, "--limit", 10).last.items() >= {"episodes": 10, "passed": 10, "errors": 0}.items()
    assert len(model.requests) == lost
    assert jumar.verify("out").episodes == 10 + lost


@pytest.mark.parametrize(
    ("body", "reply", "score", "ending"),
    [
        ("raise KeyError('oops')", words("Hi."), 0, "agent_error"),
        ("while True: await get_model().generate('again')", words("Hi."), 0, "agent_error"),
        ("return state", words("Hi."), 0, "agent_stop"),
        ("with suppress(Exception): await get_model().generate('hi')", Refusal(500), None, "outage"),
    ],
)
def test_what_the_agent_causes_is_a_failure_and_it_cannot_hide_an_outage(cli, model, body, reply, score, ending):
    configure("retries = 0\nepisode_calls = 3")
    model.script = lambda request: reply
    Path("mine.py").write_text(
        "from contextlib import suppress\nfrom inspect_ai.model import get_model\n"
        f"def agent(scaffold):\n    async def act(state):\n        {body}\n        return state\n    return act\n"
    )
    cli(*RUN, "--limit", 1, "--agent", "mine.py@agent")
    [row] = table().to_dict("records")
    assert (None if pd.isna(row["score"]) else row["score"], row["ending"]) == (score, ending)
    assert len(model.requests) <= 3


def test_every_part_of_a_scaffold_reaches_the_model(cli, model):
    folder = Path("scaffolds/starter")
    for part in ("system", "policy", "decomposition", "reflection", "contract"):
        (folder / f"{part}.md").write_text(f"<{part}>")
    (folder / "skills.toml").write_text('[[skill]]\nname = "dates"\ntext = "<skills>"')
    (folder / "examples.jsonl").write_text('{"request": "<examples>", "tool": "Weather_1_GetWeather"}')
    (folder / "tools.toml").write_text('Weather_1_GetWeather = "<tools>"')
    cli(*RUN, "--limit", 1)
    [request] = model.requests
    for part in ("system", "policy", "decomposition", "reflection", "contract", "skills"):
        assert f"<{part}>" in system_of(request)
    assert [message["role"] for message in request["messages"]] == ["system", "user", "assistant", "tool", "user"]
    assert request["messages"][1]["content"] == "<examples>"
    assert "<tools>" in [tool["function"]["description"] for tool in request["tools"]]


def test_only_the_closest_examples_are_shown_with_the_best_last(cli, model):
    task = tasks("search")[0]
    requests = [task.prompt, "zebra", " ".join(task.prompt.split()[:3]), "yak"]
    lines = (json.dumps({"request": request, "tool": "Weather_1_GetWeather"}) for request in requests)
    Path("scaffolds/starter/examples.jsonl").write_text("\n".join(lines))
    Path("scaffolds/starter/scaffold.toml").write_text("closest_examples = 2")
    cli(*RUN, "--task", task.id)
    said = [message["content"] for message in model.requests[0]["messages"] if message["role"] == "user"]
    assert said == [requests[2], requests[0], task.prompt]


def test_a_rule_withholds_a_tool_and_a_call_to_it_never_runs(cli, model):
    Path("scaffolds/starter/rules.toml").write_text(f'[[rule]]\ntool = "{PAYMENT}"\nneeds = ["Debit card"]')
    model.script = lambda request: calls(PAY) if len(request["messages"]) == 2 else right(request)
    other = next(task for task in tasks("search") if task.data["tool"] != PAYMENT)
    payment = next(task for task in tasks("search") if "debit card" in task.prompt)
    cli(*RUN, "--task", other.id, "--task", payment.id)
    assert {(task_in(r)[0].id, PAYMENT in offered(r)) for r in model.requests} == {
        (other.id, False),
        (payment.id, True),
    }
    assert table().set_index("task").loc[other.id, ["score", "violations"]].tolist() == [1, ""]


def test_held_out_tasks_stay_out_unless_named_which_is_a_look(cli, model):
    assert cli(*RUN, "--concurrency", 32).last["episodes"] == len(tasks()) - len(tasks("heldout"))
    assert not {task_in(request)[0].id for request in model.requests} & {task.id for task in tasks("heldout")}
    assert not Path("heldout/looks.jsonl").exists()

    lock = next(Path("heldout").glob("*.lock"))
    lock.write_text(json.dumps(json.loads(lock.read_text()) | {"looks": 1}))
    named = (*RUN, "--task", tasks("heldout")[0].id, "--out")
    assert [cli(*named, out).code for out in ("a", "a", "b")] == [0, 0, 2]
    assert len(Path("heldout/looks.jsonl").read_text().splitlines()) == 1


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes_without_paying_again(cli, model, stop):
    reached, released = threading.Event(), threading.Event()

    def hang_on_the_sixth(request):
        if len(model.requests) == 6:
            reached.set()
            released.wait(60)
        return right(request)

    model.script = hang_on_the_sixth
    process = start(*RUN, "--limit", 9, "--concurrency", 1)
    assert reached.wait(120)
    assert "another process" in cli(*RUN, "--limit", 9).err
    process.send_signal(stop)
    process.communicate(timeout=60)
    released.set()
    if stop == signal.SIGKILL:
        with Path("out/ledger.jsonl").open("a") as ledger:
            ledger.write('{"kind":"epis')
    assert cli("verify", "out").code == (4 if stop == signal.SIGKILL else 0)
    assert cli(*RUN, "--limit", 9).last.items() >= {"episodes": 9, "passed": 9, "calls": 10}.items()
    assert len(model.requests) == 10
    assert cli("verify", "out").code == 0


def test_a_resume_with_other_settings_names_the_difference_and_changes_nothing(cli, model):
    cli(*RUN, "--limit", 2)
    result = cli(*RUN, "--limit", 2, "--model", "openai-api/scripted/other")
    assert result.code == 2 and f"model = '{MODEL}'" in result.err
    assert "other tasks" in cli(*RUN, "--limit", 3).err
    assert jumar.verify("out").episodes == len(model.requests) == 2


@pytest.mark.parametrize(("unit", "limit"), [("calls", 7), ("tokens", 12_000), ("usd", 0.02)])
def test_spend_never_passes_the_budget_and_a_larger_one_resumes(cli, model, unit, limit):
    configure(f'[sampling.agent]\nmax_tokens = 50\n[prices."{MODEL}"]\ninput = 1\noutput = 10')
    model.script, model.usage = right, {"prompt_tokens": 900, "completion_tokens": 50, "total_tokens": 950}
    stopped = cli(*RUN, "--limit", 30, "--concurrency", 16, "--budget", f"{unit}={limit}")
    made = len(model.requests)
    assert stopped.code == 3 and 0 < stopped.last[unit] <= limit
    assert stopped.last.items() >= {"episodes": made, "errors": 0, "pending": 30 - made, "tokens": 950 * made}.items()
    assert stopped.last["usd"] == pytest.approx(made * (900 + 500) / 1e6)
    assert cli(*RUN, "--limit", 30, "--budget", f"{unit}={limit * 10}").last["passed"] == len(model.requests) == 30


def test_a_budget_of_time_cuts_a_call_short_without_scoring_it(cli, model):
    model.script = lambda request: time.sleep(30) or right(request)
    result = cli(*RUN, "--limit", 2, "--budget", "minutes=0.03")
    assert (result.code, result.last["episodes"], result.last["pending"]) == (3, 0, 2)


@pytest.mark.parametrize("status", [400, 401, 500])
def test_a_key_that_the_provider_echoes_reaches_no_file_and_no_output(cli, model, status):
    configure("retries = 0")
    model.script = lambda request: Refusal(status, f"Incorrect API key: {KEY}")
    result = cli(*RUN, "--limit", 1)
    assert "Incorrect API key" in result.err and KEY not in result.out + result.err
    for path in filter(Path.is_file, Path("out").rglob("*")):
        content = read_eval_log(path).model_dump_json().encode() if zipfile.is_zipfile(path) else path.read_bytes()
        assert KEY.encode() not in content, path


def test_odd_model_output_is_graded_and_stays_text(cli, model):
    odd = '{"city": "<script>\\ud800\\u001b[2J", "date": NaN}'
    model.script = lambda request: calls(("Weather_1_GetWeather", odd))
    weather = next(task for task in tasks("search") if task.data["tool"] == "Weather_1_GetWeather")
    assert cli(*RUN, "--task", weather.id).last.items() >= {"episodes": 1, "passed": 0, "errors": 0}.items()
    assert "<script>" not in Path("out/report.html").read_text()
    assert cli("verify", "out").code == 0


def test_the_python_interface_works_inside_a_running_event_loop(model):
    async def as_in_a_notebook():
        return jumar.evaluate("out", workspace=jumar.Workspace.find(model=MODEL), limit=2)

    model.script = right
    assert [episode.score for episode in asyncio.run(as_in_a_notebook()).episodes] == [1, 1]
