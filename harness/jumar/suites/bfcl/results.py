"""Read BFCL's multi-turn result files, plain or gzipped: one JSON object a line, with an `id` and a `result`."""

import ast
import gzip
import json
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import Any, NamedTuple

from jumar.core.budget import Spend
from jumar.core.errors import BadInput
from jumar.core.strict import explained
from jumar.core.task import Task
from jumar.core.transcript import OUTAGE, Call, Message, Record
from jumar.suites import load_suite
from jumar.suites.bfcl.conversation import FINISHED, MOST_STEPS, STEP_LIMIT
from jumar.suites.bfcl.scripts import keywords, requests_of

SUITES = {"multi_turn_base": "bfcl/multi_turn_base", "multi_turn_ours": "crossep/all"}
LONGEST_LINE, MOST_LINES, MOST_BYTES = 64 * 2**20, 200_000, 2**31
LONGEST_CODE = 100_000
_START = re.compile(rb'\A\W*(?:id|result)"\s*:|"id"\s*:\s*"multi_turn_')


class Result(NamedTuple):
    suite: str
    task: Task
    trial: int
    record: Record
    spend: Spend


class _Row(NamedTuple):
    suite: str
    task: Task
    turns: list[list[Any]]
    error: str
    tokens: int


def holds_results(path: Path) -> bool:
    """Going by its start, since BFCL names these files `.json`."""
    with suppress(BadInput), _opened(path) as file:
        return bool(_START.search(file.read(2**16).replace(b"\0", b"")))
    return False


def read_results(path: Path) -> list[Result]:
    """An id that comes again is another trial."""
    rows, trials = list(_rows(path)), Counter[str]()
    # A model without function calling writes its calls as text. Beside real calls, text is only words.
    prompted = all(isinstance(step, str) for row in rows for turn in row.turns for step in turn)
    results = []
    for row in rows:
        results.append(Result(row.suite, row.task, trials[row.task.id], _record(row, prompted), Spend(0, row.tokens)))
        trials[row.task.id] += 1
    return results


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    with explained(path), path.open("rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise BadInput(f"the gzip is cut off or damaged ({error})") from None


def _rows(path: Path) -> Iterator[_Row]:
    tasks: dict[str, dict[str, Task]] = {}
    size = 0
    with _opened(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE + 1), b""), 1):
            if (size := size + len(line)) > MOST_BYTES or number > MOST_LINES:
                raise BadInput(f"holds more than the limit of {MOST_BYTES >> 30} GiB or {MOST_LINES:,} lines")
            if len(line) > LONGEST_LINE:
                raise BadInput(f"line {number} is over the limit of {LONGEST_LINE >> 20} MiB")
            if text := line.decode().lstrip("\ufeff").strip():
                with explained(f"line {number}"):
                    yield _row(text, tasks)


def _row(text: str, tasks: dict[str, dict[str, Task]]) -> _Row:
    try:
        row = json.loads(text, parse_int=_integer)
    except json.JSONDecodeError as error:
        raise BadInput(f"cut off or not JSON ({error.msg}); a BFCL result file has one object a line") from None
    if not (isinstance(row, dict) and isinstance(id := row.get("id"), str) and "result" in row):
        raise BadInput("not an episode of a BFCL result file, which is one object with an `id` and a `result`")
    if not (suite := SUITES.get(id.rpartition("_")[0])):
        raise BadInput(f"the category of {id[:80]!r} is not graded; Jumar has {' and '.join(SUITES)}")
    if suite not in tasks:
        tasks[suite] = {task.id: task for task in load_suite(suite).tasks()}
    if not (task := tasks[suite].get(id)):
        raise BadInput(f"{suite} has no task {id[:80]!r}")
    result, memory = row["result"], row.get("memory_usage")
    spent = [row.get("input_token_count"), row.get("output_token_count")]
    if isinstance(memory, dict):
        spent += [memory.get("input_tokens"), memory.get("output_tokens")]
    if isinstance(result, str) or row.get("error"):
        return _Row(suite, task, [], str(row.get("error") or result)[:1000] or "an inference error", _total(spent))
    if not (isinstance(result, list) and all(isinstance(turn, list) for turn in result)):
        raise BadInput(f"the result of {id} is not a list of turns, each a list of steps")
    return _Row(suite, task, result, "", _total(spent))


def _integer(digits: str) -> float:
    """A model's endless number must not make the whole file unreadable."""
    return int(digits) if len(digits) < 4000 else float(digits)


def _total(counts: Any) -> int:
    if isinstance(counts, list):
        return sum(map(_total, counts))
    return int(counts) if isinstance(counts, int | float) and 0 <= counts < 2**53 else 0


def _record(row: _Row, prompted: bool) -> Record:
    if row.error:
        return Record((), OUTAGE, error=row.error)
    transcript, requests, ending = [], iter(requests_of(row.task)), FINISHED
    for turn in row.turns:
        steps = [_message(step, prompted) for step in turn]
        transcript += [Message("user", next(requests, "")), *steps]
        ending = STEP_LIMIT if len(steps) > MOST_STEPS and steps[-1].calls else FINISHED
    return Record(tuple(transcript), ending)


def _message(step: Any, prompted: bool) -> Message:
    """A step that does not decode is dropped whole, as BFCL drops it."""
    if isinstance(step, str):
        calls = _written_calls(step) if prompted else ()
        return Message("assistant", "" if calls else step, calls)
    try:
        named = [pair for call in ([step] if isinstance(step, dict) else step) for pair in call.items()]
        calls = tuple(Call(name, json.loads(given) if isinstance(given, str) else given) for name, given in named)
    except (AttributeError, TypeError, ValueError, RecursionError):
        calls = ()
    return Message("assistant", calls=calls if all(isinstance(call.arguments, dict) for call in calls) else ())


def _written_calls(text: str) -> tuple[Call, ...]:
    """`[name(key=literal), ...]`. Like BFCL, it reads no positional argument."""
    code = text.strip("`\n ").removeprefix("[").removesuffix("]")
    with suppress(SyntaxError, TypeError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        parsed = ast.parse(f"[{code}]", mode="eval").body if len(code) <= LONGEST_CODE else None
        nodes = parsed.elts if isinstance(parsed, ast.List) else []
        calls = tuple(Call(ast.unparse(node.func), keywords(node)) for node in nodes if isinstance(node, ast.Call))
        if len(calls) == len(nodes):
            return calls
    return ()
