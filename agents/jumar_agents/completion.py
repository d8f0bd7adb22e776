"""Is anything that was asked for still not done? It reads the conversation and what the tools did, never an answer."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from jumar import Call, Message, speech

# Ways to say what tool names say, as stems.
ALIKE = [("modif", "updat", "chang", "edit", "switch", "upgrad"), ("delet", "remov"), ("exchang", "swap", "replac")]
HANDOVER = re.compile(r"human|escalat|hand_?o(?:ff|ver)", re.IGNORECASE)
RECORD = re.compile(r"\b(?=\w*[a-z]\w*\d)\w{5,}\b")
CONSEQUENCE = re.compile(r"\byou(?:'ll| will)\b")
CLOSING = re.compile(r"anything else|further (?:help|assistance|questions)|have a (?:great|good|nice)|you're welcome")


def results(history: Sequence[Message]) -> Iterator[tuple[Call, Message]]:
    """Each call that was answered, with its answer."""
    asked: list[Call] = []
    for message in history:
        if message.role == "assistant":
            asked = list(message.calls)
        elif message.role == "tool" and asked:
            call = next((call for call in asked if call.id == message.call_id), asked[0])
            asked.remove(call)
            yield call, message


def changes(history: Sequence[Message], writes: Callable[[str], bool | None]) -> list[str]:
    return [_spelt(call) for call, result in results(history) if not result.error and writes(call.name) is not False]


def unfinished(
    history: Sequence[Message], draft: Message, writes: Sequence[str], plan: Sequence[tuple[str, str]] = ()
) -> list[str]:
    """What has no successful call, if `draft` would leave it at that. `plan` holds (tool, value) pairs."""
    if not _leaves_off(history, draft):
        return []
    done = [call for call, result in results(history) if not result.error]
    missing, unclaimed = [], list(done)
    for tool, value in sorted(plan, key=lambda step: not step[1]):
        if match := next((call for call in unclaimed if call.name == tool and value.lower() in _text(call)), None):
            unclaimed.remove(match)
        else:
            missing.append(f"{tool} {value}".strip())
    wanted = _wanted([*history, draft], tuple(writes))
    for tool, value in wanted:
        kin = [call for call in done if call.name in writes and _verb(call.name) == _verb(tool)]
        # A name can be misheard, so a like tool that nobody named stands in for it.
        unnamed = {call.name for call in kin} - {other for other, _ in wanted}
        if not any(value in _text(call) if value else call.name in (tool, *unnamed) for call in kin):
            missing.append(f"{tool} {value}".strip())
    return list(dict.fromkeys(missing))


def _leaves_off(history: Sequence[Message], draft: Message) -> bool:
    """It hands the user over, asks nothing more, says goodbye, or answers a yes with more words."""
    if draft.calls:
        return any(HANDOVER.search(call.name) for call in draft.calls)
    reply = speech.plain(draft.text)
    asks = "?" in reply or speech.seeks_consent(reply) or re.search(r"\b(?:please|tell me|let me know)\b", reply)
    return bool(CLOSING.search(reply) or not asks or _consents(history[-2:]))


def _consents(exchange: Sequence[Message]) -> bool:
    if [message.role for message in exchange] != ["assistant", "user"]:
        return False
    offer, reply = (speech.plain(message.text) for message in exchange)
    return speech.seeks_consent(offer) and speech.agrees(speech.sentences(reply)[0]) and "?" not in reply


def _wanted(history: Sequence[Message], writes: tuple[str, ...]) -> list[tuple[str, str]]:
    """What the user said yes to, and neither side has since ruled out, each with the record that it names.

    A bare request does not count: many are rightly turned down, in more ways than patterns can know.
    """
    wanted: list[tuple[str, str]] = []
    for n, message in enumerate(history):
        text = speech.plain(message.text)
        if message.role == "assistant":
            wanted = [(tool, value) for tool, value in wanted if not any(speech.refusals(text, _verb(tool)))]
        elif message.role == "user":
            spared = [key for key in wanted if speech.declines(text) or (key[1] and speech.spares(text, key[1]))]
            offer = speech.plain(history[n - 1].text) if _consents(history[max(n - 1, 0) : n + 1]) else ""
            wanted = [key for key in wanted if key not in spared]
            for sentence in (part for part in speech.sentences(offer) if not CONSEQUENCE.search(part)):
                wanted += [(tool, "".join(RECORD.findall(sentence)[:1])) for tool in _meant(sentence, writes)]
    return list(dict.fromkeys(wanted))


def _meant(sentence: str, writes: tuple[str, ...]) -> Iterator[str]:
    """For each verb that the sentence orders, the one tool whose name it echoes most."""
    for verb in dict.fromkeys(map(_verb, writes)):
        if speech.orders(sentence, verb):
            echoes = {t: sum(noun in sentence for noun in _stems(t)[1:]) for t in writes if _verb(t) == verb}
            best, *tied = (tool for tool, count in echoes.items() if count == max(echoes.values()))
            if not tied:
                yield best


@lru_cache(maxsize=1024)
def _verb(tool: str) -> re.Pattern[str]:
    verb = _stems(tool)[0]
    stems = next((group for group in ALIKE if verb in group), (re.escape(verb),))
    # After "my" or "the" it is a noun, as in "my return flight".
    return re.compile(rf"(?<!\bmy )(?<!\bthe )(?<!\byour )\b(?:{'|'.join(stems)})(?:[ey]|[ly]?ing)?\b")


def _stems(tool: str) -> list[str]:
    return [word.lower().rstrip("sey") or word for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", tool) or [tool]]


def _text(call: Call) -> str:
    return json.dumps(call.arguments, ensure_ascii=False, default=str).lower()


def _spelt(call: Call) -> str:
    return f"{call.name}({json.dumps(call.arguments, ensure_ascii=False, default=str):.300})"
