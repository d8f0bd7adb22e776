"""litellm's providers, against a server on loopback."""

import subprocess
import sys

import pytest

from jumar.core.errors import BadInput
from jumar.core.settings import Settings
from jumar.models.cast import cast
from jumar.models.prices import listed_tariff
from own_support import episodes, said, write, write_rows
from scripted import KEY, Refusal, calls, words

GLM = "litellm/zai/glm-4.6"


@pytest.fixture
def run(home, model, cli, monkeypatch):
    for provider in ("ZAI", "HOSTED_VLLM", "DEEPINFRA"):
        monkeypatch.setenv(f"{provider}_API_BASE", model.environment["SCRIPTED_BASE_URL"])
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
    write_rows([{"input": "Add 3 and 4", "answer": 7}])
    write("s.py", "import jumar\ndef add(a: int, b: int): return a + b\ns = jumar.Tasks('tasks.jsonl', tools=[add])")

    def run(settings="", name=GLM):
        write("jumar.toml", settings)
        return cli("run", "s.py@s", "--model", name, "--out", "run", "--json")

    return run


def test_tool_calls_settings_and_prices_go_through(run, model):
    model.script = lambda r: words(said(r, "tool")[0]) if said(r, "tool") else calls(("add", {"a": 3, "b": 4}))
    ran = run(f'[sampling.agent]\ntemperature = 0.5\n[prices."{GLM}"]\ninput = 1\noutput = 10')
    assert (ran.code, ran.last["passed"]) == (0, 1), ran.err
    assert [(r["model"], r["temperature"]) for r in model.requests] == [("glm-4.6", 0.5)] * 2
    spend = episodes()[0].spend
    assert (spend.calls, spend.tokens, spend.usd) == (2, 220, pytest.approx(400e-6))


@pytest.mark.parametrize(
    ("provider", "status", "retries"),
    [("zai", 500, 0), ("zai", 422, 3), ("zai", 401, 3), ("hosted_vllm", 500, 0), ("deepinfra", 429, 0)],
)
def test_litellm_adds_no_attempt_of_its_own(provider, status, retries, run, model):
    model.script = lambda request: Refusal(status, f"no, {KEY}")
    ran = run(f"retries = {retries}", f"litellm/{provider}/glm-4.6")
    [episode] = episodes()
    assert (ran.last["errors"], len(model.requests), episode.spend.calls) == (1, 1, 1)
    assert KEY not in episode.record.error + ran.err


def test_a_conversation_that_is_too_long_is_the_agents_failure(run, model):
    model.script = lambda request: Refusal(400, "This model's maximum context length is 8 tokens")
    run()
    assert episodes()[0].score == 0


@pytest.mark.parametrize("setting", ["seed = 1", "top_k = 3"])
def test_a_setting_that_would_be_dropped_is_refused(setting, run, model, monkeypatch):
    monkeypatch.setenv("LITELLM_DROP_PARAMS", "True")
    ran = run(f"[sampling.agent]\n{setting}")
    assert ran.code == 2 and f"cannot send {setting.split()[0]}" in ran.err and not model.requests


def test_only_a_loopback_address_needs_no_budget(home, monkeypatch):
    """No call is made here."""
    for name in ("ZAI_API_BASE", "ZAI_BASE_URL", "OLLAMA_API_BASE", "OLLAMA_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    assert cast(Settings(model="litellm/ollama_chat/any"), ())["agent"].local
    with pytest.raises(BadInput, match="state a budget"):
        cast(Settings(model=GLM), ())
    monkeypatch.setenv("ZAI_API_BASE", "unsent://localhost.example.invalid")
    with pytest.raises(BadInput, match="state a budget"):
        cast(Settings(model=GLM), ())
    assert cast(Settings(model=GLM, budget={"usd": 1}), ())["agent"].tariff.usual.input > 0
    assert listed_tariff("litellm/zai/glm-latest") and not listed_tariff("litellm/zai/unheard-of")
    with pytest.raises(BadInput, match="did you mean 'zai'"):
        cast(Settings(model="litellm/zaii/glm"), ())


def test_litellm_is_imported_only_when_used_and_then_opens_no_connection():
    code = f"""
import sys
tried = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        tried.append(arguments)
        raise OSError("this test allows no connection")
sys.addaudithook(refuse)
from jumar.core.settings import Settings
from jumar.models.cast import cast
cast(Settings(model="mockllm/model"), ())
assert "litellm" not in sys.modules
cast(Settings(model="{GLM}", budget=dict(usd=1)), ())
assert "litellm" in sys.modules and not tried, tried
"""
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
