"""`bfcl/requests`: one-message requests from the Berkeley Function Calling Leaderboard, with six tools on offer."""

from jumar.suites.bfcl.suite import Requests
from jumar.suites.bfcl.tasks import PACK

__all__ = ["PACK", "load"]


def load(name: str) -> Requests:
    return Requests()
