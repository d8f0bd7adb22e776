"""`mcpmark/<service>`, and folders of tasks in its format: real MCP servers, graded by each task's own verifier."""

from pathlib import Path

from jumar.core.suite import Suite
from jumar.suites.mcpmark.checkout import PACK
from jumar.suites.mcpmark.suite import OWN, Benchmark, OwnTasks

__all__ = ["PACK", "load", "load_folder"]


def load(name: str) -> Suite:
    return Benchmark(name)


def load_folder(name: str) -> Suite:
    """From a path, or from the name in a bundle, which is enough to grade its episodes again."""
    if name.startswith(OWN):
        return OwnTasks(name, None)
    return OwnTasks(OWN + (folder := Path(name).resolve()).name, folder)
