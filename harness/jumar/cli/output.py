import json
import sys
from collections.abc import Iterable, Mapping

from jumar.core.words import printable


def say(text: str, *, aside: bool = False) -> None:
    """Print a line, to standard error if `aside`."""
    stream = sys.stderr if aside else sys.stdout
    print(printable(text).encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream, flush=True)


def emit(values: Mapping[str, object]) -> None:
    print(json.dumps(values))


def show(summary: Mapping[str, object], lines: Iterable[str], as_json: bool) -> None:
    if as_json:
        emit(summary)
    else:
        say("\n".join(lines))


def fail(error: Exception) -> None:
    say(f"jumar: {' '.join(str(error).split())}", aside=True)
