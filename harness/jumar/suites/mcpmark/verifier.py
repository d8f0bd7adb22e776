"""Run a task's `verify.py`, and tell a verdict from a verifier that is broken."""

import ast
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jumar.core.errors import JumarError
from jumar.suites.mcpmark.scratch import Program, Ran, Scratch

VERDICT, MESSAGES = "verifier", "messages.json"
_COMPLAINT = re.compile(r"[❌✗]|\bFAIL|^[\w.]*Error\b")
LONGEST_REASON, LONGEST_KEPT = 500, 8000


async def verify(
    scratch: Scratch, script: Path, program: Program, seconds: float, secrets: Sequence[str]
) -> dict[str, Any]:
    ran = await scratch.run(script.name, program, seconds)
    ran = Ran(ran.code, *(without(secrets, text)[-LONGEST_KEPT:] for text in (ran.out, ran.err)))
    if ran.code < 0:
        raise JumarError(f"{script.name} was killed by signal {-ran.code}")
    if ran.code and _crashed_on_import(script, ran):
        raise JumarError(f"{script.name} crashed on import: {ran.last_words}")
    return vars(ran)


def reason(ran: Ran) -> str:
    """Why it failed, in the verifier's words."""
    lines = [line.strip() for line in f"{ran.out}\n{ran.err}".splitlines() if line.strip()]
    return (
        "; ".join([*filter(_COMPLAINT.search, lines)] or lines[-3:])[:LONGEST_REASON]
        or f"verify.py exited with {ran.code}"
    )


def without(secrets: Sequence[str], text: str) -> str:
    for secret in filter(None, secrets):
        text = text.replace(secret, "[secret]")
    return text


def _crashed_on_import(script: Path, ran: Ran) -> bool:
    """A crash in its checks is a failure, as in MCPMark: most come from a file or table that the agent did not make."""
    try:
        statements = ast.parse(script.read_bytes()).body
    except (SyntaxError, ValueError):
        return True
    if re.match("(Import|ModuleNotFound)Error", ran.last_words):
        return True
    if not (lines := re.findall(rf'File "{re.escape(str(script))}", line (\d+), in <module>', ran.err)):
        return False
    at = next(statement for statement in statements if int(lines[-1]) <= (statement.end_lineno or 0))
    mains = [node for node in statements if isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)]
    return at not in mains if mains else isinstance(at, ast.Import | ast.ImportFrom | ast.Raise)
