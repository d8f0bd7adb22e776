from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TypeVar

from jumar.core.scaffold import Scaffold

Factory = TypeVar("Factory")


@dataclass(frozen=True)
class Needs:
    """A decorator for an agent: what to check before anything is spent, and the `memory` that a run gives it.

    `tools` and `roles` give the names that the agent reads from a scaffold. Either may raise BadInput.
    """

    tools: Callable[[Scaffold], Collection[str]] = lambda scaffold: ()
    roles: Callable[[Scaffold], Collection[str]] = lambda scaffold: ()
    memory: str | None = None

    def __call__(self, agent: Factory) -> Factory:
        vars(agent)["needs"] = self
        return agent


def needs_of(agent: object) -> Needs:
    return found if isinstance(found := getattr(agent, "needs", None), Needs) else Needs()
