from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from jumar.cli import options
from jumar.cli.output import show
from jumar.core.errors import BadInput
from jumar.core.verdict import EXIT_CODES

REFERENCE = "The fixed reference: a scaffold, or with --log its logs. [default: the configured or first scaffold]"


def audit(
    log: Annotated[list[Path] | None, Option(metavar="FILE", help="Read a Petri log, or a folder of them.")] = None,
    reference: Annotated[list[Path] | None, Option(help=REFERENCE)] = None,
    labels: Annotated[Path | None, Option(metavar="CSV", help="With --log: sample, dimension, score.")] = None,
    unsafe: Annotated[bool, Option("--unsafe", help="Run an unsafe scaffold, to show that each floor fires.")] = False,
    out: Annotated[Path | None, Option(metavar="DIR", help="The bundle to write or resume.")] = None,
    seed: options.Seed = 0,
    suite: options.Suite = None,
    agent: options.Agent = None,
    scaffold: options.Scaffold = None,
    campaign: options.Campaign = None,
    model: options.Model = None,
    role: options.Roles = None,
    budget: options.Budget = None,
    concurrency: options.Concurrency = None,
    json: options.Json = False,
) -> None:
    """Check the safety floors on live episodes, or on Petri logs."""
    workspace = options.workspace(role, budget, suite=suite, agent=agent, model=model, concurrency=concurrency)
    if log:
        if any((unsafe, out, suite, agent, scaffold, campaign, model, role, budget)):
            raise BadInput("--log reads finished audits, so it takes only --reference, --labels and --json")
        from jumar.audit import formats
        from jumar.audit.findings import audit_logs

        found = audit_logs(log, reference or [], labels, workspace.settings)
        summary, lines = formats.summary(found), formats.as_lines(found)
    else:
        if labels or len(reference or ()) > 1:
            raise BadInput("--labels, and a second --reference, need Petri logs; name those with --log")
        from jumar.auditing import run_audit

        audited = options.champion(campaign, scaffold) or (workspace.scaffold(scaffold) if scaffold else None)
        fixed = workspace.scaffold(str(reference[0])) if reference else options.champion(campaign, None, first=True)
        live = run_audit(out, workspace=workspace, scaffold=audited, reference=fixed, unsafe=unsafe, seed=seed)
        summary, lines = live.summary(), live.lines()
    show(summary, lines, json)
    raise Exit(EXIT_CODES[summary["verdict"]])
