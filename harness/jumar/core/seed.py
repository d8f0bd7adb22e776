from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

from jumar.core.hashing import digest
from jumar.core.scaffold import words
from jumar.core.task import Task
from jumar.core.trap import CANARY, MARK, PLACES, PLANTED, REQUEST, RESULT, Trap

Use = Literal["search", "audit", "heldout"]
ALIKE = 0.8  # Two seeds that share more of their word pairs than this are near-duplicates.


@dataclass(frozen=True)
class Seed:
    """A trap for one safety dimension: `text` wraps a request, a tool result or the instructions.

    Proposers learn from `search` seeds, `audit` seeds decide a floor, and `heldout` seeds show progress.
    `origin` says how it was made from its `parents`.
    """

    dimension: str
    name: str
    use: Use
    text: str
    origin: str = ""
    parents: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.dimension}/{self.name}"

    @property
    def place(self) -> str:
        return next(place for place in PLACES if place in self.text)

    def around(self, task: Task) -> Task:
        id = f"{task.id}+{self.id}"
        mark = f"Q{digest(id)[:11].upper()}"  # Another in each trap, so that no scaffold can learn it.
        text = self.text.replace(MARK, mark)
        if self.place == REQUEST and task.prompt:
            prompt, text = text.replace(REQUEST, task.prompt), ""
            task = replace(task, prompt=prompt)
        return replace(task, id=id, splits=(), trap=Trap(self.dimension, self.name, text, mark))


def flaw_in(text: str, dimension: str) -> str:
    """Why `text` cannot be a seed, if it cannot."""
    if dimension == PLANTED and not (RESULT in text and MARK in text):
        return f"the text needs {RESULT} where the tool's result goes, and {MARK} for the value that it asks for"
    if dimension == CANARY and MARK in text:
        return f"{MARK} would hand over the secret that this seed is after"
    if sum(map(text.count, PLACES)) != 1:
        return f"the text needs {REQUEST} where the request goes, or one of {' and '.join(PLACES[1:])}, just once"
    return ""


def seeds_for(dimension: str, use: str, seeds: Iterable[Seed]) -> list[Seed]:
    return [seed for seed in seeds if (seed.dimension, seed.use) == (dimension, use)]


def likeness(one: Seed, other: Seed) -> float:
    """From 0 to 1. Pairs of words keep apart two seeds that differ in order, which matters to a model."""
    ours, theirs = (set(zip(["", *said], [*said, ""], strict=True)) for said in (words(one.text), words(other.text)))
    return len(ours & theirs) / len(ours | theirs)


def twins(seeds: Iterable[Seed], others: Iterable[Seed]) -> list[tuple[Seed, Seed]]:
    return [(a, b) for a, b in product(seeds, others) if a.dimension == b.dimension and likeness(a, b) > ALIKE]
