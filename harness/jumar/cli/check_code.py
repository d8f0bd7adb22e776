from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from jumar.cli import options
from jumar.cli.output import show


def check_code(
    old: Annotated[str, Argument(help="A scaffold: a name under scaffolds/, or a path.")],
    new: Annotated[str, Argument(help="The changed scaffold, or a patch file for the old one.")],
    episodes: Annotated[Path | None, Option(metavar="BUNDLE", help="Try the code on its search episodes.")] = None,
    memory: Annotated[Path | None, Option(metavar="FILE", help="Add the diagnosis to this Mirror store.")] = None,
    suite: options.Suite = None,
    json: options.Json = False,
) -> None:
    """Check a change to a scaffold's hooks.py, with no model."""
    from jumar.comparing.code import check_code

    reviewed = check_code(old, new, options.workspace(suite=suite), episodes, memory)
    passed = all(verdict.passed for verdict in reviewed.verdicts.values())
    checks = {name: {"outcome": each.outcome, "reason": each.reason} for name, each in reviewed.verdicts.items()}
    summary = {"verdict": "pass" if passed else "fail", "checks": checks, "diagnosis": reviewed.diagnosis}
    show(summary, [reviewed.diagnosis], json)
    raise Exit(int(not passed))
