from pathlib import Path

from jumar.comparing.comparison import Comparison, compare_runs
from jumar.comparing.sources import read_run
from jumar.core.errors import BadInput
from jumar.core.task import BASE
from jumar.textfiles import HEADER
from jumar.workspace import Workspace


def compare(
    base: str | Path,
    new: str | Path,
    *,
    workspace: Workspace | None = None,
    out: Path | None = None,
    split: str = BASE,
) -> Comparison:
    """Compare two finished runs, or run two scaffolds on `split` into the bundle `out`."""
    workspace = workspace or Workspace.find()
    # A run may well be named after its scaffold, so a path that exists is taken as it is.
    scaffolds = [
        Path(side, HEADER).exists() if Path(side).exists() else bool(workspace.scaffold_folder(str(side)))
        for side in (base, new)
    ]
    if not any(scaffolds):
        return compare_runs(read_run(base), read_run(new), workspace.settings)
    if not all(scaffolds):
        raise BadInput(f"{new if scaffolds[0] else base} is not a scaffold; compare two scaffolds, or two runs")

    from jumar.comparing.scaffolds import compare_scaffolds

    return compare_scaffolds(str(base), str(new), out, workspace, split)
