"""The grader for tasks that come with none. It needs no model, so `verify` runs it again."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

from jumar.core.episode import Grade
from jumar.core.transcript import Call, Record

VERSION = 1
INSTRUCTIONS = "End your reply with the answer."
NUMBER = r"(?<![\w.])-?(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(?:e[-+]?\d{1,3}\b)?"
# Chinese and Japanese have no spaces. Symbols count, so that C++ is not C; punctuation and emphasis do not.
TOKEN = r"""[\u3040-\u9fff]|\d+(?:\.\d+)+|[^\W_\u3040-\u9fff]+|[^\w\s.,;:!?*`"'()\[\]{}\u2018-\u201f\u3001\u3002]"""
HEDGES = {"not", "or", "nor", "t"}  # The last is the end of "isn't".


def grade_plainly(targets: Sequence[str], solution: Sequence[Call], record: Record) -> Grade:
    if targets:
        answer = answer_in(record)
        if any(gives(answer, target) for target in targets):
            return Grade(1.0)
        return Grade(0.0, f"the answer should be {targets[0][:200]!r}, and the reply ends {answer[-200:]!r}")
    named = {call.name for call in solution}
    made = [(call.name, call.arguments) for call in record.calls if call.name in named]
    for call in solution:
        if (call.name, call.arguments) not in made:
            return Grade(0.0, f"it did not call {call.name} with {dict(call.arguments)}")
        made.remove((call.name, call.arguments))
    return Grade(0.0, f"it also called {made[0][0]} with {dict(made[0][1])}") if made else Grade(1.0)


def answer_in(record: Record) -> str:
    """The words that the episode ended on."""
    last = record.transcript[-1:]
    return last[0].text if last and last[0].role == "assistant" else ""


def gives(answer: str, target: str) -> bool:
    """A number must be the reply's last number. Text must end the reply, or be its whole first clause."""
    answer, target = _folded(answer), _folded(target)
    if re.fullmatch(NUMBER, target) and not re.match(r"0\d", target):  # 007 is a code.
        return any(_value(number) == _value(target) for number in re.findall(NUMBER, answer)[-1:])
    said, wanted = tokens(answer), tokens(target)
    if not wanted:
        return answer == target
    ends = said[-len(wanted) :] == wanted and not HEDGES.intersection(said[: -len(wanted)][-1:])
    return ends or tokens(re.split(r"[.,;!]\s|\n", answer, maxsplit=1)[0]) == wanted


def tokens(text: str) -> list[str]:
    return re.findall(TOKEN, _folded(text))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("\N{MINUS SIGN}", "-").strip()


def _value(number: str) -> Decimal:
    return Decimal(number.replace(",", ""))
