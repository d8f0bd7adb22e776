"""How noisy a suite is, what the gate can detect on it, and at what price. The gate's figures are simulated."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jumar.core.errors import BadInput
from jumar.core.settings import GateSettings, Limits
from jumar.core.words import percent
from jumar.gate import Forecast, detectable_gain, forecast
from jumar.paired import Scores

USUAL_FLIPS = 0.13  # How often two trials of a task disagree in MCPMark's published runs.
MOST_SIMULATED = 2000


def gate_options(gate: GateSettings, repeatable: bool) -> dict[str, Any]:
    goal = "cheaper" if gate.goal == "cheaper" else "better"
    return gate.model_dump(include={"alpha", "power", "min_gain", "margin"}) | {"goal": goal, "repeatable": repeatable}


@dataclass(frozen=True)
class Plan:
    """`past` holds pass or fail scores, perhaps of a sample of the `tasks`. `prices` are for one episode, by unit."""

    past: Scores
    tasks: int
    prices: Mapping[str, float]
    gate: GateSettings
    repeatable: bool = False

    def __post_init__(self) -> None:
        if not self.past.scored.any():
            raise BadInput("no episode has a score, so there is nothing to plan from")

    @cached_property
    def flips(self) -> float | None:
        """The chance that two trials of a task disagree, or None where no task was repeated."""
        passes, trials = (column[self.past.scored > 1] for column in (self.past.total, self.past.scored))
        if self.repeatable or not len(trials):
            return 0.0 if self.repeatable else None
        return float(np.mean(2 * passes * (trials - passes) / (trials * (trials - 1))))

    @cached_property
    def rates(self) -> dict[str, float]:
        """A pass rate for each task, with the observed mean and noise. Few trials alone look steadier than they are."""
        seen = np.sort(self.past.observed[self.past.scored > 0])
        count = min(self.tasks, MOST_SIMULATED)
        rates = seen[((np.arange(count) + 0.5) * len(seen) / count).astype(int)]
        mean, wanted = rates.mean(), USUAL_FLIPS if self.flips is None else self.flips
        if self.repeatable:
            rates = rates.round()
        elif spread := rates.var():
            rates = mean + (rates - mean) * np.sqrt(np.clip((mean * (1 - mean) - wanted / 2) / spread, 0, 1))
        return {str(task): float(rate) for task, rate in enumerate(rates)}

    def verdict_on(self, gain: float) -> Forecast:
        return forecast(self.rates, gain, **gate_options(self.gate, self.repeatable))

    def detectable(self, episodes: float | None) -> Forecast | None:
        options = gate_options(self.gate, self.repeatable) | {"goal": "better"}
        return (
            None if episodes is not None and episodes < 1 else detectable_gain(self.rates, budget=episodes, **options)
        )

    def affordable(self, budget: Limits, strict: bool = False) -> float | None:
        """Episodes within `budget`, or None if it sets no limit. A unit with no price is an error if `strict`."""
        limits = {unit: limit for unit, limit in budget if limit is not None}
        if strict and (unpriced := limits.keys() - self.prices.keys()):
            raise BadInput(
                f"these results do not say what an episode costs in {min(unpriced)}; give --episodes instead"
            )
        return min((limit / self.prices[unit] for unit, limit in limits.items() if self.prices.get(unit)), default=None)

    def summary(self) -> dict[str, Any]:
        null, gain = self.verdict_on(0), self.verdict_on(self.gate.min_gain)
        flips = USUAL_FLIPS if self.flips is None else self.flips
        return {
            "tasks": self.tasks,
            "score": float(np.nanmean(self.past.observed)),
            "flips": self.flips,
            "noise": float(np.sqrt(flips / self.tasks)),
            "gain": gain.gain,
            "power": gain.power,
            "episodes_for_a_gain": gain.episodes,
            "episodes_for_no_gain": null.episodes,
            "episode_price": dict(self.prices),
        }

    def lines(self, summary: Mapping[str, Any]) -> list[str]:
        noise = f"two trials of a task disagree {percent(self.flips)} of the time"
        if self.flips is None:
            noise = f"no task was repeated, so two trials are assumed to disagree {USUAL_FLIPS:.0%} of the time"
        episodes = int(self.past.scored.sum())
        return [
            f"Plan for {self.tasks} tasks, from {episodes} episodes that score {percent(summary['score'])}:",
            f"  Noise: {noise}. Two runs of one agent typically differ by {summary['noise'] * 100:.1f} points.",
            f"  A gain of {summary['gain'] * 100:.0f} points is promoted {summary['power']:.0%} of the time "
            f"(simulated), for about {self.price(summary['episodes_for_a_gain'])}.",
            f"  A candidate with no gain takes about {self.price(summary['episodes_for_no_gain'])}.",
        ]

    def price(self, episodes: float) -> str:
        shapes = {"usd": "${:,.2f}", "tokens": "{:,.0f} tokens"}
        costs = [shapes[unit].format(each * episodes) for unit, each in self.prices.items() if each and unit in shapes]
        return f"{episodes:,.0f} episodes" + (f" ({', '.join(costs)})" if costs else "")
