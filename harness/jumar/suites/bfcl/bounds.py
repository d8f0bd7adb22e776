"""Refuse the calls that would make a backend hang or fill memory. No answer comes near these limits."""

import decimal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import Lock
from typing import Any

MOST_DIGITS = 1000
MOST_BITS = 100_000
LONGEST_NUMERAL = 40
LARGEST_TREE = 1_000_000  # Characters, in paths and files.

_precision = Lock()


@contextmanager
def bounded_maths(tool: str, arguments: Mapping[str, Any]) -> Iterator[None]:
    """Also puts back the precision of `decimal` and mpmath, which the tools set for the whole process."""
    import mpmath

    for name, value in arguments.items():
        if tool == "logarithm" and isinstance(value, str) and len(value) > LONGEST_NUMERAL:
            raise ValueError(f"{name} is longer than {LONGEST_NUMERAL} characters")
        if name in ("precision", "decimal_places") and value is not None and abs(float(value)) > MOST_DIGITS:
            raise ValueError(f"{name} is over the limit of {MOST_DIGITS} digits")
    base, exponent = arguments.get("base"), arguments.get("exponent")
    if isinstance(base, int) and isinstance(exponent, int) and (abs(base).bit_length() - 1) * exponent > MOST_BITS:
        raise ValueError("the result is too large")
    with _precision, decimal.localcontext(decimal.DefaultContext), mpmath.workprec(53):
        yield


def nested_past(levels: int, value: Any) -> bool:
    if not isinstance(value, dict | list):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return not levels or any(nested_past(levels - 1, part) for part in parts)


def tree_size(root: Any) -> int:
    """Counted until it is too large. `cp` shares what it copies, so a tree can be endless, or double with each call."""
    size, waiting = 0, [(root, 0)]
    while waiting:
        folder, path = waiting.pop()
        for name, item in folder.contents.items():
            size += (length := path + len(str(name)) + 1)
            if hasattr(item, "contents"):
                waiting.append((item, length))
            else:
                size += len(str(item.content))
            if size > LARGEST_TREE:
                return size
    return size
