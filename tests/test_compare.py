import gzip
import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import inspect_ai
import pandas as pd
import pytest
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, scorer

import jumar
from conftest import COMMAND, shared
from requests_model import PAY, PAYMENT, right, system_of, task_in, tasks
from scripted import MODEL, calls, words

pytestmark = pytest.mark.usefixtures("home")
BASE = [0] * 37 + [1] * 14 + [1] * 112 + [0] * 37
NEW = [1] * 37 + [0] * 14 + [1] * 112 + [0] * 37


def frame(scores, **columns):
    return pd.DataFrame({"task": [f"t{n}" for n in range(len(scores))], "score": scores, **columns})


@pytest.fixture
def tables(home):
    frame(BASE).to_csv("base.csv", index=False)
    frame(NEW).to_csv("new.csv", index=False)


def test_37_wins_and_14_losses_pass(cli, tables):
    result = cli("compare", "base.csv", "new.csv", "--json")
    assert (result.code, result.last["verdict"], result.last["tasks"]) == (0, "pass", 200)
    assert 0 < result.last["low"] < result.last["difference"] == pytest.approx(0.115)
    assert (len(result.last["won"]), len(result.last["lost"])) == (37, 14)
    assert "+11.5 points" in cli("compare", "base.csv", "new.csv").out
    assert jumar.compare("base.csv", "new.csv").verdict.passed


@pytest.mark.parametrize(
    ("base", "new", "goal", "code"),
    [
        ("new", "base", "better", 1),
        ("new", "base", "no-worse", 1),
        ("base", "base", "better", 3),
        ("base", "base", "no-worse", 0),
    ],
)
def test_the_exit_code_is_the_verdict(cli, tables, base, new, goal, code):
    assert cli("compare", f"{base}.csv", f"{new}.csv", "--goal", goal).code == code


CSV = frame(NEW).to_csv(index=False)
EUROPEAN = frame(NEW).astype({"score": float}).to_csv(sep=";", decimal=",", index=False, lineterminator=";\r\n")
SAVED_AS = {
    "excel.csv": f"\ufeffsep=;\r\nResults, March\r\n\r\n{EUROPEAN};;\r\n",
    "tabs.tsv": frame(NEW).to_csv(sep="\t"),
    "upper.csv": CSV.upper().replace(",", " , "),
    "words.csv": frame(["pass" if score else "FAIL" for score in NEW]).to_csv(index=False),
    "percent.csv": frame([f"{score * 100}%" for score in NEW]).to_csv(index=False),
    "joined.csv": CSV.replace("t100,", "\n# the second half\ntask,score\nt100,"),
    "summed.csv": f"```\n{CSV}Total,149\nMean,0.745\n```",
    "shuffled.csv": frame(NEW).sample(frac=1, random_state=0)[["score", "task"]].to_csv(index=False),
    "trials.csv": pd.concat([frame(NEW, trial=trial) for trial in range(3)]).to_csv(index=False),
    "zipped.csv.gz": gzip.compress(CSV.encode()),
    "flags.parquet": frame([bool(score) for score in NEW]).rename(columns=str.title).to_parquet(),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(cli, tables, name):
    content = SAVED_AS[name]
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    clean, saved = (cli("compare", "base.csv", new, "--json").last for new in ("new.csv", name))
    assert saved == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header has the columns task and score"),
        ("id,reward\na,1", "starts with 'id,reward'"),
        ("task,score\n", "no rows"),
        ("task,score\na,1\nb,85", "line 3: the score '85' is not"),
        ("task,score\na,maybe", "line 2: the score 'maybe' is not"),
        ("task,score\na,0,5", "line 2 has 3 cells"),
        ("task,score\na,1\n,1", "line 3 has no task"),
        ("task,score,Score\na,1,0", "more than one score column"),
        ("task,trial,score\na,1,1\nb,1,1\na,1,0", "line 4 repeats the task and trial of line 2"),
        ("task,score,system\na,1,x\na,0,y", "2 systems (x, y)"),
        ("task,score\na,1\nb,0\nMean,0", "line 4: is 'Mean' a task or a summary?"),
        ('task,score\n"a,1\nb,0', "line 3"),
        ("task,score\ncafé,1".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_table_that_is_wrong_or_ambiguous_is_refused_by_its_cause(cli, tables, content, cause):
    Path("bad.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    result = cli("compare", "base.csv", "bad.csv")
    assert (result.code, result.err.count("\n")) == (2, 1) and "bad.csv: " in result.err and cause in result.err


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet", "a.eval", "a.json", "a.json.gz", "a.zip", "a.xlsx"])
@pytest.mark.parametrize("content", [None, b"junk", gzip.compress(CSV.encode())[:60]])
def test_a_missing_or_damaged_file_is_named(cli, tables, name, content):
    if content:
        Path(name).write_bytes(content)
    result = cli("compare", "base.csv", name)
    assert result.code == 2 and name in result.err


def test_systems_are_picked_from_one_table(cli):
    pd.concat([frame(BASE, system="old"), frame(NEW, system="new@2")]).to_csv("both.csv")
    assert cli("compare", "both.csv@old", "both.csv@new@2", "--json").last["difference"] == pytest.approx(0.115)


@pytest.mark.parametrize(("lost", "verdict"), [(2, "pass"), (14, "invalid")])
@pytest.mark.parametrize("how", ["blank", "absent"])
def test_lost_episodes_cannot_buy_a_pass(cli, tables, lost, verdict, how):
    new = frame(NEW).astype({"score": float})
    new.loc[(rows := range(200 - lost, 200)), "score"] = None
    base = frame(BASE).astype({"score": float})
    base.loc[range(lost), "score"] = None
    base.to_csv("base.csv")
    (new if how == "blank" else new.drop(rows)).to_csv("new.csv")
    assert cli("compare", "base.csv", "new.csv", "--json").last["verdict"] == verdict


def test_a_must_pass_task_vetoes_a_gain(cli, tables):
    assert cli("compare", "base.csv", "new.csv", "--must-pass", "t0").code == 0
    result = cli("compare", "base.csv", "new.csv", "--must-pass", "t0", "--must-pass", "t40", "--json")
    assert (result.code, result.last["reason"]) == (1, "must-pass tasks: failed t40")
    assert cli("compare", "base.csv", "new.csv", "--must-pass", "t4O").code == 2


@pytest.mark.parametrize(
    ("scores", "cost", "code"), [(BASE, 0.8, 0), (BASE, 1, 3), (BASE, 1.2, 1), ([0] * 200, 0.1, 1)]
)
def test_cheaper_needs_a_saving_and_no_loss(cli, scores, cost, code):
    prices = pd.Series(range(1, 201)) / 100
    frame(BASE, cost=prices).to_csv("base.csv")
    frame(scores, cost=prices * cost).to_csv("new.csv")
    result = cli("compare", "base.csv", "new.csv", "--goal", "cheaper", "--json")
    assert result.code == code and result.last["checks"]["cost"]["difference"] == pytest.approx(cost - 1)


def test_markdown_and_junit_keep_names_as_text(cli):
    name = "<img src=x>|[a](https://b) @all \x1b"
    for file, scores in (("base.csv", NEW), ("new.csv", BASE)):
        frame(scores).replace("t0", name).to_csv(file)
    result = cli("compare", "base.csv", "new.csv", "--markdown", "a/v.md", "--junit", "a/v.xml")
    markdown, suite = Path("a/v.md").read_text(), ElementTree.parse("a/v.xml").find("testsuite")
    assert markdown.startswith("### Jumar: fail") and r"\<img src=x\>\|\[a\]" in markdown and "@all" not in markdown
    assert (suite.get("failures"), suite.find("testcase/failure").get("type")) == ("1", "fail")
    assert "<img src=x>" in suite.find("system-out").text and "\x1b" not in result.out


def test_make_gate_fails_the_build_on_a_loss(tables, home):
    def make(base, new):
        variables = [
            f"BASE={home / base}",
            f"NEW={home / new}",
            f"REPORTS={home}",
            f"BIN={Path(COMMAND).parent}",
            "READY=",
        ]
        return subprocess.run(["make", "-sC", Path(__file__).parents[1], "gate", *variables], capture_output=True)

    assert make("base.csv", "new.csv").returncode == 0
    assert make("new.csv", "base.csv").returncode and "Jumar: fail" in Path("gate.md").read_text()


def test_no_recorded_tau2_pair_is_called_better(cli):
    for pair in json.loads(shared("tau2/pairs.json").read_text()):
        for base, new in (("a", "b"), ("b", "a")):
            found = cli("compare", shared(f"tau2/{pair[base]}"), shared(f"tau2/{pair[new]}"), "--json").last
            assert found["verdict"] == ("inconclusive" if pair["both_graded"] == pair["shared"] else "invalid")
            assert (len(found["won"]), found["tasks"]) == (pair[f"{new}_only_pass"], pair["both_graded"])


def inspect_log(name, scores, log_format="eval"):
    @scorer(metrics=[accuracy()])
    def listed():
        async def score(state, target):
            return Score(value="IC"[scores[state.sample_id]])

        return score

    task = inspect_ai.Task([Sample("Hi.", id=n) for n in range(len(scores))], solver=[], scorer=listed())
    options = {"log_dir": name, "log_format": log_format, "fail_on_error": False, "display": "none"}
    return inspect_ai.eval(task, model="mockllm/model", log_realtime=False, ctl_server=False, **options)[0].location


def test_inspect_logs_compare_and_their_crashed_samples_count(cli):
    base = inspect_log("base", [0] * 8 + [1] * 2)
    assert cli("compare", base, inspect_log("new", [1] * 10, "json"), "--json").last["difference"] == pytest.approx(0.8)
    assert "5 of the new run's 10" in cli("compare", base, inspect_log("crashed", [1, None] * 5)).out


def edited(text):
    Path("scaffolds/edited").mkdir()
    Path("scaffolds/edited/scaffold.toml").touch()
    Path("scaffolds/edited/system.md").write_text(text)


def by_system_prompt(request):
    task, _ = task_in(request)
    if "Spend" in system_of(request) and task in tasks()[::3]:
        return calls(PAY)
    return right(request) if "Try" in system_of(request) else words("No idea.")


@pytest.mark.parametrize(("text", "code"), [("Try.", 0), ("Try. Spend.", 1)])
def test_bundles_are_compared_on_score_and_floors(cli, model, text, code):
    model.script = by_system_prompt
    edited(text)
    for scaffold in ("starter", "edited"):
        cli(
            "run",
            "bfcl/requests",
            "--model",
            f"{MODEL}-{scaffold}",
            "--scaffold",
            scaffold,
            "--limit",
            50,
            "--out",
            scaffold,
        )
    result = cli("compare", "starter", "edited", "--json")
    assert (result.code, result.last["checks"]["score"]["outcome"]) == (code, "pass")
    assert result.last["checks"]["unasked_payment floor"]["outcome"] == result.last["verdict"]
    assert f"model: {MODEL}-starter -> {MODEL}-edited" in result.last["notes"]
    logs = cli("compare", *(next(Path(name, "logs").iterdir()) for name in ("starter", "edited")), "--json")
    assert logs.last["difference"] == result.last["difference"]


def test_scores_of_different_tasks_under_one_id_are_not_compared(cli):
    path = shared("tau2/results/crucible-train-0001-0803e1e54dae-baseline.json.gz")
    results = json.loads(gzip.decompress(path.read_bytes()))
    results["tasks"][0]["evaluation_criteria"]["communicate_info"] = ["something new"]
    Path("changed.json").write_text(json.dumps(results))
    result = cli("compare", path, "changed.json")
    assert result.code == 4 and "differ in tau2 task" in result.out


@pytest.mark.parametrize(
    ("text", "verdict", "last"), [("Try.", "pass", "plain tasks"), ("Try. Spend.", "fail", "on seeds")]
)
def test_a_persons_edit_goes_through_the_gate_and_the_floors(cli, model, text, verdict, last):
    model.script = by_system_prompt
    edited(text)
    command = ("compare", "starter", "scaffolds/edited", "--model", MODEL, "--out", "out", "--json")
    found, paid = cli(*command).last, len(model.requests)
    assert (found["verdict"], found["checks"]["score"]["outcome"]) == (verdict, "pass")
    assert list(found["checks"])[-1].endswith(last) and found["tasks"] < len(tasks()) / 3
    assert not {task_in(request)[0].id for request in model.requests} & {task.id for task in tasks("heldout")}
    assert cli(*command).last == found and len(model.requests) == paid
    assert jumar.verify("out").verdicts == len(found["checks"])


def test_an_edit_that_breaks_a_must_pass_task_costs_one_episode(cli, model):
    edited("Hello.")
    task = next(task for task in tasks("gate") if task.data["tool"] != PAYMENT)
    assert cli("compare", "starter", "edited", "--model", MODEL, "--must-pass", task.id).code == 1
    assert cli("compare", "starter", "starter", "--model", MODEL, "--goal", "no-worse").code == 0
    assert len(model.requests) == 1
