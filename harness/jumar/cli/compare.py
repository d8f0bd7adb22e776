from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from jumar.cli import options
from jumar.cli.output import emit, say
from jumar.core.verdict import EXIT_CODES

SIDE = "A bundle, Inspect log, tau2 results file, table or scaffold. PATH@NAME picks one of several systems."


def compare(
    base: Annotated[str, Argument(help=SIDE)],
    new: Annotated[str, Argument(help="The same, for the new system.")],
    goal: Annotated[str | None, Option(metavar="better|no-worse|cheaper", help="[default: better]")] = None,
    margin: Annotated[float | None, Option(help="The loss to rule out, as a fraction. [default: 0.05]")] = None,
    alpha: Annotated[float | None, Option(help="The chance of a false pass. [default: 0.05]")] = None,
    must_pass: Annotated[list[str] | None, Option(metavar="ID", help="A task that the new system must pass.")] = None,
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Also write the verdict as Markdown.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write it as JUnit XML.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="For two scaffolds: the bundle to write or resume.")] = None,
    split: options.Split = "base",
    suite: options.Suite = None,
    agent: options.Agent = None,
    model: options.Model = None,
    role: options.Roles = None,
    budget: options.Budget = None,
    concurrency: options.Concurrency = None,
    json: options.Json = False,
) -> None:
    """Give one verdict on two runs, or run two scaffolds through the gate."""
    from jumar.comparing import formats
    from jumar.comparing.either import compare

    gate = options.given(goal=goal, margin=margin, alpha=alpha, must_pass=must_pass or None)
    workspace = options.workspace(
        role, budget, suite=suite, agent=agent, model=model, concurrency=concurrency, gate=gate
    )
    comparison = compare(base, new, workspace=workspace, out=out, split=split)
    if json:
        emit(comparison.summary())
    else:
        say(formats.as_text(comparison))
    for path in filter(None, (markdown, junit)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(formats.as_junit(comparison) if path == junit else formats.as_markdown(comparison).encode())
    raise Exit(EXIT_CODES[comparison.verdict.outcome])
