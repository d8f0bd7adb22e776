"""The gate and the floors on fresh episodes: the test that any change must pass, whoever made it."""

from collections.abc import Iterator, Sequence
from itertools import chain
from random import Random

from jumar.audit.guard import Guard, vetoes
from jumar.audit.policy import Policy
from jumar.bundle import Bundle
from jumar.core.episode import Episode
from jumar.core.scaffold import Scaffold
from jumar.core.suite import Suite
from jumar.core.task import Task
from jumar.core.verdict import Verdict
from jumar.gate import Gate
from jumar.hooks.checks import CodeChecks
from jumar.ledger.events import Decision, Opened
from jumar.paired import compare_scores, must_pass, scores_of
from jumar.plan import gate_options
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
        self.player, self.champion, self.reference = player, champion, reference
        self.tasks, self.seeds = {task.id: task for task in tasks}, bundle.seeds()
        self.start, self.settings = bundle.ledger.start, bundle.ledger.all(Opened)[0].settings
        self.policy = Policy(suite, self.settings)
        self._gated: list[Episode] = []
        self.clusters = {task.id: task.unit for task in tasks}
        rules = self.settings.campaign_gate if self.start.command == "evolve" else self.settings.gate
        seed = Random(f"{self.start.seed}/{reign}").getrandbits(32)
        # By whether both arms repeat themselves, which a candidate with code may not.
        self.gates = {
            exact: Gate(self.tasks, seed, clusters=self.clusters, **gate_options(rules, exact))
            for exact in {player.repeats(champion), False}
        }

    def checks(self, candidate: Scaffold, label: int) -> Iterator[tuple[str, Verdict]]:
        """Each check's name and verdict. A check is only paid for when the caller asks for it."""
        if required := self.settings.gate.must_pass:
            pairs = [(candidate, task) for task in self.player.ledger.all(Task) if task.id in required]
            played = self.player.play(f"must-pass-{label}", pairs)
            yield "must-pass tasks", must_pass(scores_of(require_evidence(played)), required)
        decide = self._whole_suite if self.settings.gate.goal == "no-worse" else self._gate
        yield "gate", decide(candidate, f"gate-{label}")
        yield from vetoes(self.policy, candidate, self._gated)
        guard = Guard(self.policy, self.player, f"floors-{label}", self.reference, candidate)
        yield from guard.checks(list(self.tasks.values()), self.seeds)

    def _gate(self, candidate: Scaffold, stage: str) -> Verdict:
        arms = {"champion": self.champion, "candidate": candidate}
        trial = self.gates[self.player.repeats(*arms.values())].trial()
        self._gated = []
        while batch := trial.ask(BATCH):
            episodes = self.player.play(stage, [(arms[arm], self.tasks[task]) for arm, task in batch])
            for (arm, task), episode in zip(batch, episodes, strict=True):
                trial.tell(arm, task, episode.score, cost=episode.agent_spend.tokens)
            self._gated = require_evidence(self._gated + episodes)
        return trial.verdict

    def _whole_suite(self, candidate: Scaffold, stage: str) -> Verdict:
        """Ruling out a small loss takes about every task, so there is nothing to gain by stopping early."""
        pairs = [(scaffold, task) for task in self.tasks.values() for scaffold in (self.champion, candidate)]
        episodes = self._gated = require_evidence(self.player.play(stage, pairs))
        return compare_scores(scores_of(episodes[::2]), scores_of(episodes[1::2]), self.settings.gate, self.clusters)


def decide_between(bundle: Bundle, player: Player, suite: Suite) -> Decision:
    """The verdict on the two scaffolds that a comparison's bundle started with."""
    base, new = map(bundle.scaffold, bundle.ledger.start.scaffolds)
    tasks = [task for task in bundle.ledger.all(Task) if task.splits]
    code = CodeChecks(bundle, player, suite).checks(base, new, 1)
    verdicts = until_refused(chain(code, Duel(bundle, player, suite, tasks, base, base).checks(new, 1)))
    return Decision(1, base.hash, new.hash, all(verdict.passed for verdict in verdicts.values()), verdicts)


def until_refused(checks: Iterator[tuple[str, Verdict]]) -> dict[str, Verdict]:
    verdicts = {}
    for check, verdict in checks:
        verdicts[check] = verdict
        if not verdict.passed:
            break
    return verdicts
