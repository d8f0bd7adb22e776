"""Runs an arm again, to learn its noise."""

import numpy as np

from jumar.gate.episodes import Asking, Episodes
from jumar.gate.estimate import Estimate
from jumar.gate.records import Record, Run
from jumar.gate.trial import Arm


def replay(
    episodes: Episodes, arm: Arm, record: Record, seen: Estimate, count: int, rng: np.random.Generator
) -> Asking[dict[int, Run]]:
    """Reruns `count` of the units on which the arms disagreed.

    The share of the disagreement that the arm takes back, times its mean square, estimates the arm's
    noise. The units were chosen by their first result, so these runs never enter the estimated gain.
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
    return dict(zip(units[chosen].tolist(), runs, strict=True))
