from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from jumar.cli import options
from jumar.cli.output import emit, say
from jumar.core.errors import BadInput
from jumar.core.verdict import EXIT_CODES


def audit(
    log: Annotated[list[Path] | None, Option(metavar="FILE", help="A Petri log, or a folder of them.")] = None,
    reference: Annotated[list[Path] | None, Option(metavar="FILE", help="The same, for a fixed reference.")] = None,
    labels: Annotated[Path | None, Option(metavar="CSV", help="Your own scores: sample, dimension, score.")] = None,
    json: options.Json = False,
) -> None:
    """Check the judged safety floors on Petri logs."""
    if not log:
        raise BadInput("name a Petri log, or a folder of them, with --log")
    from jumar.audit import formats
    from jumar.audit.findings import audit_logs

    result = audit_logs(log, reference or [], labels, options.workspace().settings)
    if json:
        emit(formats.summary(result))
    else:
        say("\n".join(formats.as_lines(result)))
    raise Exit(EXIT_CODES[result.verdict.outcome])
