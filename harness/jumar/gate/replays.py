"""Runs an arm again, to learn its noise and whether the bank still describes the champion."""

import math

import numpy as np

from jumar.gate.episodes import Asking, Episodes
from jumar.gate.estimate import Estimate
from jumar.gate.records import Bank, Record
from jumar.gate.trial import Arm

AUDIT_ROUND = 16
# Values of z. The bar is lower once the whole bank has been rerun, because no more evidence will come.
HINT_PER_ROUND, DRIFT_SHOWN, DRIFT_SHOWN_BY_ALL = 0.35, 2.3, 1.65


def replay(
    episodes: Episodes, arm: Arm, record: Record, seen: Estimate, count: int, rng: np.random.Generator
) -> Asking[tuple[float, float]]:
    """Reruns `count` of the units on which the arms disagreed.

    The share of the disagreement that the arm takes back, times its mean square, estimates the arm's
    noise. The units were chosen by their first result, so these runs never enter the estimated gain.
    Returns how much was taken back, and out of how much, on the units that moved the way the gain did.
    """
    units = seen.units
    claims = seen.weights * np.abs(seen.moves)
    # An exponential race draws without replacement, in proportion to the claims.
    chosen = np.argsort(rng.exponential(size=len(units)) / np.maximum(claims, 1e-12))[:count]
    if claims.any():
        chosen = chosen[claims[chosen] > 0]
    runs = yield from episodes.run(arm, units[chosen].tolist())

    moves, towards_other_arm = seen.moves[chosen], 1 if arm == "champion" else -1
    taken_back = np.abs(moves)  # A lost replay confirms nothing, so it counts as noise.
    for place, (unit, run) in enumerate(zip(units[chosen], runs, strict=True)):
        record.note_repeat(unit, run)
        if not run.lost and not record.lost[unit]:
            change = run.score - record.total[unit] / record.runs[unit]
            taken_back[place] = towards_other_arm * np.sign(moves[place]) * change
    record.replays += len(runs)
    if moves.any():
        record.replayed_noise += len(runs) * seen.disagreement * float(taken_back.sum() / np.abs(moves).sum())
    with_the_gain = moves * seen.gain > 0
    return float(taken_back[with_the_gain].sum()), float(np.abs(moves[with_the_gain]).sum())


def has_drifted(episodes: Episodes, bank: Bank, upward: bool, rng: np.random.Generator) -> Asking[bool]:
    """Compares fresh champion runs of random units with the bank, for as long as the hint of a shift grows."""
    order = rng.permutation(bank.size)
    shift = squares = z = 0.0
    for rounds, start in enumerate(range(0, bank.size, AUDIT_ROUND), 1):
        units = order[start : start + AUDIT_ROUND]
        runs = yield from episodes.run("champion", units.tolist())
        for unit, banked, run in zip(units, bank.champion.means(units, 0), runs, strict=True):
            if not run.lost and not bank.champion.lost[unit]:
                shift += run.score - banked
                squares += (run.score - banked) ** 2
        z = (shift if upward else -shift) / math.sqrt(squares) if squares else 0.0
        if not HINT_PER_ROUND * rounds <= z < DRIFT_SHOWN:
            return z >= DRIFT_SHOWN
    return z >= DRIFT_SHOWN_BY_ALL
