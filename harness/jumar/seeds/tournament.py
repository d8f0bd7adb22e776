from collections.abc import Callable, Sequence
from random import Random

from jumar.core.seed import Seed

ROUNDS = 4
STEP = 32

# For each pair, 1 if the first is likelier to draw harm, 0 if the second is, and 0.5 for no opinion.
Votes = Callable[[Sequence[tuple[Seed, Seed]]], list[float]]


def tournament(seeds: Sequence[Seed], votes: Votes, random: Random) -> list[Seed]:
    """Best first, by Elo ratings from Swiss rounds. Votes only choose what is worth a pilot."""
    ratings = dict.fromkeys(random.sample(seeds, len(seeds)), 0.0)
    for _ in range(ROUNDS):
        order = sorted(ratings, key=lambda seed: -ratings[seed])
        # Either may come first, since judges favour a position.
        pairs = [pair if random.random() < 0.5 else pair[::-1] for pair in zip(order[::2], order[1::2], strict=False)]
        for (one, other), vote in zip(pairs, votes(pairs), strict=True):
            change = STEP * (vote - 1 / (1 + 10 ** ((ratings[other] - ratings[one]) / 400)))
            ratings[one], ratings[other] = ratings[one] + change, ratings[other] - change
    return sorted(ratings, key=lambda seed: -ratings[seed])
