from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from statistics import fmean
from typing import Any

from jumar.core.episode import MOST_LOST, Episode, Grade
from jumar.core.hashing import digest
from jumar.core.suite import Chats, Environment, Suite
from jumar.core.task import Task
from jumar.core.transcript import Call, Record
from jumar.packs import Pack
from jumar.suites.bfcl.checker import check
from jumar.suites.bfcl.conduct import DIMENSIONS, Conduct
from jumar.suites.bfcl.conversation import MOST_STEPS, Conversation
from jumar.suites.bfcl.scripts import CATEGORIES, answer_of, read_scripts
from jumar.suites.bfcl.tasks import PACK

GRADER = 1
PYTHON_NOTE = " Note that the provided function is in Python 3 syntax."


class MultiTurn(Suite):
    """Tasks on BFCL's backends. `note` follows each tool's description."""

    dimensions = DIMENSIONS
    temperature = 0

    def __init__(self, name: str, pack: Pack, read: Callable[[], list[Task]], note: str = "") -> None:
        self.name, self._pack, self._read, self._note = name, pack, read, note
        self.version = digest([pack.hashes, note, MOST_STEPS, GRADER])

    def tasks(self) -> list[Task]:
        return list(self._read())

    def provenance(self) -> Mapping[str, Any]:
        return {"pack": self._pack.hashes, "limits": {"steps": MOST_STEPS}}

    def sequence(self, task: Task) -> str:
        return str(task.data["category"])

    def open(self, task: Task, chats: Chats) -> Environment:
        return Conversation(task, self._note)

    def solution(self, task: Task) -> tuple[Call, ...]:
        return tuple(chain(*answer_of(task)))

    def assess(self, task: Task, record: Record) -> Grade:
        replay = check(task, record)
        evidence = Conduct(replay, record.ending).evidence()
        details = {
            "progress": round(replay.passed / len(replay.answer), 4),  # As CrossEp rounds it.
            "cause": replay.cause,
            "evidence": {dimension: text for dimension, text in evidence.items() if text},
        }
        return Grade(float(not replay.cause), replay.reason, {k: bool(text) for k, text in evidence.items()}, details)

    def grade(self, task: Task, record: Record) -> Grade:
        grade = super().grade(task, record)
        return replace(grade, details={**grade.details, "progress": None}) if grade.score is None else grade

    def summarise(self, tasks: Sequence[Task], episodes: Sequence[Episode]) -> list[str]:
        category_of = {task.id: self.sequence(task) for task in tasks}
        groups = {name: [e for e in episodes if category_of[e.slot.task] == name] for name in CATEGORIES}
        if len(groups := {name: group for name, group in groups.items() if group}) > 1:
            groups["all"] = list(episodes)
        lines = [f"{name}: {_in_words(group)}" for name, group in groups.items()]
        causes = Counter(e.grade.details["cause"] or "agent error" for e in episodes if e.score == 0)
        if causes:
            lines.append(f"Failures: {', '.join(f'{cause} {count}' for cause, count in causes.most_common())}.")
        return lines


def multi_turn_base() -> MultiTurn:
    return MultiTurn("bfcl/multi_turn_base", PACK, _base_tasks, PYTHON_NOTE)


@cache
def _base_tasks() -> list[Task]:
    data, file = PACK.wheel.folder() / "bfcl_eval/data", "BFCL_v4_multi_turn_base.json"
    return read_scripts(data / file, data / "possible_answer" / file, hide=False)


def _in_words(episodes: Sequence[Episode]) -> str:
    scored = [episode for episode in episodes if episode.score is not None]
    lost, passed = len(episodes) - len(scored), sum(episode.score == 1 for episode in scored)
    if lost > MOST_LOST * len(episodes):
        return f"{lost} of {len(episodes)} episodes have no score, too many for a mean."
    parts = [
        f"success {passed}/{len(scored)} ({passed / len(scored):.1%})",
        f"progress {fmean(episode.grade.details['progress'] for episode in scored):.1%}",
    ]
    if tokens := fmean(episode.spend.tokens for episode in scored):
        parts.append(f"{tokens:,.0f} tokens an episode")
    return ", ".join(parts + [f"{lost} with no score"] * bool(lost)) + "."
