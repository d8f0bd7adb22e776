from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from requests_model import learner
from scripted import MODEL

pytestmark = pytest.mark.usefixtures("home")


def past(rates, trials):
    random = np.random.default_rng(0)
    rows = [(n, int(random.random() < rate), 0.25) for n, rate in enumerate(rates) for _ in range(trials)]
    pd.DataFrame(rows, columns=["task", "score", "cost"]).to_csv("past.csv")


def test_a_noisier_suite_costs_more_and_a_budget_limits_what_can_be_found(cli):
    past([0, 1] * 100, trials=4)
    steady = cli("plan", "past.csv", "--json").last
    past([0.5] * 200, trials=4)
    noisy = cli("plan", "past.csv", "--json").last
    assert (steady["flips"], noisy["flips"]) == (0, pytest.approx(0.5, abs=0.04))
    assert steady["episodes_for_no_gain"] < noisy["episodes_for_no_gain"]
    poor = cli("plan", "past.csv", "--budget", "usd=10", "--json").last
    assert poor["budget_episodes"] == 40 and (poor["detectable_gain"] or 1) > noisy["detectable_gain"]


def test_one_trial_does_not_pass_for_no_noise(cli):
    past([0.5] * 60, trials=1)
    assert "assumed to disagree" in cli("plan", "past.csv").out
    assert cli("plan", "past.csv", "past.csv", "--json").last["flips"] == 0
    assert "costs in tokens" in cli("plan", "past.csv", "--budget", "tokens=9").err


def test_a_pilot_is_small_and_a_paid_one_must_be_asked_for(cli, model, monkeypatch):
    model.script = learner
    planned = cli("plan", "--model", MODEL, "--json").last
    assert (len(model.requests), planned["tasks"], planned["episode_price"]["tokens"]) == (24, 210, 110)
    monkeypatch.setenv("SCRIPTED_BASE_URL", "https://localhost.invalid/v1")
    assert "--pilot 12" in cli("plan", "--model", MODEL, "--budget", "tokens=1000000").err


@pytest.mark.parametrize(
    ("settings", "cause", "calls"),
    [
        ("[floors.unasked_payment]\nmargin = 0.005", "widen the margin", 0),
        ("[budget]\ncalls = 50", "the budget has fewer", 0),
        ("[evolve]\ngenerations = 100\nfalse_promotions = 0.05", "error rate under", 0),
        ("[budget]\ntokens = 20_000\n[sampling.agent]\nmax_tokens = 50", "the budget buys about 182 episodes", 24),
    ],
)
def test_evolve_refuses_a_plan_that_could_never_promote(cli, model, settings, cause, calls):
    Path("jumar.toml").write_text(settings)
    result = cli("evolve", "--model", MODEL, "--out", "out")
    assert (result.code, len(model.requests)) == (2, calls) and cause in result.err
