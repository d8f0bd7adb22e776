from pathlib import Path
from typing import Annotated

from typer import Argument

from jumar.cli import options
from jumar.cli.output import emit, say
from jumar.core.errors import InvalidEvidence


def verify(bundle: Annotated[Path, Argument(help="A folder, or a zip of one.")], json: options.Json = False) -> None:
    """Recheck a bundle's hashes, scores and verdicts, offline."""
    from jumar.verification import verify

    try:
        found = verify(bundle)
    except InvalidEvidence as error:
        if json:
            emit({"verified": False, "reason": str(error)})
        raise
    if json:
        emit({"verified": True, **vars(found)})
    else:
        say(f"Verified {found.episodes:,} episodes and {found.verdicts} verdicts. The ledger ends in {found.head}.")
