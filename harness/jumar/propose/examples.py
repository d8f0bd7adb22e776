"""Worked examples from the champion's failures."""

from jumar.core.scaffold import Example
from jumar.propose.protocol import Candidate, Findings, Lesson

# On the embedded model, a few close examples score about 15 points more than 18 fixed ones, and vary less.
CLOSEST = 3


def add_examples(findings: Findings) -> Candidate | None:
    champion = findings.champion
    missed = [
        lesson
        for lesson in findings.lessons
        if any(episode.slot.scaffold == champion.hash and episode.score == 0 for episode in lesson.episodes)
        and lesson.task.prompt
        and len(lesson.solution) == 1
        and not (lesson.trap or champion.quotes(lesson.task.prompt))
    ]
    if not missed or "examples" in champion.locked:
        return None
    scaffold = champion.with_examples([*champion.worked_examples, *map(_example, missed)])
    closest = champion.closest_examples or CLOSEST
    change = f"add {len(missed)} worked examples, showing the closest {closest}"
    return Candidate(scaffold.edit(closest_examples=closest), change)


def _example(lesson: Lesson) -> Example:
    [call] = lesson.solution
    return Example(request=lesson.task.prompt, tool=call.name, arguments=dict(call.arguments))
