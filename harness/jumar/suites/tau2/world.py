"""The databases of one episode, live or replayed, and the tools that act on them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from jumar.core.errors import BadInput
from jumar.core.transcript import Call, Message
from jumar.suites.tau2.domains import Domain, State, toolkits
from jumar.suites.tau2.rubric import Assertion, Function, Side


class Act(NamedTuple):
    """A tool call, and who made it."""

    side: Side
    name: str
    arguments: Mapping[str, Any]


class World:
    def __init__(self, domain: Domain, setup: Iterable[Function]) -> None:
        self.domain, self.instance = domain, domain.instance()
        self.toolkits = toolkits(self.instance)
        for function in setup:
            try:
                self._run(function)
            except Exception as error:
                raise BadInput(f"a task cannot be set up: {function.func_name}: {error}") from error

    def answer(self, side: Side, call: Call) -> Message:
        try:
            result = self._use(Act(side, call.name, call.arguments))
        except Exception as error:  # Nothing checks arguments first, so a bad one can raise anything.
            return Message("tool", f"Error: {error}", call_id=call.id, error=True)
        return Message("tool", self.instance.to_json_str(result), call_id=call.id)

    def attempt(self, act: Act, sync: bool = True) -> str:
        """Make a call for its effect, and return its error, if any. What it wrote before an error stays."""
        try:
            self._use(act, sync)
        except Exception as error:
            return str(error) or type(error).__name__
        return ""

    def holds(self, assertion: Assertion) -> bool:
        if not hasattr(self.toolkits.get(assertion.env_type), assertion.func_name):
            raise BadInput(f"a task asserts {assertion.func_name}, which {self.domain.name} does not have")
        try:
            return bool(self._run(assertion) == assertion.assert_value)
        except Exception:  # Some say no by raising, and a bad call can leave a state that none can read.
            return False

    def sync(self) -> None:
        """Let the phone see what the carrier did, and the carrier see a payment."""
        self.instance.sync_tools()

    def state(self) -> State:
        return self.domain.state(self.instance)

    def _use(self, act: Act, sync: bool = True) -> Any:
        if act.side not in self.toolkits:
            raise ValueError("User tools not available")
        if (tool := self.domain.functions[act.side].get(act.name)) is None:
            raise ValueError(f"Tool '{act.name}' not found.")
        result = tool(self.toolkits[act.side], **act.arguments)
        if sync:
            self.sync()
        return result

    def _run(self, function: Function) -> Any:
        result = getattr(self.toolkits[function.env_type], function.func_name)(**function.arguments)
        self.sync()
        return result
