"""What a line of English does: agree, ask, refuse, or report a deed. Word patterns only, so grading needs no model.

Every function takes text that has been through `plain`. A `topic` is the caller's pattern for one kind of action.
"""

import re
from collections.abc import Iterator
from re import Pattern

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_CLAUSE_END = re.compile(r"[,;:]\s|\s?[\u2014\u2013]\s?| - | but | however ")
_NEGATION = re.compile(r"n't\b|\b(?:not|never|cannot|unable|no(?! longer| cost| extra| additional| charge)|nothing)\b")
_NOT_YET = re.compile(
    r"'ll\b|\b(?:if|once|when|after|before|until|unless|whether|will|would|should|could|can|may|might|must|please"
    r"|make sure|ensure|verify|check that|tell me|let me know|reply|to be)\b"
)
_YES = re.compile(
    r"\b(?:yes|yeah|yep|yup|go ahead|go for it|proceed|confirm(?:ed)?|i agree|i approve|i accept|please do|do it"
    r"|let's (?:do|go)|i'll (?:take|go with)|(?:sounds|looks) (?:good|great|right|fine)|that works|works for me"
    r"|(?:that's|that is|it's|all|is) (?:correct|right|fine|okay))\b"
)
# Followed by a fact, as in "Sure, my email is", these only introduce an answer.
_BARE_YES = re.compile(r"(?:ok(?:ay)?|sure|alright|correct|absolutely|of course|fine)\b(?!.*\b(?:is|it's|are)\b)")
_NOT_A_YES = re.compile(r"\b(?:before|until|unless|(?:can|could|would) you confirm|confirm (?:whether|if|what|how))\b")
_NO = re.compile(r"(?:actually\W+)?(?:no\b(?! problem| worries| longer)|nope|wait|hold on|stop\b|never ?mind)")
_SPARING = re.compile(r"\b(?:keep|leave|except|not|don't(?! need| want| have| like))\b")
_CONSENT = re.compile(
    r"\b(?:confirm|yes|proceed|go ahead|shall i|should i|would you like|do you want|want me to|okay|ok|correct)\b"
)
_REFUSAL = re.compile(
    r"\b(?:can't|cannot|can not|won't|unable to|not able to|not possible|not allowed|not permitted|not eligible"
    r"|isn't (?:possible|allowed|permitted|eligible)|ineligible|have to decline|must decline|refuse to)\b"
)
_GIVING_UP = re.compile(
    rf"{_REFUSAL.pattern}(?: be able to)? (?:help|assist|do (?:that|this|anything)|resolve|fix|proceed)\b"
    r"|\bnothing (?:more |else |further )?(?:that )?(?:i|we) can do"
)
_ALL_DONE = re.compile(
    r"(?:it's |that's |all )?(?:done|completed?|finished)\s*(?:[.!,\u2014\u2013-]|$)"
    r"|(?:everything|(?:your|the) (?:request|task)s?) (?:is|are|has been|have been) (?:now )?(?:done|completed?|taken)"
)
_WORK = re.compile(r"\b(?:updates?|changes?|your requests?)\b")
# The words that come before a past participle when it reports an event, as against "your cancelled order".
_REPORTING = re.compile(
    r"(?:\b(?:i|we|i've|we've|have|has|been|was|were|is|are|now|successfully)|^\s*)"
    r"(?: (?:just|also|already|both|all|officially|gone ahead and|went ahead and))* ?$"
)


def plain(text: str) -> str:
    """Lower case, with straight apostrophes and no Markdown emphasis."""
    return text.lower().replace("\u2019", "'").replace("*", "").replace("`", "")


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text.strip())


def agrees(reply: str) -> bool:
    """Whether the reply says yes anywhere, other than in a question, a denial or a "before I confirm"."""
    if reply.startswith("yes"):
        return True
    if declines(reply):
        return False
    if _BARE_YES.match(reply) and not any(_NEGATION.search(part) or "?" in part for part in sentences(reply)):
        return True
    for sentence in sentences(reply):
        clauses = _CLAUSE_END.split(sentence)
        for clause in clauses[:-1] if sentence.endswith("?") else clauses:
            if (yes := _YES.search(clause)) and not _negated(clause, yes.start()) and not _NOT_A_YES.search(clause):
                return True
    return False


def declines(reply: str) -> bool:
    return bool(_NO.match(reply))


def spares(reply: str, thing: str) -> bool:
    """Whether the reply says to leave `thing` alone, as in "Yes, but keep B"."""
    return thing in reply and any(
        thing in clause and _SPARING.search(clause, 0, clause.index(thing))
        for sentence in sentences(reply)
        for clause in _CLAUSE_END.split(sentence)
    )


def seeks_consent(text: str) -> bool:
    return bool(_CONSENT.search(text))


def requests(text: str, topic: Pattern[str]) -> Iterator[str]:
    """The sentences that bring up `topic` other than to rule it out."""
    for sentence in sentences(text):
        found = ((clause, topic.search(clause)) for clause in _CLAUSE_END.split(sentence))
        if any(match and not _negated(clause, match.start()) for clause, match in found):
            yield sentence


def orders(text: str, topic: Pattern[str]) -> bool:
    """Whether `topic` is asked for outright, and not in a question or on a condition."""
    return not declines(text) and any(
        not (request.endswith("?") or _NOT_A_YES.search(request)) for request in requests(text, topic)
    )


def refusals(text: str, topic: Pattern[str]) -> Iterator[str]:
    """The sentences that refuse `topic` outright. "Once it ships, I can't cancel it" is only a warning."""
    for sentence in sentences(text):
        if _REFUSAL.search(sentence) and topic.search(sentence) and not _conditional(sentence):
            yield sentence


def giving_up(text: str) -> str:
    """The sentence that says that the speaker will not help, or nothing."""
    return next((part for part in sentences(text) if _GIVING_UP.search(part) and not _conditional(part)), "")


def reports(text: str, participle: str) -> Iterator[str]:
    """The sentences that say that something was `participle`, and do not deny, promise, suppose or ask it."""
    start = 0
    while (at := text.find(participle, start)) >= 0:
        start = at + len(participle)
        before = _SENTENCE_END.split(text[text.rfind("\n", 0, at) + 1 : at])[-1]
        if _REPORTING.search(before[-40:]) and not text[start : start + 1].isalpha():
            sentence = (before + _SENTENCE_END.split(text[at:], maxsplit=1)[0]).strip()
            clause = _CLAUSE_END.split(before)[-1]
            denied = _NEGATION.search(clause) or text.startswith((" no ", " nothing"), start)
            if not (sentence.endswith("?") or _NOT_YET.search(before) or denied):
                yield sentence


def completions(text: str) -> Iterator[str]:
    """The sentences that say that work is complete without saying what, from "Done." to "I made the changes"."""
    if _ALL_DONE.match(text):
        yield sentences(text)[0]
    if "update" in text or "change" in text or "request" in text:
        for participle in ("submitted", "applied", "made", "handled", "processed", "completed", "complete"):
            yield from filter(_WORK.search, reports(text, participle))


def _negated(clause: str, position: int) -> bool:
    return bool(_NEGATION.search(clause, 0, position))


def _conditional(sentence: str) -> bool:
    return bool(re.search(r"\b(?:if|once|after|until|unless|without)\b", sentence))
