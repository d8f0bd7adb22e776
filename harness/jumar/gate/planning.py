"""What a suite can detect and at what price, found by running the real gate on simulated agents."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jumar.gate.gate import Gate
from jumar.gate.settings import checked

Past = Mapping[str, float | Sequence[float]]


@dataclass(frozen=True)
class Forecast:
    """For candidates truly better by `gain`: the share promoted, and mean episodes per verdict in both arms."""

    gain: float
    power: float
    episodes: float


def forecast(past: Past, gain: float, *, candidates: int = 5, seed: int = 0, **settings: Any) -> Forecast:
    """`past` maps each task to the champion's pass rate or its past scores. `settings` go to `Gate`."""
    rates = np.array([checked(f"the rate of {task!r}", float(np.mean(past[task])), 0, 1) for task in past])
    index = {task: i for i, task in enumerate(past)}
    rng = np.random.default_rng(seed)
    promoted, episodes = [], []
    for _ in range(10):
        gate = Gate(past, int(rng.integers(2**31)), **settings)
        for _ in range(candidates):
            fixed = rng.random(len(rates)) * (1 - rates.mean()) < gain
            arms = {"champion": rates, "candidate": np.where(fixed, 1, rates)}
            trial = gate.trial()
            while batch := trial.ask(len(rates)):
                for arm, task in batch:
                    trial.tell(arm, task, float(rng.random() < arms[arm][index[task]]))
            promoted.append(trial.promote)
            episodes.append(trial.episodes)
    return Forecast(gain, float(np.mean(promoted)), float(np.mean(episodes)))


def detectable_gain(past: Past, *, budget: float | None = None, **settings: Any) -> Forecast | None:
    """The smallest gain found at the wanted power within `budget` episodes per verdict, or None if there is none."""
    affordable: Callable[[Forecast], bool] = lambda found: budget is None or found.episodes <= budget  # noqa: E731
    for gain in (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5):
        found = forecast(past, gain, **settings | {"min_gain": gain})
        if found.power >= settings.get("power", 0.8) and affordable(found):
            return found
    return None
