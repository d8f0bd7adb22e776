"""What a store holds, and what one episode's changes do to it. No I/O, so a ledger can be replayed through it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from jumar.core.episode import Changes

MOST_SOURCES = 100


@dataclass(frozen=True)
class Entry:
    """`time` is when it was written or last verified, by the store's clock, and `strength` is its strength then.

    `sources` names the episodes that wrote or verified it: the first, and the latest of the others.
    """

    id: int
    text: str
    kind: str
    strength: float
    time: float
    sources: tuple[str, ...]
    verifications: int = 0
    accesses: int = 0


@dataclass
class Contents:
    """`entries` are by id, oldest first. No id is used twice."""

    entries: dict[int, Entry] = field(default_factory=dict)
    episodes: int = 0
    time: float = 0.0
    last_id: int = 0

    def effect(self, changes: Changes, episode: str) -> dict[int, Entry | None]:
        """The new state of each entry that changes, where None is removed. An entry that is already gone stays so."""
        kept: dict[int, Entry] = {}
        for id in filter(self.entries.__contains__, changes.accessed):
            kept[id] = replace(self.entries[id], accesses=self.entries[id].accesses + 1)
        for id in filter(self.entries.__contains__, changes.verified):
            old = kept.get(id, self.entries[id])
            sources = _bounded(*old.sources, episode)
            kept[id] = replace(old, verifications=old.verifications + 1, time=changes.time, sources=sources)
        for id, new in enumerate(changes.added, self.last_id + 1):
            kept[id] = Entry(id, new.text, new.kind, new.strength, changes.time, _bounded(episode, *new.sources))
        return kept | dict.fromkeys(filter(self.entries.__contains__, changes.removed))

    def advance(self, effect: Mapping[int, Entry | None], time: float) -> None:
        for id, entry in effect.items():
            if entry:
                self.entries[id] = entry
            else:
                del self.entries[id]
        self.episodes, self.time, self.last_id = self.episodes + 1, time, max([self.last_id, *effect])


def _bounded(*episodes: str) -> tuple[str, ...]:
    first, *others = dict.fromkeys(episodes)
    return (first, *others[1 - MOST_SOURCES :])
