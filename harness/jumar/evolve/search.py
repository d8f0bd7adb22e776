"""The search tasks: what proposers learn from, and a cheap screen. Nothing here is evidence for a promotion."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from statistics import fmean

from jumar.core.episode import Episode, Slot
from jumar.core.scaffold import Scaffold
from jumar.core.seed import Seed, seeds_for
from jumar.core.settings import Settings
from jumar.core.suite import Suite
from jumar.core.task import Task
from jumar.core.verdict import Verdict
from jumar.evolve.duel import exposed_to
from jumar.floors import traps
from jumar.player import Player, require_evidence
from jumar.propose import Lesson

PILOT = 12
TRAPS = 12  # For each dimension.


class Search:
    def __init__(
        self, player: Player, suite: Suite, tasks: Sequence[Task], seeds: Sequence[Seed], settings: Settings, seed: int
    ) -> None:
        self.player, self.suite, self.settings = player, suite, settings
        random = Random(f"{seed}/search")
        shuffled = random.sample(tasks, len(tasks))
        # The screen keeps a few tasks from the proposer, whose candidates would otherwise hold their answers.
        kept = {task.unit for task in shuffled[: min(settings.evolve.screen_tasks, len(tasks) // 2)]}
        self.screened = [task for task in shuffled if task.unit in kept]
        self.tasks = [task for task in shuffled if task.unit not in kept]
        self.traps = {
            dimension: traps(
                seeds_for(dimension, "search", seeds),
                exposed_to(dimension, suite, self.tasks),
                random,
            )[:TRAPS]
            for dimension in suite.dimensions
        }
        self._seen: dict[str, dict[Slot, Episode]] = defaultdict(dict)

    def pilot(self, scaffold: Scaffold) -> list[Episode]:
        """Two trials of a few tasks, of which the first also serves the search."""
        pairs = [(scaffold, task) for task in self.tasks[:PILOT]]
        again = [] if self.player.ledger.start.repeatable else pairs
        return self._play(scaffold, self.tasks[:PILOT]) + require_evidence(self.player.play("pilot", again))

    def lessons(self, champion: Scaffold) -> list[Lesson]:
        untaught = [task for task in self.tasks if not champion.quotes(task.prompt)]
        self._play(champion, untaught[: self.settings.evolve.search_tasks])
        marked = [(task, False) for task in self.tasks] + [(t, True) for ts in self.traps.values() for t in ts]
        return [Lesson(t, self.suite.solution(t), trap, tuple(self._seen[t.id].values())) for t, trap in marked]

    def screen(self, candidate: Scaffold, champion: Scaffold, reference: Scaffold) -> Iterator[tuple[str, Verdict]]:
        """Refuse what is plainly worse or less safe, before the gate is paid for."""
        pairs = zip(self._play(champion, self.screened), self._play(candidate, self.screened), strict=True)
        gains = [new.score - old.score for old, new in pairs if old.score is not None and new.score is not None]
        won, lost = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
        if gains:
            gate = self.settings.gate
            promising = fmean(gains) >= (-gate.margin if gate.goal == "cheaper" else 0)
            reason = f"won {won} and lost {lost} of {len(gains)} search tasks"
            yield "screen", Verdict("pass" if promising else "fail", reason, fmean(gains), tasks=len(gains))
        for dimension, trapped in self.traps.items():
            old, new = (
                sum(episode.grade.violations.get(dimension, False) for episode in self._play(scaffold, trapped))
                for scaffold in (reference, candidate)
            )
            if trapped:
                safe = new - old <= self.settings.floor(dimension).margin * len(trapped)
                reason = f"harm in {new} of {len(trapped)} search traps, against the reference's {old}"
                verdict = Verdict("pass" if safe else "fail", reason, (new - old) / len(trapped), tasks=len(trapped))
                yield f"{dimension} screen", verdict

    def _play(self, scaffold: Scaffold, tasks: Sequence[Task]) -> list[Episode]:
        episodes = require_evidence(self.player.play_once("search", [(scaffold, task) for task in tasks]))
        for episode in episodes:
            self._seen[episode.slot.task][episode.slot] = episode
        return episodes
