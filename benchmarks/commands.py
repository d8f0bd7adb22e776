"""The harness's own cost: whole commands against a scripted model that answers at once."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import timed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from scripted import MODEL, ScriptedModel


def row(name, *arguments):
    run = timed(*arguments, stderr=subprocess.DEVNULL)
    assert run.output, name
    print(f"| {name} | {run.seconds:.2f} | {run.cpu:.2f} | {run.megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    print("| Command | Seconds | CPU seconds | MB |\n|---|---|---|---|")
    row("`--help`", "--help")
    with ScriptedModel() as model, TemporaryDirectory() as folder:
        os.environ |= model.environment
        for trials in (1, 10):
            out, size = Path(folder, str(trials)), f"{210 * trials:,} episodes"
            run = ("run", "bfcl/requests", "--model", MODEL, "--trials", trials, "--out", out)
            row(f"`run`, {size}", *run)
            row(f"resuming it, {size}", *run)
            row(f"`verify`, {size}", "verify", out)
            row(f"`compare`, {size} each", "compare", out, out)
            row(f"`plan`, {size}", "plan", out)
