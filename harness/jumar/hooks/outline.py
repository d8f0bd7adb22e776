"""What `hooks.py` defines, read from its text. Nothing here runs it."""

import ast
import re
import warnings
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from jumar.core.errors import BadInput, unknown
from jumar.core.scaffold import FILES
from jumar.core.strict import explained
from jumar.core.transcript import Tool

FILE = FILES["hooks"]
LONGEST = 50_000  # Characters.
HOOKS = {
    "instructions": ("context",),
    "before_call": ("call", "context"),
    "after_call": ("call", "result", "context"),
}
TOOL = "tool_"
TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "dict": "object"}


@dataclass(frozen=True)
class Outline:
    hooks: tuple[str, ...]
    tools: tuple[Tool, ...]


@lru_cache(maxsize=64)
def outline(code: str) -> Outline:
    with explained(FILE):
        functions = _functions(code)
        hooks = tuple(name for name in HOOKS if name in functions)
        for name in hooks:
            if len(functions[name].args.args) != len(HOOKS[name]):
                raise BadInput(f"write {name}({', '.join(HOOKS[name])})")
        for name in sorted(functions.keys() - HOOKS.keys()):
            if not name.startswith(("_", TOOL)) and get_close_matches(name, HOOKS.keys() - hooks, cutoff=0.85):
                raise unknown("hook", name, HOOKS)
        tools = tuple(_tool(function) for name, function in functions.items() if name.startswith(TOOL))
        if code and not (hooks or tools):
            raise BadInput(f"it would do nothing; define {', '.join(HOOKS)} or {TOOL}NAME")
    return Outline(hooks, tools)


def _functions(code: str) -> dict[str, ast.FunctionDef]:
    if len(code) > LONGEST:
        raise BadInput(f"longer than the limit of {LONGEST:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(code).body
    except SyntaxError as error:
        raise BadInput(f"line {error.lineno or 1}: {error.msg}") from error
    except MemoryError as error:  # How the parser says that its stack is full.
        raise BadInput("nested too deeply") from error
    for node in body:
        if isinstance(node, ast.AsyncFunctionDef):
            raise BadInput(f"line {node.lineno}: {node.name} cannot be async")
    return {node.name: node for node in body if isinstance(node, ast.FunctionDef)}


def _tool(function: ast.FunctionDef) -> Tool:
    name, spec = function.name.removeprefix(TOOL), function.args
    if not re.fullmatch(r"\w{1,64}", name, re.ASCII):
        raise BadInput(f"{function.name}: a tool's name has 1 to 64 ASCII letters, digits and underscores")
    if not (description := ast.get_docstring(function)):
        raise BadInput(f"{function.name} needs a docstring, which the model reads")
    if spec.posonlyargs or spec.kwonlyargs or spec.vararg or spec.kwarg:
        raise BadInput(f"{function.name} must take plain named parameters")
    properties = {each.arg: {**_schema(each.annotation), "description": each.arg} for each in spec.args}
    required = list(properties)[: len(properties) - len(spec.defaults)]
    return Tool(name, description, {"type": "object", "properties": properties, "required": required}, writes=False)


def _schema(annotation: ast.expr | None) -> dict[str, object]:
    match annotation:
        case None:
            return {"type": "string"}
        case ast.Name(id=name) if name in TYPES:
            return {"type": TYPES[name]}
        case ast.Subscript(value=ast.Name(id="dict")):
            return {"type": "object"}
        case ast.Subscript(value=ast.Name(id="list"), slice=item):
            return {"type": "array", "items": _schema(item)}
        case ast.BinOp(left=kind, op=ast.BitOr(), right=ast.Constant(value=None)):
            return _schema(kind)
    raise BadInput(f"line {annotation.lineno}: a tool's parameter is one of {', '.join(TYPES)} or list[...]")
