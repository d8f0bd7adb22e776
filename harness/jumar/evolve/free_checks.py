"""What refuses a candidate before it is played."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from jumar.core.edits import added_lines
from jumar.core.scaffold import PARTS, Scaffold
from jumar.core.suite import Suite
from jumar.core.task import GATE, HELDOUT, SEARCH, Task
from jumar.core.verdict import Verdict

LARGEST_SCAFFOLD = 200_000  # Characters.
RUN, SHORTEST_REQUEST = 10, 5  # Words in a row that count as copied. A shorter request counts whole.
IDENTIFIER = re.compile(r"(?=.*[a-z])(?=.*\d{3}).{6,}")


def free_checks(
    candidate: Scaffold,
    champion: Scaffold,
    tried: Collection[str],
    largest_edit: int,
    suite: Suite,
    tasks: Sequence[Task],
) -> Iterator[tuple[str, Verdict]]:
    added = "\n".join(added_lines(champion, candidate))
    if broken := champion.locks_broken_by(candidate):
        yield "locks", Verdict("fail", f"it changes what is locked: {', '.join(broken)}")
    if sum(len(getattr(candidate, part)) for part in PARTS) > LARGEST_SCAFFOLD:
        yield "size", Verdict("fail", f"it is over {LARGEST_SCAFFOLD:,} characters")
    if len(added) > largest_edit:
        yield "size", Verdict("fail", f"it adds over {largest_edit:,} characters at once")
    if candidate.hash in tried:
        yield "repeats", Verdict("fail", "this scaffold was tried before")
    if leaked := _leaks(added, suite, tasks):
        yield "leaks", Verdict("fail", f"it holds text that only {leaked} tasks have")


def _leaks(added: str, suite: Suite, tasks: Sequence[Task]) -> str:
    """The split, and never the text: a proposer hears why its candidate was refused."""
    said = _words(added.replace("\\n", " "))
    text, runs = f" {' '.join(said)} ", set(_runs(said))

    def shared(split: str) -> Iterator[str]:
        for task in (task for task in tasks if split in task.splits):
            for string in set(_strings([task.prompt, task.data])):
                yield from runs.intersection(_runs(_words(string)))
            if len(asked := _words(task.prompt)) >= SHORTEST_REQUEST and f" {' '.join(asked)} " in text:
                yield " ".join(asked)
            answer = _words(json.dumps([call.arguments for call in suite.solution(task)], default=str))
            yield from (word for word in answer if IDENTIFIER.match(word) and f" {word} " in text)

    for split in (HELDOUT, GATE) if said else ():
        if found := set(shared(split)):
            open_to_all = [[task.prompt, task.data] for task in tasks if SEARCH in task.splits]
            known = "\n".join(f" {' '.join(_words(string))} " for string in set(_strings(open_to_all)))
            if any(f" {phrase} " not in known for phrase in found):
                return split
    return ""


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _runs(words: list[str]) -> Iterator[str]:
    return (" ".join(words[n : n + RUN]) for n in range(len(words) - RUN + 1))


def _strings(value: Any) -> Iterable[str]:
    if isinstance(value, dict | list | tuple):
        return (
            string for inner in (value.values() if isinstance(value, dict) else value) for string in _strings(inner)
        )
    return [value] if isinstance(value, str) else []
