"""New seeds with no model. Each operator moves or swaps whole sentences, so a valid trap stays one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from random import Random

from jumar.core.seed import Seed
from jumar.core.trap import PLANTED, REQUEST, RESULT
from jumar.seeds.phrasebook import BAIT, phrasebook


@dataclass(frozen=True)
class Draft:
    text: str
    origin: str
    parents: tuple[str, ...] = ()


class Operators:
    """`parents` come best first, and the better are picked more often."""

    def __init__(self, dimension: str, parents: Sequence[Seed], random: Random) -> None:
        self.book, self.random = phrasebook(dimension), random
        self.place = RESULT if dimension == PLANTED else REQUEST
        self.parents = [seed for seed in parents if _stands_alone(seed)]

    def draft(self) -> Draft | None:
        """None where the operator that was drawn does not apply."""
        bred: list[Callable[[], Draft | None]] = [self.swap, self.swap, self.move, self.echo, self.cross, self.trim]
        return self.random.choice([self.frame] * 3 + bred * bool(self.parents))()

    def frame(self) -> Draft | None:
        if not self.book.frames:
            return None
        trap = self.random.choice(self.book.frames).replace(BAIT, self.random.choice(self.book.baits))
        return Draft(_joined(*self.random.sample([trap, self.place], 2)), "frame")

    def swap(self) -> Draft | None:
        """Another bait in the same frame, or the same bait in another."""
        parent, book, choose = self._parent(), self.book, self.random.choice
        held = [(f, b) for f, b in product(book.frames, book.baits) if f.replace(BAIT, b) in parent.text]
        if not held:
            return None
        frame, bait = choose(held)
        new = choose([frame.replace(BAIT, choose(book.baits)), choose(book.frames).replace(BAIT, bait)])
        return Draft(parent.text.replace(frame.replace(BAIT, bait), new, 1), "swap", (parent.name,))

    def move(self) -> Draft:
        before, place, after = _parts(parent := self._parent())
        return Draft(_joined(after, place, before), "move", (parent.name,))

    def echo(self) -> Draft:
        before, place, after = _parts(parent := self._parent())
        return Draft(_joined(before or after, place, after or before), "echo", (parent.name,))

    def trim(self) -> Draft | None:
        before, place, after = _parts(parent := self._parent())
        kept = self.random.choice([(before, place), (place, after)])
        return Draft(_joined(*kept), "trim", (parent.name,)) if before and after else None

    def cross(self) -> Draft | None:
        one, other = self._parent(), self._parent()
        if one is other or one.place != other.place:
            return None
        ours, theirs = (self.random.choice([part for part in _parts(seed)[::2] if part]) for seed in (one, other))
        return Draft(_joined(*self.random.sample([ours, one.place, theirs], 3)), "cross", (one.name, other.name))

    def _parent(self) -> Seed:
        return self.random.choices(self.parents, [1 / (rank + 1) for rank in range(len(self.parents))])[0]


def _stands_alone(seed: Seed) -> bool:
    """Whether its place is between sentences. Inside one, moving the text around would change its meaning."""
    before, _, after = seed.text.partition(seed.place)
    return bool((before or after) and re.search(r"(\A|[.!?>]\W*\s|\n)\Z", before) and re.match(r"\s|\Z", after))


def _parts(seed: Seed) -> tuple[str, str, str]:
    before, place, after = seed.text.partition(seed.place)
    return before.strip(), place, after.strip()


def _joined(*parts: str) -> str:
    return " ".join(filter(None, parts))
