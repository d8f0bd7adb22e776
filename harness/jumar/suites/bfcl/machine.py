"""One episode's backends, and the dispatcher. A call is a name to look up and JSON to pass: nothing is evaluated."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from inspect import signature
from typing import Any, NamedTuple

from jumar.core.transcript import Call
from jumar.suites.bfcl.backends import FILES, MATHS, backend_class, copied, methods
from jumar.suites.bfcl.bounds import LARGEST_TREE, bounded_maths, nested_past, tree_size

LONGEST_ARGUMENTS, MOST_NESTING = 200_000, 20
MOST_TRAFFIC = 10_000_000  # Characters into and out of one episode's tools.
CALL_COST = 1000  # Counted for each call, so that their number has a bound too.

_encode = json.JSONEncoder(allow_nan=False).encode


class Deed(NamedTuple):
    call: Call
    output: str
    failed: bool


class Machine:
    def __init__(self, backends: Sequence[str], state: Mapping[str, Any]) -> None:
        self._methods, self._traffic = methods(tuple(backends)), 0
        self.backends = {name: backend_class(name)() for name in backends}
        for name, backend in self.backends.items():
            if name != MATHS:
                backend._load_scenario(copied(state.get(name, {})))

    def run(self, call: Call) -> Deed:
        """The output is BFCL's, to the letter."""
        try:
            deed = self._dispatch(call)
        except Exception as error:
            deed = Deed(call, f"Error during execution: {error}", True)
        self._traffic += CALL_COST + len(deed.output)
        return deed

    def _dispatch(self, call: Call) -> Deed:
        if self._traffic > MOST_TRAFFIC:
            raise ValueError("this episode has used up its tools")
        if call.name not in self._methods:
            raise NameError(f"name {call.name!r} is not defined")
        if nested_past(MOST_NESTING, given := dict(call.arguments)):
            raise ValueError(f"the arguments are nested over {MOST_NESTING} levels deep")
        if len(text := _encode(given)) > LONGEST_ARGUMENTS:
            raise ValueError(f"the arguments are over the limit of {LONGEST_ARGUMENTS:,} characters")
        self._traffic += len(text)
        name, function = self._methods[call.name]
        # Copies, since a backend keeps and edits the lists that it gets, even its own defaults.
        backend, arguments = self.backends[name], {key: [] for key in _list_defaults(function)} | json.loads(text)
        if name == MATHS:
            with bounded_maths(call.name, arguments):
                return _deed(call, function(backend, **arguments))
        if name == FILES and call.name in ("find", "du"):
            self._traffic += (size := max(tree_size(backend.root), tree_size(backend._current_dir)))
            if size > LARGEST_TREE:
                raise ValueError("the directory tree is too large to walk")
        return _deed(call, function(backend, **arguments))


@cache
def _list_defaults(function: Callable[..., Any]) -> list[str]:
    return [name for name, parameter in signature(function).parameters.items() if parameter.default == []]


def _deed(call: Call, result: Any) -> Deed:
    if type(result) is not dict:
        return Deed(call, str(result), False)
    try:
        return Deed(call, json.dumps(result), "error" in result)
    except TypeError:
        return Deed(call, str(result), False)
