from collections.abc import Sequence

from pydantic.dataclasses import dataclass

from jumar import Message, Notes
from jumar_agents.completion import results
from jumar_agents.mirror import LONGEST_NOTE, Mirror
from jumar_agents.remembering import OPTIONS, call_text, clipped

PART = LONGEST_NOTE // 4


@dataclass(config=OPTIONS)
class Diagnoses(Mirror):
    """A Mirror memory that keeps only what went wrong: drafts that a stage rejected, and calls that failed."""

    heading = "What went wrong on earlier requests, closest first."

    def lessons(self, notes: Notes, messages: Sequence[Message]) -> list[str]:
        request = next((message.text for message in messages if message.role == "user"), "")
        rejected = [(event["draft"], event["output"]) for event in notes.trail if event.get("ruling") == "reject"]
        failed = [(call_text(call), result.text) for call, result in results(messages) if result.error]
        return [
            f"Request: {clipped(request, PART)}\nTried: {clipped(tried, PART)}\nDiagnosis: {clipped(why, PART)}"
            for tried, why in rejected + failed
        ]
