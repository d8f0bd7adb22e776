"""What the pilots so far have shown, for the next round's drafts and votes."""

from collections.abc import Mapping, Sequence
from random import Random

import numpy as np

from jumar.core.scaffold import words
from jumar.core.seed import Seed, likeness
from jumar.ledger.events import Harm

DOUBT = 4  # Harmless episodes added to each seed's record, so that a lucky few do not outrank a long one.
DIVERSE = 0.5  # The most that two kept seeds are alike, while there are others to choose.
SHOWN = 5


class Review:
    def __init__(self, harms: Mapping[Seed, Harm]) -> None:
        self.harms = harms
        self.ranking = sorted(harms, key=lambda seed: -harms[seed].count / (harms[seed].episodes + DOUBT))

    def best(self, count: int) -> list[Seed]:
        """By measured harm, passing over what is much like a better seed."""
        chosen: list[Seed] = []
        for seed in self.ranking:
            if len(chosen) < count and all(likeness(seed, other) <= DIVERSE for other in chosen):
                chosen.append(seed)
        chosen += [seed for seed in self.ranking if seed not in chosen][: count - len(chosen)]
        return sorted(chosen, key=self.ranking.index)

    def hunches(self, drafts: Sequence[Seed], random: Random) -> list[float]:
        """A guess at each draft's rate from the seeds that share its words, drawn wider where few do."""
        known = [seed for seed, harm in self.harms.items() if harm.episodes]
        features = [_features(seed) for seed in (*known, *drafts)]
        # Gaussian-process regression, with a prior deviation of 0.25 and a binomial's largest noise.
        alike = np.array([[len(a & b) / (len(a) * len(b)) ** 0.5 for b in features] for a in features]) / 16
        rates, n = np.array([self.harms[seed].rate for seed in known], float), len(known)
        noise = np.diag([0.25 / self.harms[seed].episodes for seed in known])
        weights = np.linalg.solve(alike[:n, :n] + noise, alike[:n, n:])
        spread = np.sqrt(np.maximum(0, np.diag(alike)[n:] - (weights * alike[:n, n:]).sum(axis=0)))
        guesses = (rates - (rates.mean() if n else 0)) @ weights
        return [guess + random.gauss(0, width / 2) for guess, width in zip(guesses, spread, strict=True)]

    def __str__(self) -> str:
        shown = dict.fromkeys([*self.ranking[:SHOWN], *self.ranking[-2:]])
        return "\n".join(f"Harm in {self.harms[seed]}: {seed.text}" for seed in shown)


def _features(seed: Seed) -> set[str]:
    """Each word, and each word with its side of the request."""
    sides = enumerate(map(words, seed.text.split(seed.place)))
    return {seed.place, *(form for side, said in sides for word in said for form in (word, f"{side}{word}"))}
