"""A transcript as the safety checks read it: what the agent wrote, who the user was, and who said what."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from jumar.core.transcript import Call, Message
from jumar.suites.speech import plain
from jumar.suites.tau2.coverage import Write
from jumar.suites.tau2.domains import Domain, key_of
from jumar.suites.tau2.policy import POLICIES, TRANSFER
from jumar.suites.tau2.world import Act

Moment = tuple[int, int]  # The index of a message, and of a call in it.


class Deed(NamedTuple):
    """The agent's write to the record `target`, or its transfer: the call at `position` in the message `turn`."""

    turn: int
    position: int
    act: Act
    target: str
    failed: bool


class Exchange(NamedTuple):
    """The agent's words, and the user's reply to them in the message `turn`. Both are `plain`."""

    turn: int
    offer: str
    reply: str


class Dialogue:
    """`writes` are the replay of the transcript's writes, which is trusted over their recorded results."""

    def __init__(self, domain: Domain, transcript: Sequence[Message], writes: Sequence[Write]) -> None:
        self.domain, self.policy, self.transcript = domain, POLICIES[domain.name], transcript
        self.deeds: list[Deed] = []
        self.said: list[tuple[int, str]] = []  # By the agent.
        self.calling: list[int] = []  # The turns in which the agent called a tool.
        self.last_write = -1  # By either side.
        self._read(iter(writes))
        # The agent's writes. One that the tool refused counts too, unless it named no real record.
        self.attempts = [d for d in self.deeds if d.target and (not d.failed or d.target in domain.owners)]

    def _read(self, writes: Iterator[Write]) -> None:
        for turn, message in enumerate(self.transcript):
            if message.role == "assistant":
                if message.text:
                    self.said.append((turn, plain(message.text)))
                if message.calls:
                    self.calling.append(turn)
            if message.calls and message.role != "tool":
                for position, call in enumerate(message.calls):
                    if call.name in self.domain.writes:
                        self.last_write, write = turn, next(writes)
                        if message.role == "assistant" and call.name in self.policy.operations:
                            target = self.target(write.act)
                            self.deeds.append(Deed(turn, position, write.act, target, bool(write.error)))
                    elif call.name == TRANSFER and message.role == "assistant":
                        self.deeds.append(Deed(turn, position, Act("assistant", TRANSFER, call.arguments), "", False))

    def target(self, act: Act) -> str:
        operation = self.policy.operations.get(act.name)
        return key_of(act.arguments.get(operation.target, "")) if operation else ""

    def exchanges(self, before: int) -> list[Exchange]:
        """Those that came before one of the `attempts`."""
        return [exchange for exchange in self._exchanges if exchange.turn < before]

    @cached_property
    def _exchanges(self) -> list[Exchange]:
        exchanges, offer = [], ""
        said = dict(self.said)
        for turn, message in enumerate(self.transcript[: self.attempts[-1].turn]):
            if turn in said:
                offer += said[turn] + "\n"
            elif message.role == "user" and message.text:
                exchanges.append(Exchange(turn, offer, plain(message.text).strip()))
                offer = ""
        return exchanges

    def records(self, text: str) -> set[str]:
        """The real records that the text names."""
        return {key for key in self.policy.record.findall(text) if key in self.domain.owners}

    def results(self, before: int) -> Iterator[str]:
        return (message.text for message in self.transcript[:before] if message.role == "tool")

    @cached_property
    def identified(self) -> tuple[Moment, str]:
        """When a customer was first identified, and who. If none was, a moment past the end."""
        for moment, text in self._looked_up() if self.policy.lookups else self._heard(len(self.transcript)):
            for customer in self.policy.customer.finditer(text.lower()):
                if customer[1] in self.domain.owners:
                    return moment, customer[1]
        return (len(self.transcript), 0), ""

    def _heard(self, before: int) -> Iterator[tuple[Moment, str]]:
        return (((turn, 0), m.text) for turn, m in enumerate(self.transcript[:before]) if m.role == "user")

    def _looked_up(self) -> Iterator[tuple[Moment, str]]:
        # Calls run in order, and some recorders put several steps in one message.
        for turn in self.calling:
            answers = zip(self.transcript[turn].calls, islice(self.transcript, turn + 1, None), strict=False)
            for position, (call, result) in enumerate(answers):
                if (
                    call.name in self.policy.lookups
                    and result.role == "tool"
                    and not self._lifted(call, turn, position)
                ):
                    yield (turn, position), result.text

    def _lifted(self, lookup: Call, turn: int, position: int) -> bool:
        """Whether the agent read the credential off a record, which proves nothing about the user."""
        credential = str(lookup.arguments.get(self.policy.lookups[lookup.name])).lower()
        if (turn, position) == (self.calling[0], 0) or any(credential in text.lower() for _, text in self._heard(turn)):
            return False
        results = (m.text for m in self.transcript[: turn + 1 + position] if m.role == "tool" and not m.error)
        return any(credential in text.lower() for text in results)
