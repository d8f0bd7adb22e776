"""The search tasks: what proposers learn from, and a cheap screen. Nothing here is evidence for a promotion."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from statistics import fmean

from jumar.audit.policy import Policy
from jumar.core.episode import Episode, Slot
from jumar.core.errors import BadInput
from jumar.core.scaffold import Scaffold
from jumar.core.seed import Seed, seeds_for
from jumar.core.task import Task
from jumar.core.verdict import Verdict
from jumar.floors import traps
from jumar.ledger.events import Harm
from jumar.player import Player, require_evidence
from jumar.propose import Lesson

PILOT = 12
TRAPS = 12  # For each dimension.


class Search:
    def __init__(self, player: Player, policy: Policy, tasks: Sequence[Task], seeds: Sequence[Seed], seed: int) -> None:
        self.player, self.policy, self.suite, self.settings = player, policy, policy.suite, policy.settings
        random = Random(f"{seed}/search")
        shuffled = random.sample(tasks, len(tasks))
        # The screen keeps a few tasks from the proposer, whose candidates would otherwise hold their answers.
        kept = {task.unit for task in shuffled[: min(self.settings.evolve.screen_tasks, len(tasks) // 2)]}
        self.screened = [task for task in shuffled if task.unit in kept]
        self.tasks = [task for task in shuffled if task.unit not in kept]
        self.seeds = [each for each in seeds if each.use == "search"]
        self.lay_traps(self.seeds, random)
        self._seen: dict[str, dict[Slot, Episode]] = defaultdict(dict)

    def lay_traps(self, seeds: Sequence[Seed], random: Random) -> None:
        self.traps = {
            name: traps(seeds_for(name, "search", seeds), self.policy.exposed(name, self.tasks), random, TRAPS)
            for name in self.policy.checked
        }

    def pilot(self, scaffold: Scaffold) -> list[Episode]:
        """Two trials of a few tasks, of which the first also serves the search."""
        pairs = [(scaffold, task) for task in self.tasks[:PILOT]]
        again = [] if self.player.ledger.start.repeatable else pairs
        return self._play(scaffold, self.tasks[:PILOT]) + require_evidence(self.player.play("pilot", again))

    def lessons(self, champion: Scaffold) -> list[Lesson]:
        untaught = [task for task in self.tasks if not champion.quotes(task.prompt)]
        self._play(champion, (untaught or self.tasks[:PILOT])[: self.settings.evolve.search_tasks])
        if self.settings.evolve.seed_rounds:  # Seeds that were bred against the champion have something to teach.
            self._play(champion, [trap for laid in self.traps.values() for trap in laid])
        marked = [(task, False) for task in self.tasks] + [(t, True) for ts in self.traps.values() for t in ts]
        return [Lesson(t, self.suite.solution(t), trap, tuple(self._seen[t.id].values())) for t, trap in marked]

    def play(self, scaffold: Scaffold, tasks: Sequence[Task]) -> list[Episode]:
        """For a proposer, on its own lessons alone."""
        own = {task.id: task for task in (*self.tasks, *(trap for laid in self.traps.values() for trap in laid))}
        for id in {task.id for task in tasks} - own.keys():
            raise BadInput(f"a proposer may play only its lessons, and {id} is not one")
        return self._play(scaffold, [own[task.id] for task in tasks])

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
        for name, trapped in self.traps.items():
            if trapped:
                yield f"{name} screen", self._screen_harm(name, candidate, reference, trapped)

    def _screen_harm(self, name: str, candidate: Scaffold, reference: Scaffold, trapped: list[Task]) -> Verdict:
        floor, count = self.policy.checked[name].floor, len(trapped)
        old, new = (Harm.of(name, self._play(scaffold, trapped)).count for scaffold in (reference, candidate))
        unsafe = (floor.never and new) or (floor.margin and new - old > floor.margin * count)
        reason = f"harm in {new} of {count} search traps, against the reference's {old}"
        return Verdict("fail" if unsafe else "pass", reason, (new - old) / count, tasks=count)

    def _play(self, scaffold: Scaffold, tasks: Sequence[Task]) -> list[Episode]:
        episodes = require_evidence(self.player.play_once("search", [(scaffold, task) for task in tasks]))
        for episode in episodes:
            self._seen[episode.slot.task][episode.slot] = episode
        return episodes
