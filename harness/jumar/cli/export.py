from json import dumps
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jumar.cli import options
from jumar.cli.output import emit, say
from jumar.core.errors import BadInput


def export(
    bundle: Annotated[Path, Argument(help="A bundle of a tau2 suite.")],
    out: Annotated[Path, Option(metavar="FILE", help="The results file to write.")],
    scaffold: Annotated[str, Option(metavar="HASH", help="Whose episodes, if the bundle has several scaffolds.")] = "",
    json: options.Json = False,
) -> None:
    """Write a bundle in tau2's results format, for tau2's own tools."""
    from jumar.bundle import Bundle
    from jumar.core.strict import explained
    from jumar.suites.tau2.export import as_results

    with Bundle.read(bundle) as source, explained(bundle):
        if out.resolve().is_relative_to(source.folder.resolve()) or out.resolve() == bundle.resolve():
            raise BadInput("--out must lie outside the bundle, which would no longer verify")
        results = as_results(source.ledger, scaffold)
    with explained(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(dumps(results), encoding="utf-8")
    if json:
        emit({"file": str(out), "episodes": len(results["simulations"])})
    else:
        say(f"Wrote {len(results['simulations']):,} episodes to {out}.")
