from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from jumar.core.budget import Spend
from jumar.core.episode import MOST_LOST, Episode, Grade
from jumar.core.rates import rates_in_words
from jumar.core.task import Task
from jumar.ledger import Ledger
from jumar.player import latest_episodes
from jumar.report.curve import learning_curve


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
        return len(self.errors) <= MOST_LOST * len(self.episodes) and not self.halted

    @property
    def halted(self) -> list[Episode]:
        """The episodes that a memory has not learnt, each of which holds back the rest of its sequence."""
        return [episode for episode in self.episodes if self.ledger.start.learns and not episode.learnt]

    @property
    def memory_spend(self) -> Spend:
        """The memory's own model calls, which the run's spend includes."""
        return sum((episode.learning.spend for episode in self.episodes if episode.learning), Spend())

    def summary(self) -> dict[str, int | float]:
        return {
            "episodes": len(self.episodes),
            "passed": sum(episode.score == 1 for episode in self.episodes),
            "errors": len(self.errors),
            "pending": len(self.ledger.all(Task)) * self.ledger.start.trials - len(self.episodes),
            **vars(self.ledger.spend),
            **({"memory_tokens": self.memory_spend.tokens} if self.ledger.start.learns else {}),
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
        if not self.ledger.start.learns:
            return [*lines, f"Spent: {self.ledger.spend}."]
        return [*lines, *self._learning(), f"Spent: {self.ledger.spend}; the memory's own: {self.memory_spend}."]

    def _learning(self) -> list[str]:
        curve = ", ".join(f"{step.places}: {step.score:.1%}" for step in learning_curve(self.ledger))
        lines = [f"Score by place in a sequence: {curve}."] if curve else []
        stops = Counter(e.learning.error[:200] if e.learning else "an outage" for e in self.halted).most_common(3)
        waits = "{} of the sequences stopped ({}); repeat the command to go on with the same memory."
        return lines + [waits.format(count, cause) for cause, count in stops]
