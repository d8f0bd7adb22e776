"""The statistics behind a verdict on two finished runs."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from jumar.core.settings import GateSettings
from jumar.paired import compare_scores, tally, tally_rows

BETTER, NO_WORSE = GateSettings(), GateSettings(goal="no-worse")


def run(scores):
    """From one score, or a row of trials, for each task."""
    table = np.array(scores, float).reshape(len(scores), -1)
    return tally_rows([str(n) for n in range(len(table))], np.arange(len(table)).repeat(table.shape[1]), table.ravel())


def verdict(base, new, gate=BETTER, clusters=None):
    return compare_scores(run(base), run(new), gate, clusters or {})


def counted(wins, losses, ties, gate=BETTER):
    return verdict([0] * wins + [1] * (losses + ties), [1] * wins + [0] * losses + [1] * ties, gate)


@pytest.mark.parametrize("alpha", [0.01, 0.05, 0.2])
def test_a_pass_is_never_given_where_mcnemars_exact_test_withholds_it(alpha):
    for wins, losses, ties in product(range(1, 30), range(15), (0, 3, 300)):
        exact = binom.sf(wins - 1, wins + losses, 0.5)
        passed = counted(wins, losses, ties, GateSettings(alpha=alpha)).passed
        assert not passed or exact <= alpha, (wins, losses, ties)
        assert passed or exact > alpha / 15, (wins, losses, ties)


@pytest.mark.parametrize("tasks", [10, 45, 60, 130, 600])
def test_a_loss_as_large_as_the_margin_passes_no_worse_at_most_alpha_of_the_time(tasks):
    passing = [lost for lost in range(tasks // 10) if counted(0, lost, tasks - lost, NO_WORSE).passed]
    assert binom.pmf(passing, tasks, 0.05).sum() <= 0.05
    assert bool(passing) == (tasks > 60)


@pytest.mark.parametrize(
    ("tasks", "base_trials", "new_trials", "rate"), [(12, 1, 1, 0.5), (40, 8, 1, 0.9), (80, 3, 3, 0.1)]
)
def test_an_unchanged_system_passes_at_most_alpha_of_the_time(tasks, base_trials, new_trials, rate):
    random = np.random.default_rng(0)
    draws = ((random.random((tasks, trials)) < rate for trials in (base_trials, new_trials)) for _ in range(1000))
    assert np.mean([verdict(*draw).passed for draw in draws]) <= 0.05


def test_repeated_trials_and_paraphrases_are_not_more_tasks():
    assert verdict([[0] * 100] * 3, [[1] * 100] * 3).outcome == "inconclusive"
    assert verdict([0] * 60, [1] * 60).passed
    assert verdict([0] * 60, [1] * 60, clusters={str(n): str(n % 3) for n in range(60)}).outcome == "inconclusive"


def test_a_small_steady_gain_in_fractional_scores_is_shown():
    assert verdict([0.5] * 20, [0.55, 0.6] * 10).passed


def test_a_loss_that_is_shown_fails_no_worse_even_within_the_margin():
    assert counted(0, 20, 1980, NO_WORSE).outcome == "fail"


scores = st.lists(st.tuples(*[st.sampled_from([0, 0.5, 1, 1, 0, None])] * 2), min_size=1, max_size=8)


@given(scores, st.integers(0, 30), st.integers(0, 60), st.sampled_from([BETTER, NO_WORSE]))
def test_a_verdict_holds_however_the_lost_episodes_fell(pairs, wins, ties, gate):
    pairs = pairs + [(0, 1)] * wins + [(1, 1)] * ties
    given_verdict = verdict(*zip(*pairs, strict=True), gate)
    flat = [score for pair in pairs for score in pair]
    if given_verdict.outcome != "invalid":
        assert given_verdict.low <= given_verdict.high
        for fell in product((0, 1), repeat=flat.count(None)):
            fills = iter(fell)
            whole = [next(fills) if score is None else score for score in flat]
            assert verdict(whole[::2], whole[1::2], gate).outcome == given_verdict.outcome


def test_a_run_that_lost_over_a_fifth_is_invalid_however_clear_the_rest():
    assert verdict([0] * 100, [1] * 80 + [None] * 20).passed
    assert verdict([0] * 100, [1] * 79 + [None] * 21).outcome == "invalid"
    dropped = tally((str(n), 1) for n in range(79))
    assert compare_scores(run([0] * 100), dropped, BETTER, {}).outcome == "invalid"
