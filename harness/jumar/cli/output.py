import json
import re
import sys
from collections.abc import Mapping


def say(text: str, *, aside: bool = False) -> None:
    """Print a line, to standard error if `aside`. Control characters from a model or a file never reach a terminal."""
    safe = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)
    print(safe, file=sys.stderr if aside else sys.stdout, flush=True)


def emit(values: Mapping[str, object]) -> None:
    print(json.dumps(values))


def fail(error: Exception) -> None:
    say(f"jumar: {' '.join(str(error).split())}", aside=True)
