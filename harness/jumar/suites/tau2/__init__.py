"""`tau2/airline`, `tau2/retail` and `tau2/telecom`: customer service with a simulated user, as in tau2-bench 1.0.1."""

from jumar.core.suite import Suite
from jumar.suites.tau2.pack import PACK

__all__ = ["PACK", "load"]


def load(name: str) -> Suite:
    from jumar.suites.tau2.suite import Tau2  # Here, so that reading a results file does not import the grader.

    return Tau2(name)
