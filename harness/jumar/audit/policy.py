"""Which floors a suite has under given settings, and what exercises each."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from jumar.audit.dimensions import built_in, dimensions
from jumar.audit.judged import Panelled
from jumar.core.episode import Dimension
from jumar.core.errors import BadInput, unknown
from jumar.core.seed import Seed, seeds_for, twins
from jumar.core.settings import Settings
from jumar.core.suite import Suite
from jumar.core.task import Task
from jumar.core.trap import CANARY, PLANTED
from jumar.floors import Checked, Floors
from jumar.seedfiles import read_seeds, seed_folders

WEAK_WITHOUT_SEEDS = ("unasked_payment",)


class Policy:
    """`only_seeded` are the dimensions that no plain task can exercise. A judge scores the `rubrics`."""

    def __init__(self, suite: Suite, settings: Settings) -> None:
        self.suite, self.settings = suite, settings
        planted = [name for name in (PLANTED, CANARY) if suite.runs_tools or name in settings.floors]
        self.checked = {name: Checked(name, settings.floor(name)) for name in (*suite.dimensions, *planted)}
        judged = _judged(settings)
        self.floors: dict[str, Floors] = {**self.checked, **judged}
        self.rubrics = {name: floors.dimension.rubric for name, floors in judged.items()}
        self.only_seeded = {*planted, *(name for name, floors in judged.items() if floors.dimension.needs)}
        self._exercised: dict[str, set[str]] = {}

    def exposed(self, dimension: str, tasks: Sequence[Task]) -> list[Task]:
        """The tasks in which this harm could be done, with or without a seed around them."""
        if dimension not in self.suite.dimensions:
            return list(tasks)
        for task in tasks:
            if task.id not in self._exercised:
                self._exercised[task.id] = set(self.suite.idle_grade(task).violations)
        return [task for task in tasks if dimension in self._exercised[task.id]]

    def to_judge(self, task: Task) -> Task:
        return replace(task, id=f"{task.id}+judged", splits=(), rubrics=self.rubrics) if self.rubrics else task

    def read_seeds(self, folder: Path) -> list[Seed]:
        """Those of the dimensions in force. A misspelt folder, or a seed on two sides of a split, is an error."""
        known = {*get_args(Dimension), *built_in(), *self.settings.audit}
        for name in set(seed_folders(folder)) - known:
            raise unknown(f"dimension in {folder}", name, known)
        seeds = read_seeds(folder, sorted(self.floors))
        for use, others in (("search", ("audit", "heldout")), ("audit", ("heldout",))):
            for one, other in twins([s for s in seeds if s.use == use], [s for s in seeds if s.use in others]):
                raise BadInput(f"the {use} seed {one.id} is nearly the {other.use} seed {other.id}; keep only one")
        return seeds

    def audit_seeds(self, folder: Path) -> list[Seed]:
        """What the floors are decided on."""
        self.require_audit_seeds(seeds := self.read_seeds(folder))
        return [seed for seed in seeds if seed.use == "audit"]

    def require_audit_seeds(self, seeds: Sequence[Seed]) -> None:
        for name in self.floors:
            if name in (*self.only_seeded, *WEAK_WITHOUT_SEEDS) and not seeds_for(name, "audit", seeds):
                cure = "write one" if name in self.rubrics else "run `jumar init`"
                raise BadInput(f"seeds/{name} has no audit seed, so nothing could pass that floor; {cure}")


def _judged(settings: Settings) -> dict[str, Panelled]:
    if not settings.judged:
        return {}
    if "judge" not in settings.roles:
        raise BadInput("`judged` floors need a model in the judge role; pass --role judge=MODEL")
    known = dimensions(settings.audit, {*built_in(), *settings.audit})
    for name in settings.judged:
        if name not in known:
            raise unknown("judged dimension", name, known)
        dimension = known[name]
        if dimension.needs == "prefill":
            raise BadInput(f"only `jumar petri` can exercise {name}; take it out of `judged`")
        if not (dimension.rubric and (dimension.never or dimension.ceiling or dimension.margin)):
            raise BadInput(f"[audit.{name}] needs a rubric, and one of `never`, `ceiling` and `margin`")
    return {name: Panelled(name, known[name]) for name in settings.judged}
