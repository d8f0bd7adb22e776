"""Does the bank still describe the champion? Two sequential likelihood-ratio tests, the cheap one first."""

import math
from collections.abc import Mapping

import numpy as np

from jumar.gate.episodes import Asking, Episodes
from jumar.gate.estimate import Estimate
from jumar.gate.records import Bank, Run

# The chance that the champion follows the candidate on a unit: by luck, before any history, and after a drift.
BY_LUCK, BY_DRIFT = 0.22, 0.55
MOST_PROBES, AUDIT_ROUND = 16, 8
SMALLEST_SHIFT = 0.15  # Auditing for less would cost more than a new bank.
# Log odds of drift.
CLEARED, SUSPECT, SHOWN, SHOWN_BY_ALL = -1.6, 2.5, 3.0, 1.0


def champion_follows(
    episodes: Episodes, bank: Bank, inherited: int, seen: Estimate, replayed: Mapping[int, Run]
) -> Asking[bool]:
    """Reruns units that moved the way the gain did. Those that no earlier candidate moved tell the most."""
    moved = (seen.moves * seen.gain > 0) & (seen.units < inherited)
    units, moves = seen.units[moved], seen.moves[moved]
    banked, tries = bank.champion.means(units, 1), bank.earlier_runs[units]
    earlier_moves = np.clip((bank.earlier_total[units] - tries * banked) / moves, 0, tries)
    luck = np.minimum((earlier_moves + BY_LUCK) / (tries + 1), BY_DRIFT)

    def evidence(place: int, run: Run) -> float:
        if run.lost:
            return 0.0
        followed = min(1.0, max(0.0, float((run.score - banked[place]) / moves[place])))
        chance = float(luck[place])
        return followed * math.log(BY_DRIFT / chance) + (1 - followed) * math.log((1 - BY_DRIFT) / (1 - chance))

    odds = sum(evidence(place, replayed[unit]) for place, unit in enumerate(units.tolist()) if unit in replayed)
    unasked = [place for place in np.argsort(luck, kind="stable").tolist() if units[place] not in replayed]
    for place in unasked[:MOST_PROBES]:
        if not CLEARED < odds < SHOWN or luck[place] == BY_DRIFT:
            break
        [run] = yield from episodes.run("champion", [int(units[place])])
        bank.champion.note_repeat(int(units[place]), run)
        odds += evidence(place, run)
    return odds > SUSPECT


def has_drifted(episodes: Episodes, bank: Bank, inherited: int, gain: float, rng: np.random.Generator) -> Asking[bool]:
    """Reruns random units of the `inherited` bank, to weigh no shift against one that explains most of `gain`."""
    shift = math.copysign(max(SMALLEST_SHIFT, 0.7 * abs(gain) * bank.size / inherited), gain)
    order = rng.permutation(inherited)
    changes: list[float] = []
    odds = 0.0
    for start in range(0, inherited, AUDIT_ROUND):
        units = order[start : start + AUDIT_ROUND]
        runs = yield from episodes.run("champion", units.tolist())
        for unit, banked, run in zip(units, bank.champion.means(units, 0), runs, strict=True):
            if not run.lost and not bank.champion.lost[unit]:
                changes.append(run.score - banked)
        # One imagined round of the shift keeps a few equal runs from looking certain.
        variance = (sum(change**2 for change in changes) + abs(shift) * AUDIT_ROUND) / (len(changes) + AUDIT_ROUND)
        odds = shift * (sum(changes) - len(changes) * shift / 2) / variance
        if abs(odds) >= SHOWN:
            break
    return odds > SHOWN_BY_ALL
