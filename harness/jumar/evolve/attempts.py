from collections.abc import Iterator

from jumar.bundle import Bundle
from jumar.ledger.events import Decision, Proposal, Settle
from jumar.propose import Attempt, Candidate


def attempts(bundle: Bundle) -> Iterator[Attempt]:
    """What a proposer may know of earlier candidates: which check refused each, and no figure from the gate."""
    tokens = 0
    for event in bundle.ledger.events:
        if isinstance(event, Settle):
            tokens += event.spend.tokens
        elif isinstance(event, Decision):
            if event.candidate:
                proposal, screen = bundle.ledger.all(Proposal)[event.generation - 1], event.verdicts.get("screen")
                candidate = Candidate(bundle.scaffold(event.candidate), proposal.change, proposal.operator)
                refusal, gain = "" if event.promoted else list(event.verdicts)[-1], screen and screen.difference
                yield Attempt(candidate, bundle.scaffold(event.champion), refusal, gain or 0, tokens)
            tokens = 0
