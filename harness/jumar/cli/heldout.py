from typing import Annotated

from typer import Context, Exit, Option, Typer

from jumar.cli import options
from jumar.cli.output import say, show

app = Typer(help="Freeze and check held-out sets.", invoke_without_command=True, rich_markup_mode=None)


@app.callback()
def bare(context: Context, suite: options.Suite = None, json: options.Json = False) -> None:
    if not context.invoked_subcommand:
        check(suite, json)


@app.command()
def check(suite: options.Suite = None, json: options.Json = False) -> None:
    """Show each version and its looks. Exits with 1 unless the newest can still be used."""
    from jumar.audit.policy import Policy
    from jumar.heldout import HeldOut, locks_of
    from jumar.run.suites import open_suite

    workspace = options.workspace(suite=suite)
    loaded = open_suite(workspace)
    locks = locks_of(workspace, loaded.name)
    seeds = Policy(loaded, workspace.settings).read_seeds(workspace.root / "seeds")
    retired = "there is none"
    for lock in locks:
        held = HeldOut.of(workspace, loaded.name, lock)
        retired = held.retired(loaded.tasks(), seeds) if lock is locks[-1] else "a later version replaces it"
        facts = {"suite": lock.suite, "version": lock.version, "tasks": len(lock.tasks), "seeds": len(lock.seeds)}
        facts |= {"looks": len(held.looks), "budget": lock.looks or "any number", "retired": retired}
        line = "{suite}, version {version}: {tasks} tasks, {seeds} seeds, {looks} looks of {budget}".format_map(facts)
        show(facts | {"budget": lock.looks}, [line + (f"; retired: {retired}" if retired else ".")], json)
    if not locks:
        say(f"{loaded.name} has no frozen set; run `jumar heldout freeze`.", aside=json)
    raise Exit(int(bool(retired)))


@app.command()
def freeze(
    suite: options.Suite = None,
    looks: Annotated[int, Option(min=0, help="How often it may be opened. 0 allows any number.")] = 10,
    task: Annotated[list[str] | None, Option(metavar="ID", help="A task to hold out.")] = None,
    json: options.Json = False,
) -> None:
    """Freeze a new version, which retires the one before."""
    from jumar.freezing import freeze

    path = freeze(options.workspace(suite=suite), looks or None, task or ())
    show({"lock": str(path)}, [f"Wrote {path}."], json)
