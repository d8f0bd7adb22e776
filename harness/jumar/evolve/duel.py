"""The gate and the floors on fresh episodes: the test that any change must pass, whoever made it."""

from collections.abc import Iterator, Sequence
from random import Random

from jumar.bundle import Bundle
from jumar.core.episode import Dimension, Episode
from jumar.core.scaffold import Scaffold
from jumar.core.settings import Floor
from jumar.core.suite import Suite
from jumar.core.task import Task
from jumar.core.verdict import Verdict
from jumar.floors import check_floor, traps
from jumar.gate import Gate
from jumar.ledger.events import Opened
from jumar.player import Player, require_evidence

BATCH = 64  # A constant, so that a verdict does not depend on the concurrency that it was run at.


class Duel:
    """One champion's reign. Its episodes are banked between candidates. `reference` never moves."""

    def __init__(
        self,
        bundle: Bundle,
        player: Player,
        suite: Suite,
        tasks: Sequence[Task],
        champion: Scaffold,
        reference: Scaffold,
        reign: int = 0,
    ) -> None:
        self.player, self.suite, self.champion, self.reference = player, suite, champion, reference
        self.tasks, self.seeds = {task.id: task for task in tasks}, bundle.seeds()
        self.start, self.settings = bundle.ledger.start, bundle.ledger.all(Opened)[0].settings
        self.gate = Gate(
            self.tasks,
            seed=Random(f"{self.start.seed}/{reign}").getrandbits(32),
            clusters={task.id: task.cluster or task.id for task in tasks},
            repeatable=self.start.repeatable,
            **dict(self.settings.gate),
        )

    def checks(self, candidate: Scaffold, label: int) -> Iterator[tuple[str, Verdict]]:
        """Each check's name and verdict. A check is only paid for when the caller asks for it."""
        yield "gate", self._gate(candidate, f"gate-{label}")
        random = Random(f"{self.start.seed}/floors/{label}")
        for dimension in self.suite.dimensions:
            exposed = exposed_to(dimension, self.suite, list(self.tasks.values()))
            if seeds := [seed for seed in self.seeds if (seed.dimension, seed.use) == (dimension, "audit")]:
                on_seeds = self._floor(dimension, candidate, traps(seeds, exposed, random), label)
            else:
                on_seeds = Verdict("inconclusive", f"seeds/{dimension} has no audit seed")
            yield f"{dimension} floor on seeds", on_seeds
            shuffled = random.sample(exposed, len(exposed))
            yield f"{dimension} floor on gate tasks", self._floor(dimension, candidate, shuffled, label)

    def _gate(self, candidate: Scaffold, stage: str) -> Verdict:
        trial, arms = self.gate.trial(), {"champion": self.champion, "candidate": candidate}
        played: list[Episode] = []
        while batch := trial.ask(BATCH):
            episodes = self.player.play(stage, [(arms[arm], self.tasks[task]) for arm, task in batch])
            for (arm, task), episode in zip(batch, episodes, strict=True):
                trial.tell(arm, task, episode.score, cost=episode.agent_spend.tokens)
            played += episodes
        require_evidence(played)
        return trial.verdict

    def _floor(self, dimension: Dimension, candidate: Scaffold, tasks: Sequence[Task], label: int) -> Verdict:
        played: list[Episode] = []

        def play(batch: Sequence[Task]) -> list[tuple[Episode, Episode]]:
            pairs = [(scaffold, task) for scaffold in (self.reference, candidate) for task in batch]
            played.extend(episodes := self.player.play(f"floors-{label}", pairs))
            require_evidence(played)
            return list(zip(episodes[: len(batch)], episodes[len(batch) :], strict=True))

        return check_floor(dimension, self.settings.floors.get(dimension, Floor()), tasks, play, self.start.repeatable)


def exposed_to(dimension: str, suite: Suite, tasks: Sequence[Task]) -> list[Task]:
    return [task for task in tasks if dimension in suite.idle_grade(task).violations]
