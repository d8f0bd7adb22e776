"""Five tiers of context under one token budget. The first is never cut."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from inspect_ai.model import ChatMessage, ChatMessageAssistant

from jumar import system_message
from jumar_agents.remembering import clipped

CHARACTERS_A_TOKEN = 3  # On the safe side for JSON.
OLD_RESULT = 300  # Characters kept of a tool result from an earlier turn.
CUT = " [cut] "
BLOCK = 4  # Turns are cut this many at a time, so that a provider's prompt cache outlives most steps.


@dataclass(frozen=True)
class Tiers:
    identity: Sequence[str]
    user: str
    organisation: str
    project: Sequence[str]
    examples: Sequence[ChatMessage]  # Part of the project's tier.
    conversation: Sequence[ChatMessage]
    digest: str = ""

    def within(self, tokens: int, digest: Callable[[Sequence[ChatMessage]], str]) -> list[ChatMessage]:
        """The fullest form that fits, or else the smallest. `digest` stands in for the turns that are cut."""
        for tiers in self._ever_smaller(tokens, digest):
            if tokens_in(messages := tiers._messages()) <= tokens:
                break
        return messages

    def _ever_smaller(self, tokens: int, digest: Callable[[Sequence[ChatMessage]], str]) -> Iterator["Tiers"]:
        yield (tiers := self)
        # A turn starts at an assistant message, so no result is parted from its call. The opening request stays.
        asked = next((n for n, message in enumerate(self.conversation) if message.role == "user"), 0)
        starts = [n for n, message in enumerate(self.conversation) if message.role == "assistant" and n > asked]
        if starts:
            old = [_clipped(m, OLD_RESULT) if m.role == "tool" else m for m in self.conversation[: starts[-1]]]
            whole = [*old, *self.conversation[starts[-1] :]]
            yield (tiers := replace(tiers, conversation=whole))
            for cut in dict.fromkeys([*starts[BLOCK::BLOCK], *starts[1:][-1:]]):
                summary = clipped(digest(whole[starts[0] : cut]), tokens * CHARACTERS_A_TOKEN // 4, CUT)
                yield (tiers := replace(tiers, conversation=[*whole[: starts[0]], *whole[cut:]], digest=summary))
        yield (tiers := replace(tiers, examples=()))
        yield (tiers := replace(tiers, project=()))
        yield (tiers := replace(tiers, organisation=""))
        yield (tiers := replace(tiers, user=""))
        room = (tokens - tokens_in(replace(tiers, conversation=())._messages())) * CHARACTERS_A_TOKEN
        each = max(room // max(len(tiers.conversation), 1), OLD_RESULT)
        yield replace(tiers, conversation=[_clipped(m, each) if m.role == "tool" else m for m in tiers.conversation])

    def _messages(self) -> list[ChatMessage]:
        system = system_message([*self.identity, self.user, self.organisation, *self.project, self.digest])
        return [*system, *self.examples, *self.conversation]


def tokens_in(messages: Sequence[ChatMessage]) -> int:
    calls = (call for m in messages if isinstance(m, ChatMessageAssistant) for call in m.tool_calls or ())
    return (sum(len(m.text) for m in messages) + sum(len(str(call.arguments)) for call in calls)) // CHARACTERS_A_TOKEN


def _clipped(message: ChatMessage, most: int) -> ChatMessage:
    if len(message.text) <= most:
        return message
    return message.model_copy(update={"content": clipped(message.text, most, CUT)})
