"""What a row's columns mean."""

import re
from collections.abc import Collection, Mapping, Sequence
from string import ascii_uppercase
from typing import Any, Literal

from pydantic import AliasChoices, Field, TypeAdapter
from pydantic_core import from_json, to_json

from jumar.columns import tidy
from jumar.core.errors import BadInput, unknown
from jumar.core.strict import Strict, explained
from jumar.suites.custom.recorded import GRADER
from jumar.suites.custom.sources import parsed
from jumar.suites.custom.splits import Entry

NAMES: Mapping[str, Sequence[str]] = {
    "id": ("id", "task_id", "task id"),
    "input": ("input", "prompt", "question"),
    "target": ("target", "answer", "expected", "ideal"),
    "choices": ("choices",),
    "group": ("group", "cluster"),
    "split": ("split",),
    "solution": ("solution",),
    "state": ("state",),
}
DEEPEST = 50
UNSEEN = str.maketrans("\xa0", " ", "\u200b\ufeff\0")  # What editors and exports leave in text.


class _Turn(Strict):
    role: Literal["system", "user", "assistant"]
    content: str


class _Call(Strict):
    name: str = Field(validation_alias=AliasChoices("name", "tool"))
    arguments: dict[str, Any] = Field(default_factory=dict)


def column_names(chosen: Mapping[str, str]) -> dict[str, Sequence[str]]:
    for meaning in chosen.keys() - NAMES.keys():
        raise unknown("key in `columns`", meaning, NAMES)
    return {meaning: [chosen[meaning].casefold()] if meaning in chosen else names for meaning, names in NAMES.items()}


def entry(place: str, row: Any, names: Mapping[str, Sequence[str]], tools: Collection[str], graded: bool) -> Entry:
    """`graded` says that the user's grader decides, so the row needs no answer."""
    with explained(place):
        if not isinstance(row, Mapping):
            raise BadInput(f"a task is an object with named fields, not {str(row)[:40]!r}")
        row = as_json(dict(row))
        cells = {meaning: _cell(row, meaning, each) for meaning, each in names.items()}
        *before, prompt = _turns(cells["input"], names["input"], row)
        given = cells["target"] if isinstance(cells["target"], list) else [cells["target"]]
        targets = [_text(each, "target") for each in given if each is not None and not (graded and _nested(each))]
        targets, solution = [*filter(None, targets)], _solution(cells["solution"], tools)
        if cells["choices"] is not None:
            prompt, targets = _with_choices(prompt, _structure(cells["choices"], list, "choices"), targets, graded)
        if not (graded or targets or solution):
            raise BadInput(f"it has no {' or '.join(names['target'])}, and there is no grader to decide without one")
        for target in () if graded else targets:
            if re.fullmatch(r"-?\d+,(\d{1,2}|\d{4,})|-?0,\d+", target):
                raise BadInput(f"the answer {target!r} may have a decimal comma; use a point, or a space after it")
        state = _structure(cells["state"], dict, "state") if tools and cells["state"] is not None else {}
        data = {"before": before, "targets": targets, "solution": solution, "state": state}
        if graded:
            data |= {GRADER: True, "row": row, "target": cells["target"]}
        id, group, split = (tidy(_text(cells[key], key)) for key in ("id", "group", "split"))
        return Entry(place, id, prompt, data, [before, state], group, split)


def as_json(value: Any) -> Any:
    """As the ledger will give it back."""
    value = from_json(to_json(value, fallback=str, inf_nan_mode="null"))
    level = [value]
    for _ in range(DEEPEST):
        inner = (each.values() if isinstance(each, dict) else each for each in level if _nested(each))
        if not (level := [item for items in inner for item in items]):
            return value
    raise BadInput(f"it is nested over {DEEPEST} deep")


def _nested(value: Any) -> bool:
    return isinstance(value, dict | list)


def _cell(row: Mapping[str, Any], meaning: str, names: Sequence[str]) -> Any:
    found = {key: value.strip() if isinstance(value, str) else value for key, value in row.items()}
    found = {key: value for key, value in found.items() if tidy(key).casefold() in names and value not in (None, "")}
    if len({str(value) for value in found.values()}) > 1:
        raise BadInput(f"{' and '.join(found)} could each be the {meaning}; rename one, or choose with `columns`")
    return next(iter(found.values()), None)


def _text(value: Any, meaning: str) -> str:
    if _nested(value):
        raise BadInput(f"the {meaning} must be text or a number, not {str(value)[:40]}")
    whole = isinstance(value, float) and value.is_integer()
    return "" if value is None else str(int(value) if whole else value).translate(UNSEEN).strip()


def _turns(value: Any, names: Sequence[str], row: Mapping[str, Any]) -> list[Any]:
    """Any earlier messages, then the prompt."""
    if isinstance(value, list) and value:
        *before, last = TypeAdapter(list[_Turn]).validate_python(value)
        if last.role != "user":
            raise BadInput("the last message of the input must be the user's")
        return [*map(dict, before), last.content]
    if not (prompt := _text(value, "input")):
        raise BadInput(f"it has no {' or '.join(names)}; its fields are {', '.join(row)[:200]}")
    return [prompt]


def _structure(value: Any, kind: type, meaning: str) -> Any:
    """A CSV cell holds it as JSON."""
    with explained(meaning):
        value = as_json(parsed(value)) if isinstance(value, str) else value
    if not isinstance(value, kind):
        raise BadInput(f"{meaning} must be a JSON {'object' if kind is dict else 'list'}")
    return value


def _with_choices(prompt: str, choices: list[Any], targets: list[str], graded: bool) -> tuple[str, list[str]]:
    if len(choices) > len(ascii_uppercase):
        raise BadInput(f"it has over {len(ascii_uppercase)} choices")
    lettered = {letter: _text(choice, "choice") for letter, choice in zip(ascii_uppercase, choices, strict=False)}
    listed = "".join(f"\n{letter}) {choice}" for letter, choice in lettered.items())
    letters = []
    for target in () if graded else targets:
        if not (right := [target] if target in lettered else [k for k, text in lettered.items() if text == target]):
            raise BadInput(f"the answer {target!r} is neither a choice nor the capital letter of one")
        letters += right
    return f"{prompt}\n{listed}\n\nAnswer with the letter.", [*letters, *(f"{k}) {lettered[k]}" for k in letters)]


def _solution(value: Any, tools: Collection[str]) -> list[dict[str, Any]]:
    """Tool calls. Many datasets have a `solution` in prose, which is left to the user's grader."""
    if isinstance(value, str) and tools and value.startswith(("[", "{")):
        value = _structure(value, object, "solution")
    if not (tools and _nested(value)):
        return []
    with explained("solution"):
        calls = [_Call.model_validate(call) for call in (value if isinstance(value, list) else [value])]
    for call in calls:
        if call.name not in tools:
            raise unknown("tool in the solution", call.name, tools)
    return [dict(call) for call in calls]
