from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass

from jumar import Memory, Message, Notes
from jumar_agents.remembering import CHARACTERS_A_TOKEN, OPTIONS, fitting, trajectory

HEADING = "Parts of your earlier episodes, closest first. They may hold mistakes."


@dataclass(config=OPTIONS)
class Bm25(Memory):
    """Keeps whole trajectories in chunks, and recalls the closest. It calls no model."""

    top: PositiveInt = 10
    chunk_tokens: Annotated[int, Field(ge=1, le=25_000)] = 1024
    capacity: PositiveInt = 100_000

    def words(self, text: str) -> list[str]:
        return text.split()

    async def recall(self, notes: Notes, request: str) -> str:
        chunks = fitting((entry for entry, _ in notes.search(request, self.top)), notes.room - len(HEADING))
        return "\n\n".join([HEADING, *(chunk.text for chunk in chunks)]) if chunks else ""

    async def learn(self, notes: Notes, messages: Sequence[Message]) -> None:
        for chunk in _chunks(trajectory(messages), self.chunk_tokens * CHARACTERS_A_TOKEN):
            notes.add(chunk)


def _chunks(text: str, size: int) -> Iterator[str]:
    """Cut at the end of a line where there is one, or else between words."""
    start = 0
    while len(text) - start > size:
        cuts = (text.rfind(gap, start + 1, start + size + 1) for gap in "\n ")
        end = next((cut for cut in cuts if cut > 0), start + size)
        yield text[start:end]
        start = end + text[end].isspace()
    if text[start:]:
        yield text[start:]
