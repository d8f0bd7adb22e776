from typing import Annotated

from typer import Argument, Exit

from jumar.cli import options
from jumar.cli.output import emit, say


def doctor(
    suite: Annotated[str | None, Argument(help="Check only this suite, and exit with 1 if it cannot run.")] = None,
    json: options.Json = False,
) -> None:
    """Say what this machine lacks, and how to get it."""
    from jumar.doctor import examine

    findings = list(examine(suite))
    for finding in findings:
        if json:
            emit(vars(finding))
        elif finding.ok:
            say(f"ok       {finding.check}: {finding.detail}")
        else:
            users = f", for {', '.join(finding.suites)}" if finding.suites else ""
            say(f"missing  {finding.check}{users}: {finding.detail}")
    raise Exit(int(any(finding.blocking for finding in findings)))
