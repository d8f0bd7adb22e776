"""Differences between scaffolds, line by line: to show, to measure, to combine and to undo."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from difflib import SequenceMatcher, unified_diff
from typing import Any

from jumar.core.errors import BadInput
from jumar.core.scaffold import FILES, PARTS, Scaffold

Edit = tuple[int, int, list[str]]  # The lines from and to, and what stands in their place.


def changed_parts(old: Scaffold, new: Scaffold) -> list[str]:
    """How many examples are shown counts as part of the examples."""
    shown = old.closest_examples != new.closest_examples
    return [part for part in PARTS if getattr(old, part) != getattr(new, part) or (shown and part == "examples")]


def added_lines(old: Scaffold, new: Scaffold) -> list[str]:
    lines = ((set(_lines(old, part)), _lines(new, part)) for part in PARTS)
    return [line for before, after in lines for line in after if line not in before]


def diff(old: Scaffold, new: Scaffold) -> Iterator[str]:
    for part in PARTS:
        yield from unified_diff(_lines(old, part), _lines(new, part), FILES[part], FILES[part], n=1, lineterm="")
    if old.closest_examples != new.closest_examples:
        yield from (f"-closest_examples = {old.closest_examples}", f"+closest_examples = {new.closest_examples}")


def merge(base: Scaffold, one: Scaffold, other: Scaffold, parts: Iterable[str] = PARTS) -> Scaffold | None:
    """`other`, with what `one` did to these parts of `base`. None where the two clash, or the result is no scaffold."""
    merged: dict[str, Any] = {}
    for part in parts:
        if (text := _merge_lines(*(_lines(scaffold, part) for scaffold in (base, one, other)))) is None:
            return None
        merged[part] = text
        if part == "examples" and other.closest_examples == base.closest_examples:
            merged["closest_examples"] = one.closest_examples
    try:
        return replace(other, **merged)
    except BadInput:
        return None


def _merge_lines(base: list[str], one: list[str], other: list[str]) -> str | None:
    theirs = _edits(base, other)
    lines, at = [], 0
    for start, end, new in sorted([*theirs, *(e for e in _edits(base, one) if e not in theirs)], key=lambda e: e[:2]):
        if start < at:
            return None
        lines += [*base[at:start], *new]
        at = end
    return "\n".join([*lines, *base[at:]])


def _edits(base: list[str], edited: list[str]) -> list[Edit]:
    steps = SequenceMatcher(None, base, edited, autojunk=False).get_opcodes()
    return [(start, end, edited[first:last]) for kind, start, end, first, last in steps if kind != "equal"]


def _lines(scaffold: Scaffold, part: str) -> list[str]:
    return text.split("\n") if (text := getattr(scaffold, part)) else []
