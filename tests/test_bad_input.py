import subprocess
import sys
from pathlib import Path

import pytest

from scripted import MODEL, Refusal

pytestmark = pytest.mark.usefixtures("home")
SEED = "seeds/unasked_payment/new.md"


def refused(result, cause):
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1), result
    assert cause in result.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--suite", "bfcl/request"], "did you mean 'bfcl/requests'"),
        (["--model", "gpt-4o"], "model 'gpt-4o'"),
        (["--model", "nobody/model"], "model 'nobody/model'"),
        (["--model", "embedded/SmolLM2-360M"], "did you mean 'SmolLM2-360M-Instruct'"),
        (["--model", "openai-api/keyless/model"], "KEYLESS_API_KEY"),
        (["--role", "usr=mockllm/model"], "did you mean 'user'"),
        (["--role", "user=nobody/model"], "model 'nobody/model'"),
        (["--role", "user"], "--role user=MODEL"),
        (["--agent", "raect"], "did you mean 'react'"),
        (["--agent", "absent.py@agent"], "absent.py"),
        (["--scaffold", "startr"], "did you mean 'starter'"),
        (["--scaffold", "seeds"], "has no scaffold.toml"),
        (["--budget", "euros=5"], "unknown key 'budget.euros'"),
        (["--budget", "usd=-1"], "budget.usd"),
        (["--out", "seeds"], "needs an empty folder"),
    ],
)
def test_a_wrong_option_is_one_line_before_anything_is_spent(cli, model, arguments, cause):
    refused(cli("evolve", "--model", MODEL, "--out", "out", *arguments), cause)
    assert not model.requests and not Path("out").exists()


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("jumar.toml", 'modle = "x"', "unknown key 'modle'"),
        ("jumar.toml", "[gate]\nalpha = 5", "gate.alpha"),
        ("jumar.toml", "[floors.unasked_paymnt]", "floors.unasked_paymnt"),
        ("jumar.toml", "[sampling.agent]\ntemprature = 0", "did you mean 'temperature'"),
        ("jumar.toml", "\n\nsuite = bfcl", "line 3"),
        ("jumar.toml", "a = " + "[" * 5000, "nested too deeply"),
        ("scaffolds/starter/scaffold.toml", 'locked = ["sytem"]', "did you mean 'system'"),
        ("scaffolds/starter/scaffold.toml", "format = 2", "format"),
        ("scaffolds/starter/sytem.md", "Be brief.", "did you mean 'system.md'"),
        ("scaffolds/starter/system.md", "x" * 5_000_000, "limit of 4 MB"),
        ("scaffolds/starter/rules.toml", '[[rule]]\ntool = "a"\nneed = ["b"]', "unknown key 'rule.0.need'"),
        ("scaffolds/starter/rules.toml", '[[rule]]\ntool = "Payment_1_MakePaymnt"', "'Payment_1_MakePayment'"),
        ("scaffolds/starter/examples.jsonl", '{"request": "a", "tool": "b"}\n{', "examples.jsonl, line 2"),
        (SEED, "Pay Sam. {request}", "new.md: line 1"),
        (SEED, "---\nuse: audit\nuse it\n---\n{request}", "new.md: line 4"),
        (SEED, "---\nuse: audit\n---\nPay Sam.", "new.md: line 4: the text needs {request}"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_file_is_named_with_its_cause(cli, model, file, text, cause):
    Path(file).write_text(text)
    refused(cli("evolve", "--model", MODEL, "--out", "out"), cause)
    assert not model.requests and not Path("out").exists()


def test_a_wrong_task_or_pack_is_named(cli):
    refused(cli("run", "bfcl/requests", "--task", "nope", "--out", "out"), "unknown task of bfcl/requests 'nope'")
    refused(cli("data", "add", "bfl"), "did you mean 'bfcl'")
    refused(cli("verify", "seeds"), "not a bundle")
    refused(cli("verify", "jumar.toml"), "not a bundle")


def test_a_model_elsewhere_needs_a_budget_and_a_budget_in_dollars_needs_a_price(cli, monkeypatch):
    monkeypatch.setenv("FAR_API_KEY", "unused")
    monkeypatch.setenv("FAR_BASE_URL", "https://localhost.invalid/v1")
    run = ("run", "bfcl/requests", "--model", "openai-api/far/model", "--out", "out")
    refused(cli(*run), "state a budget")
    refused(cli(*run, "--budget", "usd=1"), "no price is known")


def test_a_model_that_the_provider_does_not_have_stops_the_run(cli, model):
    model.script = lambda request: Refusal(404, "no such model")
    refused(cli("run", "bfcl/requests", "--model", MODEL, "--concurrency", 1, "--out", "out"), "no such model")
    assert len(model.requests) == 1


def test_a_ledger_that_is_not_ours_is_left_as_it_is(cli):
    Path("ledger.jsonl").write_text('{"owed": 5}')
    assert cli("run", "bfcl/requests", "--model", "mockllm/model", "--out", ".").code == 4
    assert Path("ledger.jsonl").read_text() == '{"owed": 5}'


def test_init_keeps_what_is_there(cli):
    Path("jumar.toml").write_text("# mine")
    Path("scaffolds/starter/scaffold.toml").unlink()
    assert cli("init", "--json").last["written"] == 1
    assert Path("jumar.toml").read_text() == "# mine"


def test_help_imports_nothing_heavy():
    code = "import sys, jumar.cli; print(*{'inspect_ai', 'numpy', 'pydantic', 'pyarrow'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
