"""Write a bundle in the layout of MCPMark's results: `<model>__<service>/run-N/<category>__<task>/`."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jumar.core.episode import Episode
from jumar.core.errors import BadInput
from jumar.core.task import Task
from jumar.ledger import Ledger
from jumar.ledger.events import Opened, suite_versions
from jumar.suites.mcpmark.episode import ANSWERED, Limits
from jumar.suites.mcpmark.messages import as_messages
from jumar.suites.mcpmark.tasks import EASY, META
from jumar.suites.mcpmark.verifier import MESSAGES, VERDICT


def write_results(ledger: Ledger, episodes: Sequence[Episode], out: Path) -> int:
    """Returns the number written, which leaves out traps. Results already in `out` are never replaced."""
    tasks, openings = {task.id: task for task in ledger.all(Task)}, ledger.all(Opened)
    model = openings[-1].settings.model
    versions = {"suite version": ledger.start.suite_version, **suite_versions(openings)}
    runs: Counter[str] = Counter()
    files: dict[Path, object] = {}
    for episode in sorted(episodes, key=lambda episode: episode.slot.trial):
        if not (task := tasks[episode.slot.task]).trap:
            runs[task.id] += 1
            name = _slug(f"{task.data['category']}__{task.data['name']}")
            folder = out / _system(model, task) / f"run-{runs[task.id]}" / name
            files[folder / META] = _meta(episode, task, name, model, versions | {f"task {task.id}": task.hash})
            files[folder / MESSAGES] = as_messages(episode.record.transcript)
    if taken := {path.parents[2] for path in files if path.parent.exists()}:
        raise BadInput(f"it already holds results of these tasks in {min(taken).name}; choose another --out")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content, indent=2), encoding="utf-8")
    return runs.total()


def _slug(text: str) -> str:
    return re.sub(r"[^\w +-]", "-", text)


def _system(model: str, task: Task) -> str:
    service = task.data["service"].removesuffix("_webarena") + (f"-{EASY}" if task.data["level"] == EASY else "")
    return _slug(f"{model.rpartition('/')[2]}__{service}")


def _meta(episode: Episode, task: Task, name: str, model: str, versions: Mapping[str, str]) -> dict[str, Any]:
    record, verdict = episode.record, episode.record.judgments.get(VERDICT, {})
    error = record.error or (None if record.ending == ANSWERED else record.ending)
    return {
        "task_name": name,
        "model_name": model,
        "litellm_run_model_name": model.rpartition("/")[2],
        "mcp": task.data["service"],
        "timeout": Limits.task_seconds,
        "agent_execution_time": episode.seconds,
        "task_execution_time": episode.seconds,
        "execution_result": {
            "success": episode.score == 1,
            # MCPMark plays a task again where its error has this word.
            "error_message": f"Unavailable: {episode.grade.reason}" if episode.score is None else error,
            "verification_error": episode.grade.reason if episode.score == 0 else None,
            "verification_output": verdict.get("out"),
        },
        "token_usage": {"total_tokens": episode.agent_spend.tokens},
        "turn_count": sum(message.role == "assistant" for message in record.transcript),
        "jumar": {"format": 1, "task": task.id, "score": episode.score, "versions": versions},
    }
