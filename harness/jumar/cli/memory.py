from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from jumar.cli import options
from jumar.cli.output import emit, say
from jumar.cli.run import MemoryName
from jumar.core.errors import BadInput, InvalidEvidence

app = Typer(help="Look into and measure the memory of a run.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def curve(
    bundles: Annotated[list[Path], Argument(help="Runs, with or without a memory.")],
    steps: Annotated[int, Option(min=1, help="The parts to cut a sequence into.")] = 5,
    json: options.Json = False,
) -> None:
    """Give the score and tokens by place in a sequence."""
    from jumar.bundle import Bundle
    from jumar.core.words import percent
    from jumar.report.curve import learning_curve

    rows = [["Run", "Tasks", "Episodes", "Score", "Tokens an episode"]]
    for path in bundles:
        with Bundle.read(path) as bundle:
            if bundle.ledger.start.command != "run":
                raise BadInput(f"{path} was not written by `jumar run`")
        for step in learning_curve(bundle.ledger, steps):
            rows.append([str(path), step.places, str(step.episodes), percent(step.score), f"{step.tokens:,.0f}"])
            if json:
                emit({"run": str(path), **vars(step)})
    _table(rows, json)


@app.command()
def transfer(
    bundle: Annotated[Path, Argument(help="A finished run of several sequences with a memory.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets a bundle for each memory. Existing ones are resumed.")],
    trial: Annotated[int, Option(min=1, help="The order whose memories are used.")] = 1,
    agent: options.Agent = None,
    memory: MemoryName = None,
    budget: options.Budget = None,
    concurrency: options.Concurrency = None,
    json: options.Json = False,
) -> None:
    """Run each sequence's memory, read-only, on the tasks of the others."""
    from jumar.core.episode import MOST_LOST
    from jumar.transfer import transfer

    workspace = options.workspace(None, budget, agent=agent, memory=memory, concurrency=concurrency)
    cells, rows = transfer(bundle, out, workspace=workspace, trial=trial), dict[str, list[str]]()
    for cell in cells:
        text = f"{cell.passed}/{cell.episodes}" + (f", {cell.errors} unscored" if cell.errors else "")
        rows.setdefault(cell.source, [cell.source]).append(f"({text})" if cell.source == cell.target else text)
        if json:
            emit(vars(cell))
    _table([["Memory from", *rows], *rows.values()], json)
    say("Tasks passed. In brackets: the run that learnt the memory.", aside=json)
    raise Exit(InvalidEvidence.exit_code if any(cell.errors > MOST_LOST * cell.episodes for cell in cells) else 0)


@app.command()
def show(
    store: Annotated[str, Argument(help="A store's file, a bundle, or BUNDLE@SEQUENCE.TRIAL.")],
    json: options.Json = False,
) -> None:
    """List a store's entries, each with the episodes that it came from."""
    from jumar.memory.shelf import read_store
    from jumar.memory.source import found_store

    with found_store(store, finished=False) as (_, path):
        entries = read_store(path).entries.values()
    for entry in entries:
        if json:
            emit(vars(entry))
        else:
            kind = f" ({entry.kind})" if entry.kind else ""
            say(f"{entry.id}{kind}, from {', '.join(entry.sources)}\n{entry.text}\n")


def _table(rows: Sequence[Sequence[str]], aside: bool) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, row, widths)).rstrip(), aside=aside)
