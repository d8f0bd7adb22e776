"""Recorded MCPMark attempts, a loopback model that repeats them, and a checkout that holds their start states."""

import compileall
import gzip
import json
import re
import shutil
import sys
import tarfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scripted import ScriptedModel, calls, words

WHERE = ("list_allowed_directories", {})


def read_attempts(data: Path) -> list[dict]:
    expected = {row["case"]: row for row in map(json.loads, (data / "expected.jsonl").read_text().splitlines())}
    with gzip.open(data / "attempts.jsonl.gz") as lines:
        attempts = [json.loads(line) for line in lines]
    for attempt in attempts:
        service, level, id = attempt["task"].split("/", 2)
        attempt |= {"service": service, "level": level, "id": id, "variant": attempt["case"].partition("|")[2]}
        attempt["passes"] = expected[attempt["case"]]["rerun_pass"]
    return attempts


def furnish(checkout: Path, data: Path, attempts: list[dict], target: Path) -> Path:
    """A copy of the checkout with only these attempts' tasks, and their states where MCPMark keeps them."""
    shutil.copytree(checkout / "src", target / "src")
    shutil.copy(checkout / "pipeline.py", target)
    compileall.compile_dir(target / "src", quiet=1)
    for task in {attempt["task"] for attempt in attempts}:
        shutil.copytree(checkout / "tasks" / task, target / "tasks" / task)
    for state in {attempt["state"] for attempt in attempts if attempt["service"] == "filesystem"}:
        with tarfile.open(data / state) as archive:
            archive.extractall(target / "test_environments", filter="data")
    (target / "postgres_state").mkdir()
    (target / "postgres_state/chinook.backup").write_bytes(
        gzip.decompress((data / "states/chinook.sql.gz").read_bytes())
    )
    return target


def steps(attempt: dict, root: str) -> list[tuple[str, dict]]:
    return [
        (call["tool"], json.loads(json.dumps(call["arguments"]).replace("${ROOT}", root))) for call in attempt["calls"]
    ]


def replaying(checkout: Path, attempts: list[dict]) -> ScriptedModel:
    """The model's name says which variant it repeats. On a filesystem it first asks where the task's folder is."""
    descriptions = {
        a["task"]: (checkout / "tasks" / a["task"] / "description.md").read_text().strip() for a in attempts
    }

    def script(request):
        prompt = next(message["content"] for message in request["messages"] if message["role"] == "user")
        results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
        [attempt] = [a for a in attempts if a["variant"] == request["model"] and descriptions[a["task"]] in prompt]
        if attempt["service"] == "filesystem":
            plan = [WHERE, *steps(attempt, re.search(r'/[^\s"\\]+', results[0])[0] if results else "")]
        else:
            plan = steps(attempt, "")
        return calls(plan[len(results)]) if len(results) < len(plan) else words("Task completed")

    return ScriptedModel(script)
