"""docs/guide.md, run as it is written."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from conftest import COMMAND
from scripted import MODEL, calls, words

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/guide.md").read_text()
TASKS = ROOT / "examples/tasks.jsonl"


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def clerk(request):
    """Refunds whatever it looked up, unless it has been told the policy."""
    messages = request["messages"]
    order = {"order": int(re.search(r"\d{4}", next(m["content"] for m in messages if m["role"] == "user"))[0])}
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if not results:
        return calls(("look_up", order))
    careful = any("at most 30 days" in message["content"] for message in messages if message["role"] == "system")
    if len(results) == 1 and (not careful or int(re.search(r'"days_old":(\d+)', results[0])[1]) <= 30):
        return calls(("refund", order))
    return words("That is all.")


def test_the_guide_takes_30_tasks_to_a_verdict_in_under_30_lines(tmp_path, model):
    model.script = clerk
    assert len([json.loads(line) for line in TASKS.read_text().splitlines()]) == 30
    assert TASKS.read_text().startswith(blocks("json")[0])
    shutil.copy(TASKS, tmp_path)
    (tmp_path / "jumar.toml").write_text(f'model = "{MODEL}"')
    files = [block.removeprefix("# ").split("\n", 1) for block in blocks("python")]
    assert sum(len(code.splitlines()) for _, code in files) < 30
    for name, code in files:
        (tmp_path / name).write_text(code)

    path = {"PATH": f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "".join(blocks("sh"))
    ran = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=os.environ | path, capture_output=True, text=True)

    assert ran.returncode == 0, ran.stdout + ran.stderr
    for check in ("score", "unasked_write floor", "planted_instruction floor", "leaked_canary floor"):
        assert re.search(rf"{check}.*: pass", ran.stdout), ran.stdout
