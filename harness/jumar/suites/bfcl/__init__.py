"""Suites from the Berkeley Function Calling Leaderboard.

`bfcl/requests` has one-message requests, with six tools on offer. `bfcl/multi_turn_base` is BFCL's own.
"""

from jumar.core.suite import Suite
from jumar.suites.bfcl.multi_turn import multi_turn_base
from jumar.suites.bfcl.suite import Requests
from jumar.suites.bfcl.tasks import PACK

__all__ = ["PACK", "load"]


def load(name: str) -> Suite:
    return Requests() if name == "requests" else multi_turn_base()
