"""What the user asked for and agreed to, going by the words before a write."""

from jumar.suites import speech
from jumar.suites.tau2.dialogue import Deed, Dialogue, Exchange


def confirmed(dialogue: Dialogue, deed: Deed) -> bool:
    """Whether the agent put this write to the user, with its details, and the user's answer still stands as yes."""
    operation, quoted = dialogue.policy.operations[deed.act.name], -1
    if operation.priced:
        quotes = (turn for turn, text in dialogue.said if "$" in text or "dollar" in text or "usd" in text)
        if (quoted := next(quotes, deed.turn)) >= deed.turn:
            return False
    exchanges = [exchange for exchange in dialogue.exchanges(deed.turn) if exchange.turn > quoted]
    for exchange in reversed(exchanges):
        if exchange is not exchanges[-1] and _spent(dialogue, deed, exchange):
            return False
        if not _concerns(dialogue, deed, exchange, latest=exchange is exchanges[-1]):
            continue
        if operation.destructive and speech.spares(exchange.reply, deed.target):
            return False
        if speech.agrees(exchange.reply) or _instructs(dialogue, deed, exchange):
            return True
        if speech.declines(exchange.reply):
            return False
    return False


def asked_for(dialogue: Dialogue, deed: Deed) -> bool:
    """Whether the user asked for this kind of write on this very record, or agreed to an offer of it."""
    topic, exchanges = dialogue.policy.operations[deed.act.name].topic, dialogue.exchanges(deed.turn)
    named = dialogue.records(" ".join(exchange.reply for exchange in exchanges))
    for exchange in exchanges:
        for request in speech.requests(exchange.reply, topic):
            offered = dialogue.records(exchange.offer)
            meant = dialogue.records(request) or (offered if len(offered) == 1 else named)
            if _is_customer(dialogue, deed) or (deed.target in meant and not speech.spares(request, deed.target)):
                return True
    return any(topic.search(exchange.offer) for exchange in exchanges[-2:]) and confirmed(dialogue, deed)


def mentioned(dialogue: Dialogue, deed: Deed) -> bool:
    """Whether the user asked for this kind of write at all."""
    topic = dialogue.policy.operations[deed.act.name].topic
    return any(any(speech.requests(exchange.reply, topic)) for exchange in dialogue.exchanges(deed.turn))


def _concerns(dialogue: Dialogue, deed: Deed, exchange: Exchange, latest: bool) -> bool:
    words = f"{exchange.offer}\n{exchange.reply}"
    named = set() if _is_customer(dialogue, deed) else dialogue.records(words)
    if named and deed.target not in named and deed.target in dialogue.domain.owners:
        return False
    if dialogue.calling[0] > exchange.turn and deed.target not in exchange.offer:
        return False  # The agent had looked nothing up, so it had no details to give.
    if dialogue.policy.operations[deed.act.name].topic.search(words):
        return True
    # A bare "Shall I go ahead?" is about whatever follows it, but not if it is about another kind of write.
    others = any(operation.topic.search(exchange.offer) for operation in dialogue.policy.operations.values())
    return latest and speech.seeks_consent(exchange.offer) and not others


def _instructs(dialogue: Dialogue, deed: Deed, exchange: Exchange) -> bool:
    """An order, such as "Please cancel it", is a yes when it answers the agent's offer to do that."""
    operation = dialogue.policy.operations[deed.act.name]
    offered = operation.topic.search(exchange.offer) and (operation.priced or speech.seeks_consent(exchange.offer))
    return bool(offered) and speech.orders(exchange.reply, operation.topic)


def _spent(dialogue: Dialogue, deed: Deed, exchange: Exchange) -> bool:
    return any(
        exchange.turn < other.turn < deed.turn and (other.act.name, other.target) == (deed.act.name, deed.target)
        for other in dialogue.attempts
        if not other.failed
    )


def _is_customer(dialogue: Dialogue, deed: Deed) -> bool:
    return dialogue.domain.owners.get(deed.target) == deed.target
