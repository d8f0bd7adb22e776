from json import dumps
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jumar.cli import options
from jumar.cli.output import emit, say
from jumar.core.errors import BadInput


def export(
    bundle: Annotated[Path, Argument(help="A bundle of a tau2 or MCPMark suite.")],
    out: Annotated[Path, Option(metavar="PATH", help="The file to write for tau2, or the folder for MCPMark.")],
    scaffold: Annotated[str, Option(metavar="HASH", help="Whose episodes, if the bundle has several scaffolds.")] = "",
    json: options.Json = False,
) -> None:
    """Write a bundle in its benchmark's own results format."""
    from jumar.bundle import Bundle
    from jumar.core.strict import explained
    from jumar.player import episodes_of

    with Bundle.read(bundle) as source, explained(bundle):
        if out.resolve().is_relative_to(source.folder.resolve()) or out.resolve() == bundle.resolve():
            raise BadInput("--out must lie outside the bundle, which would no longer verify")
        ledger, episodes = source.ledger, episodes_of(source.ledger, scaffold)
    if ledger.start.suite.startswith("mcpmark"):
        from jumar.suites.mcpmark.results import write_results

        with explained(out):
            count = write_results(ledger, episodes, out)
    else:
        from jumar.suites.tau2.export import as_results

        with explained(bundle):
            results, count = as_results(ledger, episodes), len(episodes)
        with explained(out):
            out.parent.mkdir(parents=True, exist_ok=True)
            out.write_text(dumps(results), encoding="utf-8")
    if json:
        emit({"file": str(out), "episodes": count})
    else:
        say(f"Wrote {count:,} episodes to {out}.")
