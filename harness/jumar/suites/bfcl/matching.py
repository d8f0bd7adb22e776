"""BFCL's rules for matching a call's arguments, for the scalar types that these tools use."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

OPTIONAL = ""  # Among a parameter's accepted values, it means that the parameter may be left out.
TYPES = {"string": str, "integer": int, "float": float, "boolean": bool}


def mistakes(arguments: Mapping[str, Any], schema: Mapping[str, Any], answer: Mapping[str, Sequence[Any]]) -> list[str]:
    """What is wrong with `arguments`, given BFCL's parameter schema and each parameter's accepted values."""
    needed = {*schema["required"], *(name for name, accepted in answer.items() if OPTIONAL not in accepted)}
    found = [f"{name} is missing" for name in sorted(needed - set(arguments))]
    for name, value in arguments.items():
        if name not in schema["properties"] or name not in answer:
            found.append(f"{name!r} was not asked for")
        elif not _accepts(answer[name], value, TYPES[schema["properties"][name]["type"]]):
            wanted = "left out" if OPTIONAL in answer[name] else repr(answer[name][0])
            found.append(f"{name} is {value!r} and should be {wanted}")
    return found


def _accepts(accepted: Sequence[Any], value: Any, declared: type) -> bool:
    # BFCL also allows the type of its own answer, which is not always the declared one.
    answered = next((type(option) for option in accepted if option != OPTIONAL), declared)
    given = float if declared is float and type(value) is int else type(value)
    if given not in (declared, answered):
        return False
    if declared is answered is str:
        return _plain(value) in {_plain(option) for option in accepted if isinstance(option, str)}
    return value in accepted


def _plain(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')
