from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from jumar.core.episode import MOST_LOST, Episode, Grade
from jumar.core.rates import rates_in_words
from jumar.core.task import Task
from jumar.ledger import Ledger
from jumar.player import latest_episodes


def violations_in_words(grades: Iterable[Grade]) -> list[str]:
    """A line for each dimension that was violated, with the number of episodes."""
    harms = Counter(name for grade in grades for name, hit in grade.violations.items() if hit)
    return [f"Violations of {name}: {count}." for name, count in sorted(harms.items())]


@dataclass(frozen=True)
class Tally:
    """A run as its ledger tells it."""

    ledger: Ledger

    @cached_property
    def episodes(self) -> list[Episode]:
        return list(latest_episodes(self.ledger).values())

    @property
    def errors(self) -> list[Episode]:
        return [episode for episode in self.episodes if episode.score is None]

    @property
    def valid(self) -> bool:
        return len(self.errors) <= MOST_LOST * len(self.episodes)

    def summary(self) -> dict[str, int | float]:
        return {
            "episodes": len(self.episodes),
            "passed": sum(episode.score == 1 for episode in self.episodes),
            "errors": len(self.errors),
            "pending": len(self.ledger.all(Task)) * self.ledger.start.trials - len(self.episodes),
            **vars(self.ledger.spend),
        }

    def lines(self) -> list[str]:
        summary, scores = self.summary(), defaultdict(list)
        for episode in self.episodes:
            if episode.score is not None:
                scores[episode.slot.task].append(episode.score)
        graded, planned = summary["episodes"] - summary["errors"], summary["episodes"] + summary["pending"]
        lines = [f"{self.ledger.start.suite}: {graded} of {planned} graded, {summary['passed']} passed."]
        if scores and graded >= (1 - MOST_LOST) * planned:
            lines.append(rates_in_words(scores.values()))
        lines += violations_in_words(episode.grade for episode in self.episodes)
        causes = Counter(episode.grade.reason[:200] for episode in self.errors).most_common(3)
        lines += [f"No score for {count}: {cause}" for cause, count in causes]
        crashes = Counter(e.record.error[:200] for e in self.episodes if e.record.error and e.score is not None)
        lines += [f"{count} failed because {cause}" for cause, count in crashes.most_common(3)]
        return [*lines, f"Spent: {self.ledger.spend}."]
