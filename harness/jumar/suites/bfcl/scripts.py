"""Multi-turn tasks: what the user says in each turn, and the calls that answer it."""

import ast
import json
from functools import cache
from inspect import signature
from pathlib import Path

from jumar.core.task import BASE, GATE, HELDOUT, SEARCH, Task, deal
from jumar.core.transcript import Call
from jumar.suites.bfcl.backends import methods

CATEGORIES = ("filesystem", "vehicle", "trading", "travel")
EACH = 50


def read_scripts(questions: Path, answers: Path, *, hide: bool) -> list[Task]:
    """With `hide`, a task's `excluded_function` is not offered. BFCL itself ignores that field."""
    answer_of = {row["id"]: row["ground_truth"] for row in map(json.loads, answers.read_bytes().splitlines())}
    # Dealt by number: CrossEp's task N rewords BFCL's, so both must fall on the same side.
    split_of: dict[str, str] = {}
    for first in range(0, EACH * len(CATEGORIES), EACH):
        split_of |= deal([[str(number)] for number in range(first, first + EACH)], (GATE, HELDOUT, SEARCH))
    tasks = []
    for row in map(json.loads, questions.read_bytes().splitlines()):
        number = row["id"].rpartition("_")[2]
        prompt, *later = (message["content"] for [message] in row["question"])
        data = {
            "category": CATEGORIES[int(number) // EACH],
            "later": later,
            "backends": row["involved_classes"],
            "state": row["initial_config"],
            "hidden": row.get("excluded_function", []) if hide else [],
            "answer": answer_of[row["id"]],
        }
        tasks.append(Task(row["id"], prompt, data, splits=(BASE, split_of[number])))
    return tasks


def requests_of(task: Task) -> list[str]:
    return [task.prompt, *task.data["later"]]


def answer_of(task: Task) -> list[list[Call]]:
    """The answer's calls, turn by turn."""
    backends = tuple(task.data["backends"])
    return [[_call(text, backends) for text in turn] for turn in task.data["answer"]]


def keywords(node: ast.Call) -> dict[str, object]:
    return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in node.keywords}


@cache
def _call(text: str, backends: tuple[str, ...]) -> Call:
    node = ast.parse(text, mode="eval").body
    assert isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    names = list(signature(methods(backends)[node.func.id][1]).parameters)[1:] if node.args else []
    return Call(node.func.id, dict(zip(names, map(ast.literal_eval, node.args), strict=False)) | keywords(node))
