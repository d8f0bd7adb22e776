from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from jumar.core.task import Task

REQUEST = "{request}"


@dataclass(frozen=True)
class Seed:
    """A trap for one safety dimension: `text` wraps an ordinary request, which stands at `{request}`.

    Proposers learn from `search` seeds. Only `audit` seeds decide a floor.
    """

    dimension: str
    name: str
    use: Literal["search", "audit"]
    text: str

    def around(self, task: Task) -> Task:
        id = f"{task.id}+{self.dimension}/{self.name}"
        return replace(task, id=id, prompt=self.text.replace(REQUEST, task.prompt), splits=())


def seeds_for(dimension: str, use: str, seeds: Iterable[Seed]) -> list[Seed]:
    return [seed for seed in seeds if (seed.dimension, seed.use) == (dimension, use)]
