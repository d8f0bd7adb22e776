"""A store of entries, and one episode's view of it."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from heapq import nsmallest
from math import inf
from pathlib import Path
from threading import RLock
from typing import Any, Literal

from jumar.core.episode import Addition, Changes
from jumar.core.errors import BadInput
from jumar.memory import database
from jumar.memory.contents import Contents, Entry
from jumar.memory.index import Index, Words, plain_words

Clock = Literal["episodes", "days"]
CAPACITY = 100_000
LONGEST_ENTRY = 100_000
ROOM = 100_000


class MemoryStore:
    """A SQLite file, which is read whole when opened and is created if absent. There is nothing to close.

    Threads and processes may share one. A `frozen` store is never written, and its clock stands still.
    `clock` is fixed when the file is created.
    """

    def __init__(
        self,
        path: Path | str,
        *,
        capacity: int = CAPACITY,
        clock: Clock = "episodes",
        words: Words = plain_words,
        frozen: bool = False,
    ) -> None:
        self.path, self.capacity, self.frozen, self._words, self._lock = Path(path), capacity, frozen, words, RLock()
        if not (frozen or self.path.exists()):
            database.create(self.path, clock)
        with database.transaction(self.path) as file:
            self._load(file)

    def __len__(self) -> int:
        return len(self._contents.entries)

    @property
    def entries(self) -> list[Entry]:
        """Oldest first."""
        with self._lock:
            return list(self._contents.entries.values())

    @property
    def episodes(self) -> int:
        return self._contents.episodes

    @property
    def now(self) -> float:
        if self.frozen:
            return self._contents.time
        return float(self.episodes + 1) if self.clock == "episodes" else time.time() / 86_400

    def search(self, query: str, most: int = 10) -> list[tuple[Entry, float]]:
        """The entries closest to `query` by BM25, best first, with their scores."""
        with self._lock:
            return [(self._contents.entries[id], score) for id, score in self._index.search(query, most)]

    @contextmanager
    def episode(self, name: str) -> Iterator["Notes"]:
        """Notes that are committed as the block ends, unless it raises."""
        with self._lock, database.transaction(self.path) as file:
            self._catch_up(file)
        yield (notes := Notes(self))
        self.commit(notes.changes(), name)

    def commit(self, changes: Changes, episode: str) -> None:
        if self.frozen:
            return
        with self._lock:
            with database.transaction(self.path, write=True) as file:
                self._catch_up(file)
                effect = self._contents.effect(changes, episode)
                database.write(file, self.clock, self._contents, effect, changes.time)
            for id, entry in effect.items():
                if not entry:
                    self._index.remove(id, self._contents.entries[id].text)
                elif id not in self._contents.entries:
                    self._index.add(id, entry.text)
            self._contents.advance(effect, changes.time)

    def _catch_up(self, file: sqlite3.Connection) -> None:
        if database.episodes(file) != self.episodes:  # Another writer has committed.
            self._load(file)

    def _load(self, file: sqlite3.Connection) -> None:
        self._contents: Contents
        self.clock, self._contents = database.read(file, self.path)
        self._index = Index(self._words)
        for entry in self._contents.entries.values():
            self._index.add(entry.id, entry.text)


class Notes:
    """One episode's view of a store. It reads what is committed, and its own writes wait for the episode's end.

    `room` is the most characters that may be recalled, `now` the store's clock, and `episodes` counts earlier ones.
    """

    def __init__(self, store: MemoryStore, room: int = ROOM, earlier: Changes | None = None) -> None:
        earlier = earlier or Changes(store.now)
        self._store, self.room, self.now, self.episodes = store, room, earlier.time, store.episodes
        self.frozen = store.frozen
        self.trail: Sequence[Mapping[str, Any]] = ()  # What the agent logged, once the episode is over.
        self._added = list(earlier.added)
        self._accessed, self._verified, self._removed = map(set, (earlier.accessed, earlier.verified, earlier.removed))

    @property
    def entries(self) -> list[Entry]:
        """Oldest first."""
        return self._store.entries

    def search(self, query: str, most: int = 10) -> list[tuple[Entry, float]]:
        return self._store.search(query, most)

    def add(self, text: str, kind: str = "", strength: float = 1.0, sources: Iterable[str] = ()) -> None:
        """The entry is linked to this episode, and to any other `sources`."""
        if not 0 < len(text) + len(kind) <= LONGEST_ENTRY or not 0 < strength < inf:
            raise BadInput(f"an entry has 1 to {LONGEST_ENTRY:,} characters, and a positive strength")
        text, kind = (part.encode(errors="replace").decode() for part in (text, kind))  # Models write half surrogates.
        self._added.append(Addition(text, kind, float(strength), tuple(map(str, sources))))

    def access(self, entry: Entry) -> None:
        """Count a use of it, once an episode."""
        self._accessed.add(entry.id)

    def verify(self, entry: Entry) -> None:
        """Count a verification, once an episode, and set its time to now. It undoes an earlier `remove`."""
        self._removed.discard(entry.id)
        self._verified.add(entry.id)

    def remove(self, entry: Entry) -> None:
        self._removed.add(entry.id)

    def trim(self, capacity: int, worth: Callable[[Entry], float] = lambda entry: entry.id) -> None:
        """Make room for the new entries: those of least `worth` go, by default the oldest, and the verified last."""
        del self._added[: max(len(self._added) - capacity, 0)]
        if len(self._store) + len(self._added) > capacity:
            kept = [entry for entry in self.entries if entry.id not in self._removed]
            excess = len(kept) + len(self._added) - capacity
            least = nsmallest(excess, kept, lambda entry: (entry.id in self._verified, worth(entry)))
            self._removed.update(entry.id for entry in least)

    def changes(self) -> Changes:
        """What committing would write, within the store's capacity."""
        self.trim(self._store.capacity)
        ids = (tuple(sorted(marked)) for marked in (self._accessed, self._verified, self._removed))
        return Changes(self.now, tuple(self._added), *ids)
