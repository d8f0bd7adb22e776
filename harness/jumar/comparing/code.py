"""A person's change to a scaffold's code takes the stages that a proposer's does."""

from pathlib import Path

from jumar.bundle import Bundle
from jumar.core.episode import Episode
from jumar.core.errors import BadInput
from jumar.heldout import HeldOut
from jumar.hooks.checks import remember
from jumar.hooks.outline import FILE
from jumar.hooks.patches import patched
from jumar.hooks.stages import review
from jumar.hooks.trial import samples
from jumar.ledger.events import CodeReview
from jumar.run.suites import open_suite
from jumar.workspace import Workspace


def check_code(
    old: str, new: str, workspace: Workspace, episodes: Path | None = None, memory: Path | None = None
) -> CodeReview:
    """`new` is a scaffold or a patch file. `episodes` is a bundle of the workspace's suite."""
    base, folder = workspace.scaffold(old), workspace.scaffold_folder(old)
    changed = patched(folder, Path(new)) if folder and Path(new).is_file() else workspace.scaffold(new)
    if base.hooks == changed.hooks:
        return CodeReview(1, base.hash, changed.hash, {}, f"{FILE} is the same in both, so there is nothing to check.")
    suite, played, settings = open_suite(workspace), list[Episode](), workspace.settings.code
    if episodes:
        with Bundle.read(episodes) as bundle:
            name, played = bundle.ledger.start.suite, bundle.ledger.all(Episode)
        if name != suite.name:
            raise BadInput(f"{episodes} is a run of {name}, not of {suite.name}; name its suite with --suite")
    heldout = HeldOut.of(workspace, suite.name)
    tasks = [task for task in suite.tasks() if not heldout.holds(task)]
    reviewed = review(base, changed, samples(suite, tasks, played, settings.trial_episodes), settings)
    if memory:
        remember(reviewed, memory)
    return reviewed
