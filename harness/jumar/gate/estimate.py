"""The estimated gain and its variance. `docs/gate.md` has the formulas."""

import math
from dataclasses import dataclass

import numpy as np

from jumar.gate.records import Floats, Record
from jumar.gate.sample import Sample

MAX_DEPTH = 4
SMOOTHING = 2.0  # Runs at the predicted score that are added to each stratum, for its variance only.
LEAST_NOISE = 0.2  # The share of the variance within strata that counts as noise whatever the replays show.
# The share of the disagreement that is taken for an arm's noise, and how many replays that guess is worth.
# The candidate's guess is hopeful and light: it mostly decides when replays are worth their price.
CHAMPION_PRIOR, CANDIDATE_PRIOR = (0.4, 4.0), (0.05, 0.3)
UNRELATED_SHARE, UNRELATED_WEIGHT = 0.6, 8.0  # Arms that share no pattern of passes are probably all noise.


@dataclass(frozen=True)
class Question:
    """Is the gain above `null` and, if `priced`, is there a saving?

    `share_fixed` of the tasks are asked about as they are. The rest count as a sample of tasks like them.
    """

    null: float
    share_fixed: float
    repeatable: bool
    priced: bool


class Estimate:
    """One look at the evidence, with lost episodes counted against the candidate or, if `hopeful`, for it."""

    def __init__(
        self, sample: Sample, champion: Record, candidate: Record, question: Question, hopeful: bool = False
    ) -> None:
        self._question, self._depth = question, candidate.depth
        self._banked, self._suite = len(sample.strata), len(champion.runs)
        strata = sample.strata[sample.units]
        old = champion.means(slice(self._banked), 1 - hopeful)
        new = candidate.means(sample.units, hopeful)
        drawn = np.bincount(strata)
        shares = sample.sizes / self._banked

        self.units, self.tasks = sample.units, sample.tasks
        self.weights: Floats = (shares / drawn)[strata]
        self.moves: Floats = new - old[sample.units]
        self.gain = float(self.weights @ new - old.sum() / self._banked)
        self.wins = int(np.count_nonzero(self.moves > question.null))
        self.saving, self.saving_z = self._saving(champion, candidate, hopeful) if question.priced else (0.0, math.inf)
        # Half a disagreement is added, so that none seen is not taken for none possible.
        self.disagreement = float(self.weights @ self.moves**2) + 0.5 / self._banked / self._depth**2

        added = SMOOTHING * sample.predicted / self._depth
        runs = drawn + SMOOTHING / self._depth
        self._means = (np.bincount(strata, new) + added) / runs
        self._tops = (np.bincount(strata, new**2) + added) / runs / self._means
        spreads = self._means * (self._tops - self._means)
        self._shares = shares
        self._per_drawn, self._per_banked = shares / drawn, 1 / self._banked
        self._within = float(shares @ spreads)

        self._before, self._champion_depth = float(old.mean()), champion.depth
        after = min(1.0, max(0.0, self._before + self.gain))
        by_chance = max(self._before * (1 - after) + after * (1 - self._before), 1e-9)
        # Near 0 until the arms disagree almost as often as independent coins would, and then 1.
        self.unrelated = min(1.0, self.disagreement / by_chance) ** 5

        self._champion_noise = 0.0 if question.repeatable else self._noise(champion, *CHAMPION_PRIOR)
        self._candidate_noise = 0.0 if question.repeatable else self._noise(candidate, *CANDIDATE_PRIOR)
        factors, rest = self._variance_terms(self._candidate_noise)
        self.variance = float((shares * factors) @ spreads) + rest

        noise = self._champion_noise * champion.depth + self._candidate_noise * candidate.depth
        varied = max(0.0, self.disagreement - self._champion_noise - self._candidate_noise)
        self.least_variance = (noise / MAX_DEPTH + varied * (1 - question.share_fixed)) / self._suite

    @property
    def lead(self) -> float:
        return self.gain - self._question.null

    @property
    def z(self) -> float:
        return self.lead / math.sqrt(self.variance)

    def null_variance(self, all_noise: bool = False) -> float:
        """The variance if the lead were luck. With `all_noise`, nothing is assumed about the candidate's noise."""
        factors, rest = self._variance_terms(self._within if all_noise else self._candidate_noise)
        strata = list(
            zip(self._shares.tolist(), factors.tolist(), self._means.tolist(), self._tops.tolist(), strict=True)
        )
        rest += self._unlucky_bank()
        return _variance_without_lead(strata, rest, max(0.0, self.lead)) + self._unseen_losses()

    def _unlucky_bank(self) -> float:
        """A weak champion whose bank fell short by the lead is also noisier than that bank's repeats show."""
        if self._champion_depth == 1:
            return 0.0
        seen, true = (min(0.99, max(0.01, mean)) for mean in (self._before, self._before + max(0.0, self.lead)))
        return self._champion_noise / self._banked * max(0.0, true * (1 - true) / (seen * (1 - seen)) - 1)

    def _saving(self, champion: Record, candidate: Record, hopeful: bool) -> tuple[float, float]:
        """The share of the champion's cost that is saved, and its z."""
        old, new = (arm.cost[self.units] / arm.runs[self.units] for arm in (champion, candidate))
        # The cost of a lost episode is unknown, so it is taken to be as extreme as any that was seen.
        extreme = np.abs(np.nan_to_num(old - new)).max()
        terms = self.weights * np.nan_to_num(old - new, nan=extreme if hopeful else -extreme)
        if not terms.any():
            return 0.0, 0.0
        spent = float(self.weights @ np.nan_to_num(old))
        return float(terms.sum()) / spent if spent else -1.0, float(terms.sum() / np.linalg.norm(terms))

    def _noise(self, arm: Record, share: float, weight: float) -> float:
        """The variance of a unit's mean score from one attempt at the suite to the next."""
        if arm.depth > 1:
            return (arm.variance_within() + 0.5 / self._suite) / arm.depth
        share += (UNRELATED_SHARE - share) * self.unrelated
        weight += UNRELATED_WEIGHT * self.unrelated
        return max(0.0, arm.replayed_noise + weight * share * self.disagreement) / (arm.replays + weight)

    def _variance_terms(self, candidate_noise: float) -> tuple[Floats, float]:
        """The variance is the sum over strata of share x factor x spread, plus a rest."""
        if not self._question.repeatable:
            candidate_noise = min(self._within, max(candidate_noise, self._within * LEAST_NOISE / self._depth))
        lasting = 1 - candidate_noise / self._within
        factors = np.maximum(self._per_drawn - lasting * self._per_banked, 0)
        varied = max(0.0, self.disagreement - self._champion_noise - candidate_noise)
        unbanked = 1 / self._banked - self._question.share_fixed / self._suite
        return factors, self._champion_noise / self._banked + varied * unbanked

    def _unseen_losses(self) -> float:
        """Many small gains can be undone by a few whole losses, which leave no trace until one is drawn."""
        gains = np.maximum(self.moves - self._question.null, 0)
        typical = float(self.weights @ gains**2) / max(float(self.weights @ gains), 1e-12)
        return max(0.0, self.lead) * max(0.0, 1 / self._depth - typical) / self._banked


def _variance_without_lead(strata: list[tuple[float, float, float, float]], rest: float, lead: float) -> float:
    """Lowers each stratum's mean as the likeliest fit with no lead would, and returns the variance there.

    Scores fall to zero, which is the noisiest way to lower a mean. For passes and failures this is the score test.
    """
    low, high = 0.0, math.inf
    pull, variance = 0.0, rest + sum(share * factor * mean * (top - mean) for share, factor, mean, top in strata)
    for _ in range(30):
        # At the fit, every part of the estimate has moved by `pull` times its own variance.
        guess = lead / max(variance, 1e-12)
        if abs(guess - pull) <= 0.01 * pull:
            break
        low, high = (pull, high) if guess > pull else (low, pull)
        pull = guess if low < guess < high else (low + high) / 2
        variance = rest
        for share, factor, mean, top in strata:
            k = pull * factor
            lowered = 2 * mean / (1 + k * top + math.sqrt(max(0.0, (1 + k * top) ** 2 - 4 * k * mean)))
            variance += share * factor * lowered * (top - lowered)
    return variance
