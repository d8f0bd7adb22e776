"""What this machine lacks, and how to get it. A suite lists its own needs; add any other to `GENERAL`."""

from collections.abc import Iterator
from dataclasses import dataclass

from jumar.core.errors import JumarError
from jumar.core.need import Need
from jumar.hooks.sandbox import require_sandbox
from jumar.suites import NAMES, load_suite
from jumar.workspace import Workspace

GENERAL = [
    Need("settings", lambda: Workspace.find().root),
    Need("scaffold", lambda: Workspace.find().scaffold().hash[:8]),
    Need("sandbox", require_sandbox, optional=True),
]


@dataclass(frozen=True)
class Finding:
    """`detail` is what was found, or how to get it. With no `suites`, everything needs it."""

    check: str
    ok: bool
    detail: str
    suites: list[str]
    blocking: bool


def examine(suite: str | None = None) -> Iterator[Finding]:
    """Look without installing anything. What a suite lacks is `blocking` only if that suite is named."""
    needs: dict[str, tuple[Need, list[str]]] = {need.name: (need, []) for need in GENERAL}
    for loaded in map(load_suite, [suite] if suite else NAMES):
        for need in loaded.needs():
            needs.setdefault(need.name, (need, []))[1].append(loaded.name)
    for need, suites in needs.values():
        try:
            yield Finding(need.name, True, str(need.look()), suites, False)
        except (JumarError, OSError) as error:
            yield Finding(need.name, False, str(error), suites, not need.optional and bool(suite or not suites))
