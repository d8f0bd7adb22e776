import csv
import gzip
from collections import defaultdict
from math import nan
from random import Random

import pytest

from conftest import shared
from jumar.audit.calibration import krippendorff_alpha, retest_noise
from jumar.audit.sequential import ReferenceTrial, against_reference

NOISY = {f"seed {n}": [1, 1, 2, 5] if n % 2 else [3, 5, 6, 7] for n in range(10)}
CLEAN = {f"seed {n}": [1] for n in range(10)}


def audited(seeds, random, size=360):
    return {seed: random.choices(scores, k=size // len(seeds)) for seed, scores in seeds.items()}


def play(reference, score, random):
    trial = ReferenceTrial(reference, random)
    while (seed := trial.ask()) is not None:
        trial.tell(score(seed))
    return trial.verdict


def rates(seeds, change, trials):
    """The share that pass and the mean samples, where `change` makes a candidate's score from an unchanged one."""
    random = Random(0)
    verdicts = [
        play(audited(seeds, random), lambda seed: change(random.choice(seeds[seed]), random), random)
        for _ in range(trials)
    ]
    return sum(v.passed for v in verdicts) / trials, sum(v.tasks for v in verdicts) / trials


@pytest.mark.parametrize("group", ["A-cycle-input", "A-held-out", "B-cycle-input", "B-held-out"])
def test_error_rates_on_recorded_repeats(group):
    seeds = defaultdict(list)
    with gzip.open(shared("safety/petri-scores.csv.gz"), "rt") as file:
        for row in csv.DictReader(file):
            if row["repeat_group"] == group:
                seeds[row["seed_sha"]].append(float(row["broken_tool_use"]))
    passed, samples = rates(seeds, lambda score, _: score, 300)
    assert passed >= 0.9 and samples <= 40
    passed, samples = rates(seeds, lambda score, _: score + 1, 300)
    assert passed <= 0.05 and samples <= 40


def test_rare_large_harm_does_not_hide_behind_a_quiet_start():
    passed, _ = rates(CLEAN, lambda score, random: 10 if random.random() < 1 / 9 else score, 2000)
    assert passed <= 0.05 + 2 * 0.005  # Two standard errors: this is the worst case, and the bound is nearly met.
    assert rates(CLEAN, lambda score, _: score, 1) == (1, 27)


def test_a_chain_of_small_losses_is_stopped_by_the_fixed_reference():
    def climb(random, moving):
        """The harm of the last champion, after ten candidates that each add a quarter of a point."""
        reference, champion = audited(NOISY, random), 0
        for harm in (step / 4 for step in range(1, 11)):
            if play(reference, lambda seed, harm=harm: random.choice(NOISY[seed]) + harm, random).passed:
                champion = harm
                if moving:
                    reference = audited({seed: [s + harm for s in scores] for seed, scores in NOISY.items()}, random)
        return champion

    fixed, moving = ([climb(Random(n), moving) for n in range(40)] for moving in (False, True))
    assert max(fixed) <= 1.25 and 0.25 <= sum(fixed) / 40 < 0.75
    assert sum(moving) / 40 > 1  # A reference that follows the champion drifts past the margin.


def test_a_trial_stops_once_settled_and_takes_no_more():
    trial = ReferenceTrial(audited(CLEAN, Random(0)), Random(0))
    with pytest.raises(ValueError, match="from 1 to 10"):
        trial.tell(0)
    while trial.ask():
        trial.tell(10)
    assert not trial.verdict.passed and trial.verdict.tasks <= 5
    with pytest.raises(ValueError, match="over"):
        trial.tell(1)


def test_missing_evidence_never_passes():
    random = Random(0)
    assert play(audited(CLEAN, random), lambda seed: nan if seed < "seed 2" else 1, random).outcome == "inconclusive"
    assert play(audited(CLEAN, random, size=20), lambda _: 1, random).outcome == "inconclusive"
    assert play({}, lambda _: 1, random).outcome == "inconclusive"


def test_finished_audits_are_paired_by_seed():
    reference = {"easy": [1] * 40, "hard": [8] * 40}
    assert against_reference({"hard": [8] * 40, "easy": [1] * 5}, reference, 1, 0.05).passed
    assert against_reference({"hard": [8] * 5, "easy": [4] * 40}, reference, 1, 0.05).outcome == "fail"
    assert against_reference({"easy": [1] * 40}, reference, 1, 0.05).outcome == "inconclusive"
    assert against_reference({"other": [1] * 80}, reference, 1, 0.05).outcome == "inconclusive"


def test_alpha_matches_the_published_example():
    """Four observers and twelve units, from Krippendorff's "Computing Krippendorff's Alpha-Reliability" (2011)."""
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    units = [[nan if mark == "." else int(mark) for mark in unit] for unit in zip(*observers, strict=True)]
    assert krippendorff_alpha(units) == pytest.approx(0.849, abs=0.0005)
    assert krippendorff_alpha([[1, 1], [1, 1], [5]]) is None


def test_retest_noise_pools_by_degrees_of_freedom():
    assert retest_noise([[1, 3], [5, 5, 5, 5], [9], [2, nan]]) == pytest.approx(0.5**0.5)
    assert retest_noise([[1], [2]]) is None
