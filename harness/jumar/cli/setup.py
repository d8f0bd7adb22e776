from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from jumar.cli import options
from jumar.cli.output import emit, say

data = Typer(help="Install benchmark packs.", no_args_is_help=True, rich_markup_mode=None)


def init(folder: Annotated[Path, Argument(metavar="[DIR]")] = Path(), json: options.Json = False) -> None:
    """Write a starter workspace. Files that exist are left alone."""
    from jumar import workspace

    written = workspace.init(folder)
    if json:
        emit({"workspace": str(folder), "written": len(written)})
    else:
        say(f"Wrote {len(written)} files in {folder}. From there, try: jumar evolve")


@data.command()
def add(
    pack: Annotated[str, Argument(help="Such as bfcl or tau2.")],
    source: Annotated[Path | None, Option("--from", metavar="DIR", help="Supplies what no wheel holds.")] = None,
    json: options.Json = False,
) -> None:
    """Install a pack into the cache, checking its hashes."""
    from jumar.suites import load_pack

    folder = load_pack(pack).install(source)
    if json:
        emit({"pack": pack, "folder": str(folder)})
    else:
        say(f"The {pack} pack is installed.")
