"""The learning curve: the mean score by place in a sequence, over all sequences and orders."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from jumar.ledger import Ledger
from jumar.memory.orders import orders
from jumar.player import latest_episodes

STEPS = 5


@dataclass(frozen=True)
class Step:
    """Places `first` to `last`, from 1. `score` and `tokens` are means over its `episodes` that have a score."""

    first: int
    last: int
    episodes: int
    score: float
    tokens: float

    @property
    def places(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last}"


def learning_curve(ledger: Ledger, steps: int = STEPS) -> list[Step]:
    """A run with no memory has one too, in the orders that a memory would have met, to set beside it."""
    latest, planned = latest_episodes(ledger), orders(ledger.start)
    longest = max((len(order.slots) for order in planned), default=0)
    found = defaultdict(list)
    for order in planned:
        for place, slot in enumerate(order.slots):
            if (episode := latest.get(slot)) and episode.score is not None:
                found[place * steps // longest].append((place + 1, episode.score, episode.agent_spend.tokens))
    columns = (zip(*rows, strict=True) for _, rows in sorted(found.items()))
    return [Step(min(at), max(at), len(at), fmean(scores), fmean(tokens)) for at, scores, tokens in columns]
