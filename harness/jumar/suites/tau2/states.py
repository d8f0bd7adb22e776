"""Compare two states of one domain."""

import json
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic_core import to_json

from jumar.suites.tau2.domains import Domain, State

Differences = dict[str, tuple[Any, Any]]  # The path of each field that differs, to its two values.


def as_text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str, ensure_ascii=False)


def identical(a: Any, b: Any) -> bool:
    """The benchmark compares hashes of JSON, so `2` is not `2.0`."""
    return bool(a == b) and (to_json(a) == to_json(b) or as_text(a) == as_text(b))  # The first minds key order.


def aligned(domain: Domain, a: State, b: State) -> tuple[State, State]:
    """Both states with the same rows."""
    return (
        a | {row: domain.original(row) for row in b if row not in a},
        b | {row: domain.original(row) for row in a if row not in b},
    )


def differences(a: State, b: State, same: Callable[[Any, Any], bool] = operator.eq) -> Differences:
    def walk(path: str, left: Mapping[Any, Any], right: Mapping[Any, Any]) -> Iterator[tuple[str, tuple[Any, Any]]]:
        for key in {**left, **right}:
            if not same(x := left.get(key), y := right.get(key)):
                below = _children(x), _children(y)
                yield from walk(f"{path}{key}.", *below) if any(below) else [(f"{path}{key}", (x, y))]

    return dict(walk("", a, b))


def unordered(value: Any) -> Any:
    """The value with every list in it sorted."""
    if isinstance(value, dict):
        return {key: unordered(child) for key, child in value.items()}
    return sorted(map(unordered, value), key=as_text) if isinstance(value, list) else value


def _children(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, list):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else {}
