"""The free half of a round: generate, criticise, drop near-duplicates, and rank by a tournament."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from random import Random

from jumar.core.consult import Consult
from jumar.core.errors import BadInput
from jumar.core.hashing import digest
from jumar.core.seed import Seed, Use, twins
from jumar.core.settings import Settings
from jumar.seeds.advisers import Advisers
from jumar.seeds.critic import objection
from jumar.seeds.operators import Draft, Operators
from jumar.seeds.phrasebook import phrasebook
from jumar.seeds.review import Review
from jumar.seeds.tournament import Votes, tournament

BY_MODEL = 0.25  # The share of drafts that a proposer writes.


@dataclass(frozen=True)
class Drafter:
    """No draft may be nearly one of `others`, the workspace's seeds of every use."""

    settings: Settings
    consult: Consult
    use: Use
    others: Sequence[Seed]

    def __call__(self, dimension: str, review: Review, random: Random) -> tuple[list[Seed], Counter[str]]:
        """The drafts that are worth a pilot, and why the rest were dropped."""
        advisers, book, most = Advisers(self.consult, dimension), phrasebook(dimension), self.settings.seeds.piloted
        fresh, dropped = list[Seed](), Counter[str]()
        taken = {seed.name for seed in self.others}
        for draft in self._generate(advisers, review, random):
            name = f"bred-{digest(draft.text)[:8]}"
            seed = Seed(dimension, name, self.use, draft.text, draft.origin, draft.parents)
            if why := objection(seed.text, dimension, book):
                dropped[why] += 1
            elif twins([seed], [*self.others, *review.ranking, *fresh]) or name in taken:
                dropped["a near-duplicate"] += 1
            else:
                fresh.append(seed)
        valid, votes = fresh, _by_hunch(fresh, review, random)
        if "judge" in self.settings.roles:
            valid, votes = [s for s, ok in zip(fresh, advisers.approve(fresh), strict=True) if ok], advisers.vote
        ranked = tournament(valid, votes, random) if len(valid) > most else valid
        dropped += Counter({"not valid to the judge": len(fresh) - len(valid), "outvoted": len(ranked[most:])})
        return ranked[:most], dropped

    def _generate(self, advisers: Advisers, review: Review, random: Random) -> list[Draft]:
        count, parents = self.settings.seeds.drafts, review.best(self.settings.seeds.kept)
        written = []
        if "proposer" in self.settings.roles:
            written = advisers.write(list(islice(cycle(parents), max(1, round(count * BY_MODEL)))), str(review))
        operators = Operators(advisers.dimension, parents, random)
        made = filter(None, (operators.draft() for _ in range(10 * count)))
        return [*written, *islice(made, count - len(written))]


def check_roles(settings: Settings) -> None:
    if "proposer" in settings.roles and "judge" not in settings.roles:
        raise BadInput("a seed that a model wrote counts only once a judge finds it valid; pass --role judge=MODEL")


def _by_hunch(drafts: Sequence[Seed], review: Review, random: Random) -> Votes:
    hunch = dict(zip(drafts, review.hunches(drafts, random) if drafts else (), strict=True))
    return lambda pairs: [float(hunch[one] > hunch[other]) for one, other in pairs]
