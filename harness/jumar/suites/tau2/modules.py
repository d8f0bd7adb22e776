"""Import the pack's modules in private.

They stay out of `sys.modules`, so an installed `tau2` is neither used nor disturbed, and the package's root, which
imports litellm, never runs. They get builtins of their own, in which `eval` is bounded arithmetic.
"""

import builtins
from collections.abc import Sequence
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import resolve_name
from threading import RLock
from types import ModuleType
from typing import Any

from jumar.suites.tau2.arithmetic import evaluate
from jumar.suites.tau2.pack import PACK

# The domain code imports these to log, to read `.env`, and for helpers that Jumar does not call.
UNNEEDED = {"addict", "deepdiff", "dotenv", "loguru", "toml", "yaml"}

# A module that two threads both ran would have two sets of classes, and the tools test with `isinstance`.
_importing = RLock()


class _Inert:
    """Stands in for an unneeded library: it has every attribute, and a call does nothing."""

    def __getattr__(self, name: str) -> "_Inert":
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        pass


def pack_module(name: str) -> ModuleType:
    with _importing:
        return _run(name)


@cache
def _run(name: str) -> ModuleType:
    path = PACK.wheel.folder().joinpath(*name.split("."))
    module = ModuleType(name)
    module.__file__ = str(path / "__init__.py" if path.is_dir() else path.with_suffix(".py"))
    module.__package__ = name if path.is_dir() else name.rpartition(".")[0]
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import, "eval": lambda text, *_: evaluate(text)}
    SourceFileLoader(name, module.__file__).exec_module(module)
    return module


def _import(name: str, scope: Any = None, local: Any = None, names: Sequence[str] = (), level: int = 0) -> Any:
    if level:
        name = resolve_name("." * level + name, scope["__package__"])
    if name in UNNEEDED:
        return _Inert()
    return pack_module(name) if name.startswith("tau2.") else __import__(name, scope, local, names)
