"""What the `calculate` tool computes with: Python's arithmetic and its error messages, in bounded time."""

import ast
import operator
from collections.abc import Callable
from typing import Any

MOST_CHARACTERS = 2_000
MOST_BITS = 10_000  # Far past the largest float, which is what the tool returns.


def evaluate(expression: str) -> Any:
    if len(expression) > MOST_CHARACTERS:
        raise ValueError(f"The expression is longer than {MOST_CHARACTERS} characters")
    try:
        return _value(ast.parse(expression.lstrip(" "), "<string>", "eval").body)
    except (RecursionError, MemoryError):  # The parser reports too deep a nesting as either.
        raise ValueError("The expression is nested too deeply") from None


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Tuple([]):
            return ()
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left), _value(right))
        case ast.Call(function):  # `2(3)`, a product with its sign left out.
            raise TypeError(f"{type(_value(function)).__name__!r} object is not callable")
    raise ValueError("The expression is not arithmetic")


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and max(base.bit_length() - 1, 0) * exponent > MOST_BITS:
        raise OverflowError("The result is too large")
    return base**exponent


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: _power,
}
