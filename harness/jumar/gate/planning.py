"""What a suite can detect and at what price, found by running the real gate on simulated agents."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np

from jumar.core.errors import BadInput
from jumar.gate.gate import Gate
from jumar.gate.settings import checked
from jumar.gate.trial import Trial

Past = Mapping[str, float | Sequence[float]]
Rates = dict[str, float]

GAINS = (0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1, 0.12, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.75)
BROKEN_PER_GAIN = 0.5  # A real change also breaks tasks, which makes its gain harder to see.
SAVING = 0.2  # Of a simulated candidate, for the goal "cheaper".
EPISODES_PER_TRIAL = 400  # Past this mean, fewer trials are simulated, so that an answer stays quick.


@dataclass(frozen=True)
class Forecast:
    """For candidates truly better by `gain`: the share promoted, and mean episodes per verdict in both arms."""

    gain: float
    power: float
    episodes: float
    trials: int

    @property
    def power_error(self) -> float:
        """The standard error that the simulation leaves in `power`."""
        return math.sqrt(self.power * (1 - self.power) / self.trials)


def forecast(
    past: Past, gain: float, *, candidates: int = 5, trials: int = 250, seed: int = 0, **settings: Any
) -> Forecast:
    """Simulates about `trials` verdicts, `candidates` to a champion. `settings` go to `Gate`.

    `past` maps each task to the champion's pass rate or its past scores. A gain for which the
    champion leaves no room is cut to what is left.
    """
    champion = _rates(past)
    mean = sum(champion.values()) / len(champion)
    gain = min(max(checked("gain", gain, -1, 1), -mean), 1 - mean)
    checked("candidates", candidates, 1)
    checked("trials", trials, 1)
    random = Random(seed)
    played: list[tuple[bool, int]] = []
    while len(played) < trials and sum(episodes for _, episodes in played) < trials * EPISODES_PER_TRIAL:
        gate = Gate(champion, random.getrandbits(32), **settings)
        for _ in range(int(candidates)):
            trial = gate.trial()
            _play(trial, champion, _changed(champion, gain, random), random, settings)
            played.append((trial.promote, trial.episodes))
    power, episodes = np.mean(played, axis=0).tolist()
    return Forecast(gain, power, episodes, len(played))


def detectable_gain(past: Past, *, budget: float | None = None, **settings: Any) -> Forecast | None:
    """The smallest `min_gain` that is found at the wanted power, or None if none is.

    `budget` bounds the mean episodes per verdict. The other arguments are those of `forecast`.
    """
    if settings.get("goal", "better") != "better":
        raise BadInput("a detectable gain needs the goal 'better'; for 'cheaper', forecast a gain of 0")
    limit = math.inf if budget is None else checked("budget", budget, 1)
    room = 1 - float(np.mean(list(_rates(past).values())))
    gains, best = [gain for gain in GAINS if gain <= room + 1e-9], None
    while gains:
        middle = len(gains) // 2
        options: dict[str, Any] = {"trials": 80, **settings, "min_gain": gains[middle]}
        found = forecast(past, gains[middle], **options)
        # The gate aims at the wanted power exactly, so half of all simulations fall just short of it.
        if found.power + 2 * found.power_error >= settings.get("power", 0.8) and found.episodes <= limit:
            gains, best = gains[:middle], found
        else:
            gains = gains[middle + 1 :]
    return best


def _rates(past: Past) -> Rates:
    if not past:
        raise BadInput("a forecast needs past results for at least one task")
    rates = {}
    for task, given in past.items():
        scores = list(given) if isinstance(given, Sequence | np.ndarray) else [given]
        if not scores:
            raise BadInput(f"task {task!r} has no past score")
        rates[task] = sum(checked(f"a past score of task {task!r}", score, 0, 1) for score in scores) / len(scores)
    return rates


def _changed(champion: Rates, gain: float, random: Random) -> Rates:
    """Breaks some tasks outright and fixes others, for a net change of `gain`."""
    tasks, passes = len(champion), sum(champion.values())
    room = min(passes + min(gain, 0) * tasks, tasks - passes - max(gain, 0) * tasks)
    both_ways = math.floor(min(BROKEN_PER_GAIN * abs(gain) * tasks, room / 2))
    to_fix, to_break = both_ways + max(gain, 0) * tasks, both_ways - min(gain, 0) * tasks
    candidate = dict(champion)
    for task in random.sample(list(champion), tasks):
        rate = champion[task]
        if to_fix > 0 and rate < 1 and (to_break <= 0 or random.random() > rate):
            change = min(1 - rate, to_fix)
            to_fix -= change
        else:
            change = -min(rate, to_break)
            to_break += change
        candidate[task] = rate + change
    return candidate


def _play(trial: Trial, champion: Rates, candidate: Rates, random: Random, settings: Mapping[str, Any]) -> None:
    exact, priced = settings.get("repeatable", False), settings.get("goal") == "cheaper"
    arms = {"champion": (champion, 1.0), "candidate": (candidate, 1 - SAVING)}
    while batch := trial.ask(len(champion)):
        for arm, task in batch:
            rates, price = arms[arm]
            score = min(1.0, rates[task]) if exact else float(random.random() < rates[task])
            trial.tell(arm, task, score, price * random.uniform(0.5, 1.5) if priced else None)
