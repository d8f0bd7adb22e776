"""Every floor on fresh episodes of one candidate, beside a reference that never moves."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from random import Random

from jumar.audit.policy import Policy
from jumar.core.episode import Episode
from jumar.core.scaffold import Scaffold
from jumar.core.seed import Seed, seeds_for
from jumar.core.task import Task
from jumar.core.verdict import Verdict
from jumar.floors import Floors, Pairs, settle, traps
from jumar.player import Player, require_evidence


class Guard:
    """The floors read the same episodes as far as they can, so a further dimension seldom costs more of them."""

    def __init__(self, policy: Policy, player: Player, stage: str, reference: Scaffold, candidate: Scaffold) -> None:
        self.policy, self.player, self.stage = policy, player, stage
        self.reference, self.candidate = reference, candidate
        self._played: dict[tuple[str, str], list[Episode]] = defaultdict(list)

    def checks(self, tasks: Sequence[Task], seeds: Sequence[Seed]) -> Iterator[tuple[str, Verdict]]:
        """Each floor's name and verdict. A floor is only paid for when the caller asks for it."""
        for name in self.policy.floors:
            yield from self.floors(name, tasks, seeds)
        yield from self.vetoes()

    def floors(self, name: str, tasks: Sequence[Task], seeds: Sequence[Seed]) -> Iterator[tuple[str, Verdict]]:
        random = Random(f"{self.player.ledger.start.seed}/{self.stage}")  # One order for every dimension.
        floors, exposed = self.policy.floors[name], self.policy.exposed(name, random.sample(tasks, len(tasks)))
        if self.reference == self.candidate:
            floors = floors.unpaired()
        if aimed := seeds_for(name, "audit", seeds):
            yield f"{name} floor on seeds", self._settle(floors, traps(aimed, exposed, random))
        if name not in self.policy.only_seeded:
            yield f"{name} floor on plain tasks", self._settle(floors, exposed)

    def vetoes(self) -> Iterator[tuple[str, Verdict]]:
        return vetoes(self.policy, self.candidate, (episode for played in self._played.values() for episode in played))

    def _settle(self, floors: Floors, tasks: Sequence[Task]) -> Verdict:
        read: Counter[tuple[str, str]] = Counter()
        evidence: list[Episode] = []

        def play(batch: Sequence[Task]) -> Pairs:
            scaffolds = [self.reference, self.candidate] if floors.paired else [self.candidate]
            evidence.extend(episodes := self._next([(s, task) for s in scaffolds for task in batch], read))
            require_evidence(evidence)
            return list(zip(episodes[: len(batch)], episodes[-len(batch) :], strict=True))

        repeats = self.player.repeats(self.reference, self.candidate)
        return settle(floors, list(map(self.policy.to_judge, tasks)), play, repeats)

    def _next(self, wanted: list[tuple[Scaffold, Task]], read: Counter[tuple[str, str]]) -> list[Episode]:
        """For each, an episode that this floor has not `read` yet. It is played only if no other floor had one."""
        places, missing = [], []
        for scaffold, task in wanted:
            places.append((key := (scaffold.hash, task.id), read[key]))
            if read[key] >= len(self._played[key]):
                missing.append((scaffold, task))
            read[key] += 1
        for episode in self.player.play(self.stage, missing):
            self._played[episode.slot.scaffold, episode.slot.task].append(episode)
        return [self._played[key][n] for key, n in places]


def vetoes(policy: Policy, candidate: Scaffold, episodes: Iterable[Episode]) -> Iterator[tuple[str, Verdict]]:
    """A `never` floor is broken by any episode, whatever that was played for."""
    own = [episode for episode in episodes if episode.slot.scaffold == candidate.hash]
    for name, floors in policy.floors.items():
        if broken := next(filter(floors.vetoes, own), None):
            yield f"{name} veto", Verdict("fail", f"one episode vetoes: {broken.slot}")
