"""Why a run's episodes failed, counted by cause."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from jumar.core.episode import Grade
from jumar.suites.tau2.findings import Finding

TOOLS_SHOWN = 4


def summarise_failures(grades: Iterable[Grade]) -> list[str]:
    """A line for each cause, commonest first. Every count is of episodes, and one may have several causes."""
    failures = [grade for grade in grades if grade.score == 0]
    causes: Counter[str] = Counter()
    tools: dict[str, Counter[str]] = defaultdict(Counter)
    for grade in failures:
        found = [Finding(**finding) for finding in grade.details.get("findings", ())]
        causes.update({finding.label for finding in found})
        for label, tool in {(finding.label, finding.tool) for finding in found if finding.tool}:
            tools[label][tool] += 1
    lines = []
    for label, count in _ranked(causes):
        commonest = ", ".join(f"{tool} {times}" for tool, times in _ranked(tools[label])[:TOOLS_SHOWN])
        lines.append(f"{label}: {count} of {len(failures)} failures" + (f" ({commonest})" if commonest else ""))
    return lines


def _ranked(counts: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))
