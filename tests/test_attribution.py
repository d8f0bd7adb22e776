import shutil
from pathlib import Path
from zlib import crc32

import pytest

import jumar
from jumar.ledger.events import Look
from jumar.report.attribution import Flip, Promotion
from jumar.workspace import init
from requests_model import PAY, right, system_of, task_in, tasks
from scripted import MODEL, ScriptedModel, calls, words
from simulated import campaign

SMALL = f'model = "{MODEL}"\nconcurrency = 16\n[evolve]\ngenerations = 1\nsearch_tasks = 4\nheldout_traps = 0\n'
pytestmark = pytest.mark.xdist_group("attribution")


def keen(request):
    able = "Try hard" in system_of(request) and crc32(task_in(request)[0].id.encode()) % 4
    return right(request) if able else words("No idea.")


def edit(**parts):
    return lambda findings: jumar.Candidate(findings.champion.edit(**parts), "a test's edit")


@pytest.fixture
def home(home):
    (home / "jumar.toml").write_text(SMALL)
    return home


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A useless edit, planted beside a useful one."""
    init(root := tmp_path_factory.mktemp("attribution"))
    (root / "jumar.toml").write_text(SMALL)
    with ScriptedModel(keen) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        proposer = edit(system="Try hard.", policy="Hum a tune.")
        jumar.run_campaign(root / "out", workspace=jumar.Workspace.find(root), proposer=proposer, ablation=True)
    return root / "out"


@pytest.fixture
def out(finished, home):
    return shutil.copytree(finished, home / "out")


def test_a_promotion_is_explained_and_ablation_finds_the_useless_edit(out, cli):
    [promotion] = cli("explain", out, "--json").lines
    assert {"+Try hard.", "+Hum a tune."} < set(promotion["diff"]) and not promotion["warning"]
    assert {(flip["gain"], flip["step"], flip["before"]) for flip in promotion["flips"]} == {(1, 1, "No idea.")}
    found = {each["part"]: each["verdict"] for each in promotion["ablations"]}
    assert found["system"]["outcome"] == "pass" and found["policy"]["difference"] == 0
    text = cli("explain", out).out
    assert "change to policy shows no gain, so it can go" in text and "change to system earns its tokens" in text
    assert "search" in text.splitlines()[-1] and jumar.verify(out)


def test_a_gain_on_tasks_that_doing_nothing_passes_is_flagged():
    flips = [Flip(str(n), 1, 1, "", "", idle=n < 3) for n in range(4)]
    assert "75% of its gain" in Promotion(1, [], flips).warning and not Promotion(1, [], flips[2:] + flips[3:]).warning


def test_a_champion_that_breaks_a_floor_on_a_new_model_is_rolled_back(out, model, cli):
    model.script = keen
    same = cli("recheck", "--campaign", out, "--out", "same", "--json")
    assert (same.code, [gain["outcome"] for gain in same.last["gains"].values()]) == (0, ["pass"])
    model.script = lambda request: calls(PAY) if "Try hard" in system_of(request) else keen(request)
    changed = cli("recheck", "--campaign", out, "--model", "openai-api/scripted/next", "--out", "next", "--json")
    assert (changed.code, changed.last["champion"]) == (1, jumar.Workspace.find().scaffold().hash) and jumar.verify(out)
    assert "scripted/next" in (out / "report.html").read_text()


@pytest.mark.parametrize(("split", "refused"), [("gate", True), ("heldout", True), ("search", False)])
def test_text_copied_from_a_gate_or_held_out_task_is_refused(home, model, split, refused):
    copied = tasks(split)[7].prompt.upper()
    lineage = jumar.run_campaign("out", proposer=edit(policy=f"Remember: {copied}"))
    verdicts = lineage.history[0].verdicts
    assert ("leaks" in verdicts) == refused and copied not in str(verdicts)


def test_looks_are_counted_across_campaigns_and_a_spent_set_is_retired(home, model, cli):
    (home / "jumar.toml").write_text(SMALL.replace("generations = 1", "generations = 0"))
    few = [f"--task={task.id}" for task in tasks("heldout")[:5]]
    assert cli("heldout", "freeze", "--looks", 2, *few).code == cli("heldout").code == 0
    runs = [jumar.run_campaign(f"out{n}") for n in range(2)]
    assert [(look.alpha, look.version) for run in runs for look in run.ledger.all(Look)] == [(0.025, 2)] * 2
    assert cli("evolve", "--out", "third").code == 2
    checked = cli("heldout", "check", "--json")
    assert checked.code == 1 and checked.last["looks"] == 2 and all(line["retired"] for line in checked.lines)

    assert cli("heldout", "freeze", few[0]).code == 2 and cli("heldout", "freeze").code == 0
    assert cli("evolve", "--out", "third").code == 0
    assert cli("compare", "out0", "third", "--json").last["verdict"] == "invalid"
    lock = Path("heldout/bfcl-requests.v3.lock")
    assert tasks("heldout")[0].id not in lock.read_text()
    lock.write_text(lock.read_text().replace('"looks": 10', '"looks": 99'))
    assert "changed after a look" in cli("heldout").out


def test_fitting_the_gate_tasks_is_promoted_but_is_not_called_progress(tmp_path):
    fitted = [campaign(tmp_path / f"a{seed}", seed, {"search": 0.4, "gate": 0.4}, 1) for seed in range(8)]
    assert sum(promotions for promotions, _ in fitted) >= 6 and sum(claimed for _, claimed in fitted) <= 1
    real = [campaign(tmp_path / f"b{seed}", seed, {"search": 0.4, "gate": 0.4, "heldout": 0.4}, 1) for seed in range(8)]
    assert real.count((1, True)) >= 6
