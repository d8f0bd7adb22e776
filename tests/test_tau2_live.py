"""Whole runs against a loopback model server, and what can be done with their bundles."""

import json
import shutil

import pytest

from jumar.bundle import Bundle
from jumar.core.episode import Episode
from scripted import Refusal, words
from tau2_support import (
    AIRLINE_RUN,
    JUDGE,
    MODELS,
    RETAIL_RUN,
    TELECOM_RUN,
    Recordings,
    expected,
    needs_shared,
    rulings,
    suite_and_tasks,
)

pytestmark = needs_shared


def episodes(folder):
    with Bundle.read(folder) as bundle:
        return bundle.ledger.all(Episode)


def judged_task(recordings):
    suite, tasks = suite_and_tasks("retail")
    return next(
        id for id, run in recordings.runs.items() if "judge" in suite.roles(tasks[id]) and run["reward_info"]["reward"]
    )


@pytest.mark.parametrize("path", [AIRLINE_RUN, RETAIL_RUN, TELECOM_RUN], ids=["airline", "retail", "telecom"])
def test_replayed_conversations_get_their_recorded_outputs_and_reward(path, home, model, cli):
    model.script = recordings = Recordings(path)
    suite, _ = suite_and_tasks(recordings.domain)
    ran = cli("run", *recordings.arguments(8), "--out", "run", "--json")
    assert (ran.code, ran.last["errors"]) == (0, 0), ran.err
    played = episodes(home / "run")
    assert len(played) >= 6
    for episode in played:
        run = recordings.runs[episode.slot.task]
        assert [(m.role, m.text, m.error) for m in episode.record.transcript] == [
            (m["role"], m["content"] or "", m.get("error", False)) for m in run["messages"]
        ]
        assert episode.score == expected()[path.name, run["id"]]["score"]
        assert episode.grade.details["components"] == expected()[path.name, run["id"]]["components"]

    assert {request["temperature"] for request in model.requests} == {0}
    request = next(request for request in model.requests if request["model"] == "agent")
    assert [message["role"] for message in request["messages"]] == ["system", "assistant", "user"]
    assert [(tool["function"]["name"], tool["function"]["parameters"]) for tool in request["tools"]] == [
        (tool.name, tool.parameters) for tool in suite.domain.tools["assistant"]
    ]

    assert cli("verify", "run").code == 0
    assert cli("export", "run", "--out", "results.json").code == 0
    grades = {str(episode.slot): (episode.score, episode.grade.reason) for episode in played}
    for source in ("run", shutil.make_archive("run", "zip", "run"), "results.json"):
        assert {
            line["id"]: (line["score"], line["reason"]) for line in cli("regrade", source, "--json").lines
        } == grades


def test_a_run_says_why_it_failed_and_what_doing_nothing_scores(home, model, cli):
    model.script = lambda request: words("###STOP###")
    suite_and_tasks("airline")
    ran = cli("run", "tau2/airline", *MODELS, "--task=0", "--task=42", "--trials=2", "--out=run")
    for text in (ran.out, cli("regrade", "run").out):
        assert "tau2/airline: 4 of 4 graded, 2 passed." in text
        assert "Mean score 50.0%, pass^2 50.0%." in text
        assert "An agent that does nothing scores 50.0%." in text
        assert "omitted by the agent: 2 of 2 failures (cancel_reservation 2)" in text


@pytest.mark.parametrize("failure", [Refusal(400), words(rulings())], ids=["call fails", "no verdicts"])
def test_after_a_judge_failure_only_the_judging_is_repeated(failure, home, model, cli):
    recordings = Recordings(RETAIL_RUN)
    command = ["run", "tau2/retail", *MODELS, "--task", judged_task(recordings), "--out=run", "--json"]
    model.script = lambda request: failure if request["model"] == "judge" else recordings(request)
    assert cli(*command).last["errors"] == 1
    cli("export", "run", "--out=results.json")
    assert (
        json.loads((home / "results.json").read_text())["simulations"][0]["termination_reason"]
        == "infrastructure_error"
    )

    model.script, model.requests = recordings, []
    assert cli(*command).last["passed"] == 1
    assert [request["model"] for request in model.requests] == ["judge"]
    unjudged, judged = episodes(home / "run")
    assert (unjudged.score, unjudged.record.transcript) == (None, judged.record.transcript)


def test_regrading_with_a_judge_replaces_the_recorded_verdicts(home, model, cli):
    model.script = lambda request: words(rulings(False, False, False, False))
    recorded = cli("regrade", RETAIL_RUN, "--json").lines
    assert model.requests == []
    again = cli("regrade", RETAIL_RUN, JUDGE, "--json").lines
    judged = [bool(line["components"]["nl_assertions_recorded"]) for line in recorded]
    assert len(model.requests) == sum(judged) > 0
    assert [line["score"] for line in again] == [
        0 if was else line["score"] for line, was in zip(recorded, judged, strict=True)
    ]
    assert [line["score"] for line in again] != [line["score"] for line in recorded]


def test_export_refuses_another_suite_and_a_file_inside_the_bundle(home, model, cli):
    cli("run", "bfcl/requests", MODELS[0], "--limit=1", "--out=run")
    for out, cause in (("results.json", "only tau2 suites"), ("run/results.json", "outside the bundle")):
        refused = cli("export", "run", "--out", out)
        assert (refused.code, cause in refused.err, (home / out).exists()) == (2, True, False)
    assert cli("regrade", "run", "--json").last["score"] == 0
