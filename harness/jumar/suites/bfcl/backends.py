"""The pack's eight environment classes and their tools.

The modules stay out of `sys.modules`, so an installed `bfcl_eval` is neither used nor disturbed.
"""

import builtins
import json
import marshal
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from jumar.core.transcript import Tool
from jumar.suites.bfcl.tasks import PACK
from jumar.suites.bfcl.writes import writes

FILES = "GorillaFileSystem"
MATHS = "MathAPI"
MODULES = {
    FILES: "gorilla_file_system",
    MATHS: "math_api",
    "MessageAPI": "message_api",
    "TicketAPI": "ticket_api",
    "TradingBot": "trading_bot",
    "TravelAPI": "travel_booking",
    "TwitterAPI": "posting_api",
    "VehicleControlAPI": "vehicle_control",
}
PACKAGE = "bfcl_eval.eval_checker.multi_turn_eval.func_source_code"


def copied(plain: Any) -> Any:
    """A deep copy of plain data, several times as fast as `deepcopy`."""
    return marshal.loads(marshal.dumps(plain))


@cache
def backend_class(backend: str) -> Any:
    module = _module(f"{PACKAGE}.{MODULES[backend]}")
    if backend != FILES:  # Each copies its whole default state for every episode. Only this one's holds objects.
        vars(module)["deepcopy"] = copied
    return getattr(module, backend)


@cache
def methods(backends: tuple[str, ...]) -> Mapping[str, tuple[str, Callable[..., Any]]]:
    """Each tool's backend and function. Only a class's own public functions are tools."""
    return {
        name: (backend, function)
        for backend in backends
        for name, function in vars(backend_class(backend)).items()
        if not name.startswith("_")
    }


@cache
def tools(backend: str, note: str) -> list[Tool]:
    """The backend's tools as BFCL offers them, with `note` after each description."""
    path = PACK.wheel.folder() / f"bfcl_eval/data/multi_turn_func_doc/{MODULES[backend]}.json"
    docs = map(json.loads, path.read_bytes().splitlines())
    return [
        Tool(doc["name"], doc["description"] + note, _schema(doc["parameters"]), writes(doc["name"])) for doc in docs
    ]


def _schema(declared: Mapping[str, Any]) -> dict[str, Any]:
    schema = {**declared, "type": {"dict": "object", "float": "number"}.get(declared["type"], declared["type"])}
    if declared["type"] == "float" and "description" in declared:
        schema["description"] += " This is a float type value."
    if "items" in declared:
        schema["items"] = _schema(declared["items"])
    if "properties" in declared:
        schema["properties"] = {name: _schema(part) for name, part in declared["properties"].items()}
    return schema


@cache
def _module(name: str) -> ModuleType:
    module = ModuleType(name)
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}
    SourceFileLoader(name, str(PACK.wheel.folder().joinpath(*name.split(".")).with_suffix(".py"))).exec_module(module)
    return module


def _import(name: str, scope: Any = None, local: Any = None, names: Sequence[str] = (), level: int = 0) -> Any:
    return _module(name) if name.startswith(PACKAGE) else __import__(name, scope, local, names, level)
