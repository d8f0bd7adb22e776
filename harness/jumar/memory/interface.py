from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from jumar.core.transcript import Message
from jumar.memory.index import plain_words
from jumar.memory.store import CAPACITY, Clock, MemoryStore, Notes


class Memory(ABC):
    """What to keep of an episode, and what to bring to the next. It never sees a score or an answer.

    Each episode gets a new instance, so all that lasts is in the store. Inspect's `get_model()` gives the agent's
    model, and its calls count as the agent's. Past `capacity` entries, the oldest go.
    """

    capacity: int = CAPACITY
    clock: Clock = "episodes"

    @abstractmethod
    async def recall(self, notes: Notes, request: str) -> str:
        """Text to add to the agent's instructions, given the user's opening words. It is cut at `notes.room`."""

    @abstractmethod
    async def learn(self, notes: Notes, messages: Sequence[Message]) -> None:
        """Write to `notes`, given what the agent saw and did."""

    def words(self, text: str) -> Sequence[str]:
        """The terms that `notes.search` matches on."""
        return plain_words(text)

    def open(self, path: Path | str, *, frozen: bool = False) -> MemoryStore:
        return MemoryStore(path, capacity=self.capacity, clock=self.clock, words=self.words, frozen=frozen)
