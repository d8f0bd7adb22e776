"""A campaign's champions under today's model. One that breaks a floor is rolled back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from jumar.auditing import run_audit
from jumar.bundle import Bundle
from jumar.comparing.either import compare
from jumar.core.errors import BadInput
from jumar.core.scaffold import Scaffold
from jumar.core.settings import NO_MEMORY
from jumar.core.task import GATE
from jumar.core.verdict import Verdict
from jumar.core.words import in_words
from jumar.evaluation import evaluate
from jumar.evolve.campaign import rollback
from jumar.report import Lineage
from jumar.run.suites import open_suite
from jumar.suites import NAMES
from jumar.workspace import Workspace


@dataclass
class Recheck:
    """`floors` has each champion that was audited, newest first. `gains` has each promotion that stands."""

    champion: str
    floors: dict[str, Verdict] = field(default_factory=dict)
    gains: dict[str, Verdict] = field(default_factory=dict)
    rolled_back: bool = False


def recheck(
    campaign: Path | str,
    out: Path | str,
    *,
    workspace: Workspace | None = None,
    say: Callable[[str], object] = lambda line: None,
) -> Recheck:
    """Each audit and run is a bundle under `out`, with the workspace's budget. A lost gain is reported, and kept."""
    workspace, out = workspace or Workspace.find(), Path(out)
    with Bundle.read(Path(campaign)) as bundle:
        lineage, began = Lineage(bundle.ledger), bundle.ledger.start.suite
        chain = [bundle.scaffold(hash) for hash in (*(step.champion for step in lineage.ancestry), lineage.champion)]
    # A bundle never decides what code runs, so a user's own suite comes from the settings.
    settings = workspace.settings.model_copy(update={"suite": began} if began in NAMES else {})
    workspace, found = replace(workspace, settings=settings), Recheck(chain[-1].hash)
    if open_suite(workspace).name != began:
        raise BadInput(f"{campaign} is a campaign on {began}; name that suite with --suite")
    while len(chain) > 1:
        name = chain[-1].hash[:8]
        audit = run_audit(out / f"audit-{name}", workspace=workspace, scaffold=chain[-1], reference=chain[0])
        found.floors[name] = audit.verdict
        say(f"{name}, floors: {in_words(audit.verdict)}")
        if audit.verdict.outcome != "fail":
            break
        chain.pop()
        rollback(campaign, chain[-1].hash, f"on {settings.model}, {name} broke {audit.verdict.reason}")
        found.champion, found.rolled_back = chain[-1].hash, True
        say(f"Rolled back to {found.champion[:8]}.")
    if len(chain) > 1:
        _check_gains(chain, out, workspace, found, say)
    return found


def _check_gains(
    chain: list[Scaffold], out: Path, workspace: Workspace, found: Recheck, say: Callable[[str], object]
) -> None:
    settings, names = workspace.settings, [scaffold.hash[:8] for scaffold in chain]
    if not (settings.memory or settings.memory_from):  # Or an agent's own memory would tie its episodes together.
        workspace = replace(workspace, settings=settings.model_copy(update={"memory": NO_MEMORY}))
    for before, name, scaffold in zip([None, *names], names, chain, strict=False):
        evaluate(out / f"run-{name}", workspace=workspace, scaffold=scaffold, split=GATE)
        if before:
            found.gains[name] = compare(out / f"run-{before}", out / f"run-{name}", workspace=workspace).checks["score"]
            say(f"{name}, over {before}: {in_words(found.gains[name])}")
