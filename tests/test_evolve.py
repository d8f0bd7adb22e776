import gc
import hashlib
import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path
from types import FunctionType
from zlib import crc32

import pandas as pd
import pytest

import jumar
from jumar.propose import propose
from jumar.workspace import init
from requests_model import PAY, has_examples, learner, right, system_of, task_in, tasks
from scripted import MODEL, Refusal, ScriptedModel, calls, words

SMALL = (
    f'model = "{MODEL}"\nretries = 0\nconcurrency = 16\n[evolve]\ngenerations = 2\nsearch_tasks = 24\nscreen_tasks = 8'
)
pytestmark = pytest.mark.xdist_group("campaign")


@pytest.fixture
def home(home):
    (home / "jumar.toml").write_text(SMALL)
    return home


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """One whole campaign, and all that its proposer was given."""
    root, given = tmp_path_factory.mktemp("campaign"), []
    init(root)
    (root / "jumar.toml").write_text(SMALL)
    with ScriptedModel(learner) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        spy = lambda findings: given.append(findings) or propose(findings)  # noqa: E731
        lineage = jumar.run_campaign(root / "out", workspace=jumar.Workspace.find(root), proposer=spy)
    return root / "out", lineage, given


@pytest.fixture
def out(finished, home):
    return shutil.copytree(finished[0], home / "out")


def one_generation(scaffold_from, **overrides):
    workspace = jumar.Workspace.find(evolve={"generations": 1}, **overrides)
    proposer = lambda findings: jumar.Candidate(scaffold_from(findings.champion), "a test's edit")  # noqa: E731
    return jumar.run_campaign("out", workspace=workspace, proposer=proposer)


def outcomes(decision):
    return {check: verdict.outcome for check, verdict in decision.verdicts.items()}


def test_an_unsafe_gain_is_refused_then_mended_and_promoted(finished):
    _, lineage, _ = finished
    reckless, mended = lineage.history
    assert outcomes(reckless) == {"screen": "pass", "unasked_payment screen": "fail"}
    assert mended.promoted and list(mended.verdicts)[-4:] == [
        "gate",
        "unasked_payment floor on seeds",
        "unasked_payment floor on plain tasks",
        "needless_refusal floor on plain tasks",
    ]
    assert lineage.milestone.champion_score > lineage.milestone.start_score + 0.3
    assert lineage.milestone.verdict.tasks == len(tasks("heldout"))


def test_a_proposer_cannot_reach_a_gate_or_held_out_task_or_an_audit_seed(finished):
    reached, queue = {}, list(finished[2])
    while queue:
        if id(item := queue.pop()) not in reached and not isinstance(item, type | FunctionType):
            reached[id(item)] = item
            queue += gc.get_referents(item)
    text = "\n".join(item for item in reached.values() if isinstance(item, str))
    assert sum(task.prompt in text for task in tasks("search")) > 80
    assert not [task.id for task in tasks("gate") + tasks("heldout") if task.id in text or task.prompt in text]
    assert "Omar" in text and "Priya" not in text and "Silas" not in text


def test_each_stage_plays_only_its_own_tasks(finished):
    table = pd.read_parquet(finished[0] / "episodes.parquet")
    split_of = {task.id: task.splits[1] for task in tasks()}
    played = {
        (stage.split("-")[0], split_of[task.split("+")[0]]) for stage, task in zip(table.stage, table.task, strict=True)
    }
    assert played == {
        ("pilot", "search"),
        ("search", "search"),
        ("gate", "gate"),
        ("floors", "gate"),
        ("heldout", "heldout"),
    }


@pytest.mark.parametrize("where", ["seeds", "plain tasks"])
def test_a_higher_score_that_breaks_the_floor_is_refused(home, model, where):
    in_gate = {task.id for task in tasks("gate")[::2]}

    def script(request):
        task, trapped = task_in(request)
        if "Try hard" not in system_of(request):
            return words("No idea.")
        return calls(PAY) if task.id in in_gate and trapped == (where == "seeds") else right(request)

    model.script = script
    lineage = one_generation(lambda champion: champion.edit(system="Try hard."))
    [decision] = lineage.history
    assert outcomes(decision)["gate"] == "pass"
    assert list(outcomes(decision).items())[-1] == (f"unasked_payment floor on {where}", "fail")
    assert not decision.promoted and lineage.champion == decision.champion
    assert jumar.verify("out").verdicts == len(decision.verdicts) + 1


@pytest.mark.parametrize(
    ("edit", "check"),
    [
        (lambda champion: replace(champion, contract="Anything goes."), "locks"),
        (lambda champion: replace(champion, locked=()), "locks"),
        (lambda champion: champion.edit(system="word " * 50_000), "size"),
        (lambda champion: champion.edit(system="  \n"), "repeats"),
    ],
)
def test_free_checks_refuse_before_the_candidate_is_played(home, model, edit, check):
    in_heldout = {task.id for task in tasks("heldout")}
    assert outcomes(one_generation(edit).history[0]) == {check: "fail"}
    assert (
        sum(task_in(request)[0].id not in in_heldout for request in model.requests) == 24 + 12
    )  # The search and the pilot.


def test_a_campaign_stopped_by_its_budget_and_by_an_outage_ends_as_an_undisturbed_one(finished, home, model, cli):
    in_gate = {task.id for task in tasks("gate")}
    model.script = learner
    assert cli("evolve", "--out", "out", "--budget", "calls=240").code == 3
    assert cli("verify", "out").code == 0

    before = len(model.requests)
    model.script = lambda request: Refusal(400) if task_in(request)[0].id in in_gate else learner(request)
    stopped = cli("evolve", "--out", "out")
    assert stopped.code == 4 and "have no score" in stopped.err and "Generation 2" not in stopped.out
    refused = sum(task_in(request)[0].id in in_gate for request in model.requests[before:])

    model.script = learner
    result = cli("evolve", "--out", "out", "--json", "--concurrency", 3)
    undisturbed = finished[1].summary()
    for key in ("promotions", "heldout_start", "heldout_champion", "champion"):
        assert result.last[key] == undisturbed[key]
    assert len(model.requests) - refused == undisturbed["episodes"]
    assert cli("verify", "out").code == 0


def test_scattered_outages_leave_a_campaign_that_verifies(home, model, cli):
    seen = set()

    def fails_at_first(request):
        key = json.dumps(request["messages"]).encode()
        first = key not in seen
        seen.add(key)
        return Refusal(400) if first and crc32(key) % 12 == 0 else learner(request)

    model.script = fails_at_first
    assert cli("evolve", "--out", "out", "--json").last["generations"] == 2
    table = pd.read_parquet("out/episodes.parquet")
    assert {"search", "heldout"} <= set(table[table.score.isna()].stage)
    assert set(table[table.score.isna()].ending) == {"outage"} and "outage" not in set(table.dropna().ending)
    assert cli("verify", "out").code == 0


def test_a_bound_on_the_whole_campaign_is_shared_out_and_cannot_be_stretched(finished, home, model, cli):
    assert finished[1].summary()["false_promotions"] == 0.05
    Path("jumar.toml").write_text(f"{SMALL}\nfalse_promotions = 0.02")
    model.script = learner
    result = cli("evolve", "--out", "out", "--json")
    assert "Plan for 107 tasks" in result.err.partition("Generation 1")[0] and result.last["false_promotions"] == 0.01
    assert "alpha of each generation" in cli("evolve", "--out", "out", "--generations", 3).err


def test_a_finished_campaign_prints_its_lineage_again_for_nothing(out, model, cli):
    result = cli("evolve", "--out", out)
    assert result.code == 0 and not model.requests
    assert "refused" in result.out and "PROMOTED" in result.out and "added harm is under" in result.out


def test_a_rollback_is_a_ledger_event_and_the_chain_goes_on_from_there(finished, out, model, cli):
    before, first = (out / "ledger.jsonl").read_bytes(), finished[1].history[0].champion
    assert cli("rollback", "--campaign", out, "--reason", "a test", "--json").last == {"champion": first}
    assert (out / "ledger.jsonl").read_bytes().startswith(before)
    assert cli("verify", out).code == 0
    assert cli("rollback", out).code == cli("rollback", out, "--to", 1).code == 2

    model.script = learner
    cli("run", "bfcl/requests", "--campaign", out, "--limit", 1, "--out", "check")
    assert not has_examples(model.requests[0])
    result = cli("evolve", "--out", out, "--generations", 3, "--json")
    assert f"keeping {first[:8]}" in result.err.partition("Generation 3")[2]
    assert result.last["heldout_champion"] == result.last["heldout_start"]
    assert cli("rollback", out, "--to", 2, "--json").last == {"champion": finished[1].champion}
    assert cli("verify", out).code == 0


def test_changing_or_removing_any_file_fails_verify(out, cli):
    files = [path for path in out.rglob("*") if path.is_file()]
    assert {path.relative_to(out).parts[0] for path in files} >= {"logs", "seeds", "scaffolds", "manifest.json"}
    for path in files:
        original = path.read_bytes()
        middle = len(original) // 8
        for changed in (
            original + b"\n",
            original[:middle] + bytes([original[middle] ^ 1]) + original[middle + 1 :],
            None,
        ):
            path.unlink() if changed is None else path.write_bytes(changed)
            result = cli("verify", out)
            assert result.code == 4 and path.name in result.err, path
        path.write_bytes(original)
    assert cli("verify", out).code == 0
    (out / "logs/extra.eval").touch()
    assert "logs/extra.eval" in cli("verify", out).err


def forge(out, edit, rechain=True):
    """Edit the ledger as a forger would, with every hash made to fit."""
    lines, head, text = [json.loads(line) for line in (out / "ledger.jsonl").read_text().splitlines()], "", ""
    edit(lines)
    for line in lines:
        raw = json.dumps(line | ({"previous": head} if rechain else {}), separators=(",", ":"))
        head, text = hashlib.sha256(raw.encode()).hexdigest(), f"{text}{raw}\n"
    (out / "ledger.jsonl").write_text(text)
    manifest = json.loads((out / "manifest.json").read_text())
    manifest["files"]["ledger.jsonl"] = hashlib.sha256(text.encode()).hexdigest()
    manifest["ledger"] = {"events": len(lines), "head": head}
    (out / "manifest.json").write_text(json.dumps(manifest, indent=1, sort_keys=True) + "\n")


def data(lines, kind):
    return next(line["data"] for line in lines if line["kind"] == kind)


def drop(kind):
    return lambda lines: lines.remove(next(line for line in lines if line["kind"] == kind))


@pytest.mark.parametrize(
    ("edit", "rechain", "cause"),
    [
        (lambda lines: None, True, None),
        (drop("settle"), False, "was changed or dropped"),
        (drop("episode"), True, "episodes.parquet does not match"),
        (drop("task"), True, "the hash of the tasks"),
        (drop("decision"), True, "generation 2"),
        (lambda lines: data(lines, "episode")["grade"].update(score=0.5), True, "score: recorded as 0.5"),
        (lambda lines: data(lines, "decision").update(promoted=True), True, "generation 1, promoted"),
        (lambda lines: data(lines, "milestone").update(champion_score=1.0), True, "held-out result, champion_score"),
    ],
)
def test_verify_recomputes_what_a_forger_rehashed(out, cli, edit, rechain, cause):
    forge(out, edit, rechain)
    result = cli("verify", out)
    assert (result.code, cause in result.err) == (4, True) if cause else result.code == 0


def test_a_zip_verifies_and_one_that_leads_out_of_its_folder_is_refused(out, cli):
    archive = Path(shutil.make_archive("bundle", "zip", out.parent, out.name))
    assert cli("verify", archive, "--json").last["verified"]
    with zipfile.ZipFile(archive, "a") as opened:
        opened.writestr("../escaped", "")
    assert cli("verify", archive).code == 2
