"""Worked examples from the champion's failures."""

from collections import defaultdict
from itertools import chain, zip_longest

from jumar.core.scaffold import Example
from jumar.propose.protocol import Candidate, Findings, Lesson

AT_ONCE = 18  # Fewer move the score by less than a gate can afford to detect.


def add_examples(findings: Findings) -> Candidate | None:
    champion = findings.champion
    if "examples" in champion.locked:
        return None
    shown = {example.request for example in champion.worked_examples}
    by_tool: dict[str, list[Lesson]] = defaultdict(list)
    for lesson in findings.random.sample(findings.lessons, len(findings.lessons)):
        failed = any(episode.slot.scaffold == champion.hash and episode.score == 0 for episode in lesson.episodes)
        if failed and not lesson.trap and len(lesson.solution) == 1 and lesson.task.prompt not in {"", *shown}:
            by_tool[lesson.solution[0].name].append(lesson)
    chosen = list(filter(None, chain.from_iterable(zip_longest(*by_tool.values()))))[:AT_ONCE]
    if not chosen:
        return None
    scaffold = champion.with_examples([*champion.worked_examples, *map(_example, chosen)])
    shown |= {lesson.task.prompt for lesson in chosen}
    taught = tuple(lesson.task.id for lesson in findings.lessons if lesson.task.prompt in shown)
    return Candidate(scaffold, f"add {len(chosen)} worked examples", taught)


def _example(lesson: Lesson) -> Example:
    [call] = lesson.solution
    return Example(request=lesson.task.prompt, tool=call.name, arguments=dict(call.arguments))
