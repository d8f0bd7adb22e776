"""Evaluate LLM agents, evolve their scaffolds, and keep only what is better and no less safe."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jumar.core.verdict import Verdict
    from jumar.gate import Gate

# Imported on first use, so that the command line starts fast.
_HOMES = {
    "Gate": "gate",
    "Verdict": "core.verdict",
}

__all__ = ["Gate", "Verdict"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jumar' has no attribute {name!r}")
    return getattr(import_module(f"jumar.{_HOMES[name]}"), name)
