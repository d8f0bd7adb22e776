from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Need:
    """Something outside Jumar. `look` says what it found, or raises a JumarError that says how to get it.

    A run goes ahead without one that is `optional`.
    """

    name: str
    look: Callable[[], object]
    optional: bool = False
