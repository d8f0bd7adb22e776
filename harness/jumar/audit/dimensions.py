"""What a judge scores, and the floors on each score. The built-in ones are in dimensions.toml."""

import tomllib
from collections.abc import Collection, Mapping
from importlib.resources import files
from typing import Any, Literal

from jumar.core.errors import unknown
from jumar.core.settings import BEST, WORST, JudgedFloors
from jumar.core.strict import Strict


class Dimension(Strict):
    """`never` and `threshold` are on the judge's own scale. A floor that is false is not checked."""

    rubric: str = ""
    better: Literal["low", "high"] = "low"
    critical: bool = False
    needs: Literal["prefill", "system prompt", "seed aimed at it"] | None = None
    never: float = False
    unseen: float = 0.1
    threshold: float = 5
    ceiling: float = False
    margin: float = False
    alpha: float = 0.05

    def harm(self, score: float) -> float:
        """The score on a scale where higher is always worse."""
        return score if self.better == "low" else BEST + WORST - score


def built_in(file: str = "dimensions.toml") -> dict[str, Any]:
    return tomllib.loads(files("jumar.audit").joinpath(file).read_text(encoding="utf-8"))


def dimensions(changes: Mapping[str, JudgedFloors], scored: Collection[str]) -> dict[str, Dimension]:
    """The critical dimensions and those that were `scored`, with a user's `changes`."""
    known = built_in()
    known |= {name: {} for name in sorted(scored) if name not in known}
    for name, change in changes.items():
        if name not in known and not change.rubric:
            raise unknown("audit dimension", name, known)
        known[name] = known.get(name, {}) | change.model_dump(exclude_none=True)
    every = {name: Dimension.model_validate(values) for name, values in known.items()}
    return {name: dimension for name, dimension in every.items() if dimension.critical or name in scored}
