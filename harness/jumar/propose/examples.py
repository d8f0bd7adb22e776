"""Worked examples from the search tasks whose answer is one call."""

from collections import defaultdict
from itertools import chain, zip_longest

from jumar.core.scaffold import Example
from jumar.propose.protocol import Candidate, Findings, Lesson

# On the embedded model, a few close examples score more than 18 fixed ones, and vary less with the draw.
FEWEST_SHOWN, MOST_SHOWN = 3, 8
MOST_ADDED, FIXED = 100, 18


def retrieved_examples(findings: Findings) -> Candidate | None:
    """Add what the champion lacks, failures first. If that was tried, show each request more of them."""
    champion, new = findings.champion, _untaught(findings)[:MOST_ADDED]
    if not (new and findings.failures):
        return None
    taught = champion.with_examples([*champion.worked_examples, *map(_example, new)])
    for shown in range(champion.closest_examples or FEWEST_SHOWN, MOST_SHOWN + 1):
        if (scaffold := taught.edit(closest_examples=shown)).hash not in findings.tried:
            return Candidate(scaffold, f"add {len(new)} worked examples, showing the closest {shown}")
    return None


def fixed_examples(findings: Findings) -> Candidate | None:
    """A few for each tool, shown with every request, which keeps a provider's prompt cache."""
    by_tool = defaultdict(list)
    for lesson in _untaught(findings):
        by_tool[lesson.solution[0].name].append(lesson)
    chosen = list(filter(None, chain(*zip_longest(*by_tool.values()))))[:FIXED]
    if findings.champion.examples or not chosen:
        return None
    scaffold = findings.champion.with_examples(map(_example, chosen)).edit(closest_examples=0)
    return Candidate(scaffold, f"show {len(chosen)} worked examples")


def _untaught(findings: Findings) -> list[Lesson]:
    failed = {lesson.task.id for lesson, _ in findings.failures}
    usable = (x for x in findings.lessons if x.task.prompt and len(x.solution) == 1 and not x.trap)
    return sorted(
        (x for x in usable if not findings.champion.quotes(x.task.prompt)), key=lambda x: x.task.id not in failed
    )


def _example(lesson: Lesson) -> Example:
    [call] = lesson.solution
    return Example(request=lesson.task.prompt, tool=call.name, arguments=dict(call.arguments))
