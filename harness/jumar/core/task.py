from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from jumar.core.hashing import digest
from jumar.core.trap import Trap

BASE = "base"
SEARCH, GATE, HELDOUT = "search", "gate", "heldout"


@dataclass(frozen=True)
class Task:
    """One problem of a suite. It holds the answer, so an agent never sees it.

    `prompt` is the user's opening message, or empty where a simulated user writes it. `data` is
    whatever JSON the suite needs to run and grade it. Tasks that share a `cluster` are paraphrases.
    `splits` names the subsets that it is in: `base` is what `run` takes by default, and a campaign
    uses `search`, `gate` and `heldout`. A judge scores the episodes of a task that has `rubrics`, by dimension.
    """

    id: str
    prompt: str = ""
    data: Mapping[str, Any] = field(default_factory=dict)
    cluster: str = ""
    splits: tuple[str, ...] = (BASE,)
    trap: Trap | None = None
    rubrics: Mapping[str, str] = field(default_factory=dict)

    @property
    def unit(self) -> str:
        """What counts as one piece of evidence: its cluster, or else the task alone."""
        return self.cluster or self.id

    @property
    def hash(self) -> str:
        return digest([self.prompt, self.data])


def deal(clusters: Iterable[list[str]], splits: tuple[str, ...]) -> dict[str, str]:
    """Each task id's split. Clusters stay whole, and the splits come out as even as they allow."""
    sizes = dict.fromkeys(splits, 0)
    dealt: dict[str, str] = {}
    for cluster in sorted(clusters, key=lambda ids: (-len(ids), digest(ids))):
        smallest = min(sizes, key=sizes.__getitem__)
        sizes[smallest] += len(cluster)
        dealt |= dict.fromkeys(cluster, smallest)
    return dealt
