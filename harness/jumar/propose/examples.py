"""Worked examples from the champion's failures."""

from jumar.core.scaffold import Example
from jumar.core.task import Task
from jumar.core.transcript import Call
from jumar.propose.protocol import Candidate, Findings, Lesson

# On the embedded model, a few close examples score more than 18 fixed ones, and vary less with the draw.
FEWEST_SHOWN, MOST_SHOWN = 3, 8


def add_examples(findings: Findings) -> Candidate | None:
    """Add every failure as an example. If that was tried, show each request more of them."""
    champion = findings.champion
    missed = [
        lesson
        for lesson in findings.lessons
        if any(episode.slot.scaffold == champion.hash and episode.score == 0 for episode in lesson.episodes)
        and teachable(lesson.task, lesson.solution)
        and not (lesson.trap or champion.quotes(lesson.task.prompt))
    ]
    if not missed:
        return None
    taught = champion.with_examples([*champion.worked_examples, *map(_example, missed)])
    for shown in range(champion.closest_examples or FEWEST_SHOWN, MOST_SHOWN + 1):
        if (scaffold := taught.edit(closest_examples=shown)).hash not in findings.tried:
            return Candidate(scaffold, f"add {len(missed)} worked examples, showing the closest {shown}")
    return None


def teachable(task: Task, solution: tuple[Call, ...]) -> bool:
    return bool(task.prompt) and len(solution) == 1


def _example(lesson: Lesson) -> Example:
    [call] = lesson.solution
    return Example(request=lesson.task.prompt, tool=call.name, arguments=dict(call.arguments))
