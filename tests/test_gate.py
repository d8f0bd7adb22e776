"""The gate through its public interface, on simulated agents."""

import math
from collections import Counter, defaultdict, deque
from random import Random

import numpy as np
import pytest

from jumar import Gate
from jumar.core.errors import BadInput
from jumar.gate import detectable_gain, forecast


def names(count):
    return [f"task-{index}" for index in range(count)]


def suite(*groups):
    """Pass rates by task, from pairs of (how many tasks, their rate)."""
    rates = [rate for count, rate in groups for _ in range(count)]
    return dict(zip(names(len(rates)), rates, strict=True))


def flaky(champion, candidate, seed=0):
    random, rates = Random(seed), {"champion": champion, "candidate": candidate}
    return lambda arm, task: float(random.random() < rates[arm][task])


def exact(champion, candidate):
    return lambda arm, task: (champion if arm == "champion" else candidate)[task]


def play(gate, score, cost=lambda arm, task: None, log=None):
    trial = gate.trial()
    while batch := trial.ask(64):
        for arm, task in batch:
            trial.tell(arm, task, score(arm, task), cost(arm, task))
        if log is not None:
            log += batch
    assert trial.done
    return trial


def share_promoted(tasks, score, trials, cost=lambda arm, task: None, **settings):
    gates = (Gate(tasks, seed, **settings) for seed in range(trials // 2))
    return np.mean([play(gate, score, cost).promote for gate in gates for _ in range(2)])


def at_most(alpha, trials):
    return alpha + 2.5 * math.sqrt(alpha * (1 - alpha) / trials)


MIXED = suite((70, 0.02), (30, 0.5), (20, 0.95))
BETTER = suite((45, 0.02), (25, 0.9), (30, 0.6), (20, 0.95))  # By 21 points.
WORSE = suite((70, 0.02), (30, 0.1), (20, 0.4))  # By 19 points.


@pytest.mark.parametrize("tasks", [5, 20, 100, 2000])
def test_an_unchanged_candidate_is_rarely_promoted(tasks):
    trials, shares = (40 if tasks == 2000 else 120), []
    for rate in (0.02, 0.2, 0.5, 0.8, 0.98):
        rates = suite((tasks, rate))
        shares.append(share_promoted(rates, flaky(rates, rates, seed=tasks), trials))
    assert max(shares) <= at_most(0.05, trials)
    assert np.mean(shares) <= at_most(0.05, 5 * trials)


def test_a_trade_off_with_no_net_gain_is_rarely_promoted():
    steady, noisy = suite((90, 0.0), (30, 1.0)), suite((90, 0.12), (30, 0.64))
    assert share_promoted(steady, flaky(steady, noisy), 400) <= at_most(0.05, 400)


def test_small_gains_do_not_hide_rare_large_losses():
    champion, candidate = suite((400, 0.9)), suite((380, 0.9 + 0.9 / 19), (20, 0.0))
    assert share_promoted(champion, exact(champion, candidate), 100) <= at_most(0.05, 100)


def test_alpha_sets_the_false_promotion_rate():
    strict, loose = (share_promoted(MIXED, flaky(MIXED, MIXED), 300, alpha=alpha) for alpha in (0.001, 0.2))
    assert strict <= 1 / 300
    assert 0.08 <= loose <= at_most(0.2, 300)


def test_power_follows_its_setting():
    candidate = suite((55, 0.02), (15, 0.82), (30, 0.5), (20, 0.95))  # Better by 10 points.
    usual, high = (share_promoted(MIXED, flaky(MIXED, candidate), 200, power=power) for power in (0.8, 0.98))
    assert 0.73 <= usual < high
    assert high >= 0.93


@pytest.mark.parametrize(("candidate", "outcome", "gain"), [(BETTER, "pass", 0.21), (WORSE, "fail", -0.19)])
def test_a_clear_case_stops_early_with_an_interval(candidate, outcome, gain):
    gate, score = Gate(MIXED), flaky(MIXED, candidate)
    trials = [play(gate, score) for _ in range(20)]
    verdicts = [trial.verdict for trial in trials]
    assert sum(verdict.outcome == outcome for verdict in verdicts) >= 17
    assert sum(verdict.low <= gain <= verdict.high for verdict in verdicts) >= 15
    assert all(verdict.low > 0 for verdict in verdicts if verdict.passed)
    assert np.mean([trial.episodes for trial in trials]) < len(MIXED) / 2


def test_a_large_suite_is_not_run_whole():
    champion, candidate = suite((1500, 0.05), (500, 0.9)), suite((1500, 0.4), (500, 0.9))
    trial = play(Gate(champion), flaky(champion, candidate))
    assert trial.promote
    assert trial.episodes < 300


def test_a_small_suite_is_run_again_for_power():
    champion, candidate = suite((16, 0.3)), suite((16, 0.65))
    assert share_promoted(champion, flaky(champion, candidate), 60) >= 0.85  # One pass would find 60%.


def test_fractional_scores():
    random = Random(0)
    level = {task: random.uniform(0.2, 0.7) for task in names(80)}

    def graded(gain):
        return lambda arm, task: level[task] + random.uniform(-0.15, 0.15) + gain * (arm == "candidate")

    assert share_promoted(level, graded(0), 100) <= at_most(0.05, 100)
    assert share_promoted(level, graded(0.12), 40) >= 0.8


def test_paraphrases_are_not_independent_evidence():
    tasks = names(120)
    clusters = {task: index // 10 for index, task in enumerate(tasks)}
    promoted = Counter()
    for seed in range(120):
        random = Random(seed)
        luck = {(arm, cluster): random.random() < 0.5 for arm in ("champion", "candidate") for cluster in range(12)}
        for known in (clusters, None):
            gate = Gate(tasks, seed, clusters=known, repeatable=True)
            promoted[bool(known)] += play(gate, lambda arm, task, luck=luck: luck[arm, clusters[task]]).promote
    assert promoted[True] / 120 <= at_most(0.05, 120) < promoted[False] / 120


@pytest.mark.parametrize("alpha", [0.001, 0.05, 0.2])
@pytest.mark.parametrize("repeatable", [False, True])
def test_can_promote_says_whether_a_perfect_candidate_would_be(alpha, repeatable):
    answers = set()
    for count in range(1, 15):
        gate = Gate(names(count), alpha=alpha, repeatable=repeatable)
        assert play(gate, lambda arm, task: arm == "candidate").promote == gate.can_promote
        answers.add(gate.can_promote)
    assert answers == {False, True}


def test_many_tasks_in_two_clusters_cannot_promote():
    assert not Gate(names(100), clusters={task: len(task) for task in names(100)}).can_promote


@pytest.mark.parametrize("flagged", [False, True])
@pytest.mark.parametrize(("won", "lost"), [(1, 0), (2, 0), (8, 6), (22, 20)])
def test_a_net_gain_of_two_tasks_never_promotes_a_repeatable_agent(flagged, won, lost):
    champion = suite((70, 0), (30, 1))
    candidate = suite((70 - won, 0), (won, 1), (lost, 0), (30 - lost, 1))
    assert share_promoted(champion, exact(champion, candidate), 60, repeatable=flagged) == 0


@pytest.mark.parametrize(("flagged", "spare"), [(True, 0), (False, 15)])
def test_a_repeatable_agent_is_not_paid_for_twice(flagged, spare):
    champion, candidate = suite((15, 0), (15, 1)), suite((9, 0), (6, 1), (3, 0), (12, 1))
    for seed in range(10):
        log = []
        play(Gate(champion, seed, repeatable=flagged), exact(champion, candidate), log=log)
        assert len(log) - len(set(log)) <= spare


def test_a_repeatable_candidate_stops_early_both_ways():
    champion, better = suite((102, 0), (3, 1)), suite((73, 0), (32, 1))
    gate = Gate(champion, repeatable=True)
    for candidate, promote in ((better, True), (champion, False)):
        log = []
        assert play(gate, exact(champion, candidate), log=log).promote == promote
        assert sum(arm == "candidate" for arm, _ in log) < 45
    assert all(arm == "candidate" for arm, _ in log)


def test_an_outage_is_retried_and_changes_nothing():
    def once_out(arm, task):
        if task.endswith("7") and (arm, task) not in seen:
            seen.add((arm, task))
            return None
        return score(arm, task)

    champion, candidate, seen = suite((100, 0)), suite((60, 0), (40, 1)), set()
    score = exact(champion, candidate)
    assert play(Gate(champion), once_out).verdict == play(Gate(champion), score).verdict
    assert seen


def test_a_total_outage_is_invalid_and_soon_over():
    gate = Gate(names(2000))
    trial = play(gate, lambda arm, task: None)
    assert (trial.verdict.outcome, trial.verdict.difference) == ("invalid", None)
    assert trial.episodes < 150
    assert play(gate, lambda arm, task: arm == "candidate").promote


def test_losing_over_a_fifth_is_invalid_however_clear_the_gain():
    random = Random(0)
    trial = play(Gate(names(100)), lambda arm, task: None if random.random() < 0.35 else arm == "candidate")
    assert trial.verdict.outcome == "invalid"
    assert "no score" in trial.verdict.reason


@pytest.mark.parametrize("arm", ["champion", "candidate"])
@pytest.mark.parametrize(("won", "outcome"), [(4, "invalid"), (60, "pass")])
def test_a_verdict_must_hold_whichever_way_the_lost_episodes_fell(arm, won, outcome):
    arms = {"champion": suite((100, 0)), "candidate": suite((won + 4, 1), (96 - won, 0))}
    arms[arm] |= dict.fromkeys(names(4))
    gate = Gate(names(100), repeatable=True, min_gain=0.02, power=0.999)  # Slow to give up.
    assert play(gate, exact(**arms)).verdict.outcome == outcome


def test_an_upward_drift_rebuilds_the_bank_and_does_not_promote():
    drifted, verdicts = suite((35, 0.02), (35, 0.9), (30, 0.8), (20, 0.95)), []
    for seed in range(40):
        gate = Gate(MIXED, seed)
        before = flaky(MIXED, MIXED, seed)
        for _ in range(2):
            play(gate, before)
        verdicts.append(play(gate, flaky(drifted, drifted, seed + 100)).verdict)
    assert sum(verdict.passed for verdict in verdicts) <= 6
    assert sum("drifted" in verdict.reason for verdict in verdicts) >= 32


def test_a_drift_of_20_points_is_seldom_taken_for_a_gain():
    before, promoted = suite((70, 0.02), (30, 0.5), (20, 0.95)), 0
    after = suite((40, 0.02), (30, 0.82), (30, 0.5), (20, 0.95))
    for seed in range(120):
        gate = Gate(before, seed)
        for earlier in range(2):
            play(gate, flaky(before, before, seed + 1000 * earlier))
        promoted += play(gate, flaky(after, after, seed + 5000)).promote
    assert promoted <= 24


def test_a_downward_drift_is_noticed_too():
    before, after, noticed = suite((40, 0.05), (80, 0.9)), suite((80, 0.05), (40, 0.9)), 0
    for seed in range(20):
        gate, score = Gate(before, seed), flaky(after, after, seed)
        play(gate, flaky(before, before, seed))
        noticed += any("drifted" in play(gate, score).verdict.reason for _ in range(6))
    assert noticed >= 15


@pytest.mark.parametrize("told", [False, True])
def test_cheap_evidence_is_preferred(told):
    costs, log = {task: 1 + 19 * (index % 2) for index, task in enumerate(MIXED)}, []
    gate, score = Gate(MIXED, costs=None if told else costs), flaky(MIXED, MIXED)
    for _ in range(10):
        play(gate, score, lambda arm, task: costs[task] if told else None, log)
    assert np.mean([costs[task] > 1 for arm, task in log if arm == "candidate"]) < 0.35


def priced(saving):
    random = Random(1)
    return lambda arm, task: random.uniform(50, 150) * (1 - saving * (arm == "candidate"))


def test_the_cheaper_goal_needs_both_a_saving_and_no_loss():
    at_the_margin = suite((70, 0.02), (30, 0.3), (20, 0.95))
    assert share_promoted(MIXED, flaky(MIXED, MIXED), 40, priced(0.3), goal="cheaper", margin=0.1) >= 0.65
    assert share_promoted(MIXED, exact(MIXED, MIXED), 10, priced(0.5), goal="cheaper", repeatable=True) == 1
    assert share_promoted(MIXED, flaky(MIXED, BETTER), 120, priced(0), goal="cheaper") <= at_most(0.05, 120)
    assert share_promoted(MIXED, flaky(MIXED, at_the_margin), 120, priced(0.3), goal="cheaper") <= at_most(0.05, 120)


def test_the_cheaper_goal_without_costs_is_invalid():
    verdict = play(Gate(MIXED, goal="cheaper"), flaky(MIXED, MIXED)).verdict
    assert verdict.outcome == "invalid"
    assert "needs costs" in verdict.reason


@pytest.mark.parametrize("seed", range(4))
def test_recorded_episodes_replay_at_any_ask_size_and_in_any_order(seed):
    random, recorded, verdicts = Random(seed), defaultdict(deque), []

    def recording(score):
        def run(arm, task):
            recorded[arm, task].append(None if random.random() < 0.05 else score(arm, task))
            return recorded[arm, task][-1]

        return run

    def cost(arm, task):
        return len(task) ** 9

    gate = Gate(MIXED, seed)
    for candidate in (MIXED, BETTER, WORSE, WORSE, BETTER):
        verdicts.append(play(gate, recording(flaky(MIXED, candidate, seed)), cost).verdict)

    gate = Gate(reversed(MIXED), seed)
    for verdict in verdicts:
        trial, in_flight = gate.trial(), []
        while not trial.done:
            in_flight += trial.ask(random.randint(1, 5))
            arm, task = in_flight.pop(random.randrange(len(in_flight)))
            trial.tell(arm, task, recorded[arm, task].popleft(), cost(arm, task))
        assert trial.verdict == verdict
        assert trial.ask(1) == in_flight == []
    assert not any(recorded.values())


def test_the_arms_take_turns_from_the_start():
    log = []
    play(Gate(MIXED), flaky(MIXED, MIXED), log=log)
    assert {arm for arm, _ in log[:8]} == {"champion", "candidate"}


def test_an_unfinished_trial_does_not_promote():
    trial = Gate(MIXED).trial()
    assert trial.ask(1000)
    assert (trial.ask(1), trial.done, trial.promote) == ([], False, False)


@pytest.mark.parametrize(
    ("tasks", "settings", "cause"),
    [
        ([], {}, "at least one task"),
        (["a", "b", "a"], {}, "'a' is listed 2 times"),
        (["a", ""], {}, "not empty"),
        ("abc", {}, "one string"),
        (["a"], {"seed": -1}, "seed"),
        (["a"], {"alpha": math.nan}, "alpha"),
        (["a"], {"power": 1}, "power"),
        (["a"], {"min_gain": 10}, "min_gain"),
        (["a"], {"margin": 0}, "margin"),
        (["a"], {"goal": "faster"}, "faster"),
        (["a"], {"costs": {"a": -1}}, "cost of task 'a'"),
    ],
)
def test_bad_settings_are_named(tasks, settings, cause):
    with pytest.raises(BadInput, match=cause):
        Gate(tasks, **settings)


def test_bad_answers_are_named_and_change_nothing():
    trial = Gate(MIXED).trial()
    [(arm, task)] = trial.ask(1)
    unasked = next(other for other in MIXED if other != task)
    for answer, cause in [
        (("referee", task, 1), "referee"),
        ((arm, "nowhere", 1), "unknown task 'nowhere'"),
        ((arm, unasked, 1), "not asked"),
        ((arm, task, math.nan), "score"),
        ((arm, task, 1.5), "from 0 to 1"),
        ((arm, task, "1"), "score"),
        ((arm, task, 1, math.inf), "cost"),
    ]:
        with pytest.raises(BadInput, match=cause):
            trial.tell(*answer)
    with pytest.raises(BadInput, match="1 or more"):
        trial.ask(0)
    trial.tell(arm, task, np.True_)
    assert trial.episodes == 1
    with pytest.raises(BadInput, match="already told"):
        trial.tell(arm, task, 1)


def test_a_forecast_matches_the_gate():
    none, wanted, large = (forecast(MIXED, gain, trials=100) for gain in (0, 0.1, 0.3))
    assert none.power <= at_most(0.05, 100)
    assert 0.65 <= wanted.power <= 0.92 < large.power
    assert large.episodes < wanted.episodes < 2 * len(MIXED)


def test_a_budget_raises_the_detectable_gain():
    past = {task: [rate > 0.3, rate > 0.7] for task, rate in MIXED.items()}
    free, tight = (detectable_gain(past, budget=budget, trials=30) for budget in (None, 100))
    assert free.gain < tight.gain
    assert tight.episodes <= 100 < free.episodes
    assert detectable_gain({"a": 0.5, "b": 0.5}) is None


@pytest.mark.parametrize(("past", "cause"), [({}, "at least one"), ({"a": []}, "no past"), ({"a": [2]}, "from 0 to 1")])
def test_bad_past_results_are_named(past, cause):
    with pytest.raises(BadInput, match=cause):
        forecast(past, 0.1)
