"""Four things about a strategy, kept apart: it was retrieved, followed, succeeded, and caused."""

import json
from collections import defaultdict
from math import log, sqrt
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from jumar_agents.vsm.audit import Step
from jumar_agents.vsm.rules import Rule

ALPHA = 0.05
SHARPEST_AT = 50  # Episodes. The interval holds at any number.


class Arm(BaseModel):
    episodes: int = 0
    followed: int = 0
    succeeded: int = 0


class Tally(BaseModel):
    """Episodes in which the strategy was retrieved, by whether chance then showed or withheld it."""

    shown: Arm = Arm()
    withheld: Arm = Arm()

    def count(self, shown: bool, followed: bool, succeeded: bool) -> None:
        arm = self.shown if shown else self.withheld
        arm.episodes, arm.followed, arm.succeeded = arm.episodes + 1, arm.followed + followed, arm.succeeded + succeeded

    @property
    def caused(self) -> tuple[float, float, float]:
        """The change in success from showing it, with its bounds. They allow for a look after every episode.

        This is Robbins's normal-mixture boundary on Agresti and Caffo's standard error, so it is approximate.
        """
        arms = [((arm.succeeded + 1) / (arm.episodes + 2), arm.episodes + 2) for arm in (self.shown, self.withheld)]
        grown = 8 * sum(count for _, count in arms) / SHARPEST_AT
        width = sqrt(sum(p * (1 - p) / n for p, n in arms) * (1 + 1 / grown) * log((grown + 1) / ALPHA**2))
        change = arms[0][0] - arms[1][0]
        return change, max(change - width, -1), min(change + width, 1)

    @property
    def effect(self) -> Literal["helpful", "harmful", "none shown"]:
        _, low, high = self.caused
        return "helpful" if low > 0 else "harmful" if high < 0 else "none shown"

    def row(self) -> dict[str, Any]:
        counts = {"retrieved": self.shown.episodes + self.withheld.episodes, **self.model_dump()}
        return counts | dict(zip(("caused", "low", "high"), self.caused, strict=True)) | {"effect": self.effect}


def strategy_table(bundle: Path | str) -> dict[str, dict[str, Any]]:
    """Each strategy of a finished `vsm` run, with success as the suite's grader saw it."""
    episodes: dict[str, dict[str, Any]] = defaultdict(dict)
    if (trail := Path(bundle, "trail.jsonl")).exists():
        for event in map(json.loads, trail.read_bytes().splitlines()):
            episodes[event["episode"]][event["kind"]] = event
    tallies: dict[str, Tally] = defaultdict(Tally)
    for events in episodes.values():
        if "strategies" in events and "audit" in events and events["audit"]["score"] is not None:
            trace = [Step(*step) for step in events["audit"]["trace"]]
            for given, shown in events["strategies"]["retrieved"]:
                rule = Rule.model_validate(given)
                tallies[str(rule)].count(shown, rule.followed(trace), events["audit"]["score"] == 1)
    return {strategy: tally.row() for strategy, tally in tallies.items()}
