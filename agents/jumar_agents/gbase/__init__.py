"""The loop with a pipeline of roles as a quality gate on each step, and a memory of what went wrong."""

from jumar_agents.gbase.agent import gbase
from jumar_agents.gbase.diagnoses import Diagnoses

__all__ = ["Diagnoses", "gbase"]
