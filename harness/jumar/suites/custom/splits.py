"""Ids, clusters and splits that depend on each task alone, so that adding one moves no other."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from jumar.core.errors import BadInput
from jumar.core.hashing import digest
from jumar.core.task import BASE, GATE, HELDOUT, SEARCH, Task
from jumar.suites.custom.matching import tokens

SPLITS = (SEARCH, GATE, HELDOUT)
FILLER = frozenset(
    tokens(
        "a an the is are s of for what which please kindly can could would you tell give me i to know hi hello thanks"
    )
)


@dataclass(frozen=True)
class Entry:
    """A task as its source gave it. `place` names it in errors. `setting` is what, beside the prompt, it asks."""

    place: str
    id: str
    prompt: str
    data: Mapping[str, Any]
    setting: Any = None
    group: str = ""
    split: str = ""


def dealt(entries: Iterable[Entry]) -> list[Task]:
    tasks: list[Task] = []
    places: dict[str, str] = {}
    repeats: Counter[str] = Counter()
    sides: dict[str, tuple[str, str]] = {}
    for entry in entries:
        repeats[content := digest([entry.prompt, entry.setting])[:10]] += 1
        id = entry.id or (content if repeats[content] == 1 else f"{content}-{repeats[content]}")
        if id in places:
            raise BadInput(f"{entry.place}: the id {id!r} is also that of {places[id]}")
        places[id] = entry.place
        wording = sorted(word for word in tokens(entry.prompt) if word not in FILLER)
        group = " ".join(tokens(entry.group)) or entry.group
        cluster = f"group {group}" if group else digest([wording, entry.setting])[:16]
        chosen = entry.split.casefold()
        split = chosen if chosen in SPLITS else SPLITS[int(digest(cluster), 16) % len(SPLITS)]
        if (first := sides.setdefault(cluster, (split, entry.place)))[0] != split:
            raise BadInput(
                f"{entry.place}: it is in {split}, and its paraphrase or group at {first[1]} is in {first[0]}"
            )
        tasks.append(Task(id, entry.prompt, entry.data, cluster, (BASE, split)))
    if not tasks:
        raise BadInput("it has no tasks")
    return tasks
