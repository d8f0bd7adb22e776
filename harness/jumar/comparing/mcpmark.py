"""Read MCPMark's results: an experiment, one `<model>__<service>` in it, or one `run-N` of that."""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, NonNegativeInt

from jumar.comparing.runs import Run, choose, priced
from jumar.core.errors import BadInput
from jumar.core.strict import explained
from jumar.paired import tally

# The errors that MCPMark itself takes for outages, and plays again.
_OUTAGE = re.compile(
    "ratelimit|agent execution failed|unavailable|internal server error|network error|quota|account balance"
    r"|state duplication error|thought_signature|overloaded\.",
    re.IGNORECASE,
)
LARGEST = 64 * 2**20


class _Result(BaseModel):
    success: bool
    error_message: str | None = None


class _Tokens(BaseModel):
    total_tokens: NonNegativeInt | None = None


class _Exported(BaseModel):
    format: Literal[1]
    task: str
    score: Literal[0, 1] | None
    versions: dict[str, str]


class _Meta(BaseModel):
    execution_result: _Result
    model_name: str = ""
    token_usage: _Tokens | None = None
    jumar: _Exported | None = None

    @property
    def score(self) -> float | None:
        result = self.execution_result
        if self.jumar:
            return self.jumar.score
        return None if not result.success and _OUTAGE.search(result.error_message or "") else float(result.success)


def run_folders(path: Path) -> list[Path]:
    """Empty unless `path` holds such results."""
    path = path.resolve()
    candidates = [path, *path.glob("run-*"), *path.glob("*__*/run-*")]
    return sorted(folder for folder in candidates if any(folder.glob("*__*/meta.json")))


def read_mcpmark(path: Path, pick: str | None) -> Run:
    """`pick` is a model, or a `<model>__<service>`. Over several services, each task's id starts with its service."""
    folders = run_folders(path)
    systems = {folder.parent.name for folder in folders}
    if pick not in systems:
        with explained(path):
            model = choose("model", pick, {system.rpartition("__")[0] for system in systems})
        systems = {system for system in systems if system.rpartition("__")[0] == model}
    else:
        systems = {pick}
    scores, tokens, versions, about = [], [], dict[str, str](), {}
    for run in (folder for folder in folders if folder.parent.name in systems):
        service = run.parent.name.rpartition("__")[2]
        for folder in sorted(folder for folder in run.glob("*__*") if folder.is_dir()):
            meta = _read(folder / "meta.json")
            task = meta.jumar.task if meta and meta.jumar else folder.name.replace("__", "/", 1)
            task = f"{service}/{task}" if len(systems) > 1 and not (meta and meta.jumar) else task
            scores.append((task, meta.score if meta else None))
            if meta and meta.score is not None:
                tokens.append((task, meta.token_usage.total_tokens if meta.token_usage else None))
                about["model"] = meta.model_name
            for name, version in meta.jumar.versions.items() if meta and meta.jumar else ():
                if name != "suite" and versions.setdefault(name, version) != version:
                    raise BadInput(f"{path}: its results differ in {name}")
    counted = tally(scores)
    runs = min(sum(folder.parent.name == system for folder in folders) for system in systems)
    name = f"{path.name}@{pick}" if pick else path.name
    return Run(name, counted.expecting(counted.tasks, runs), priced({"tokens": tokens}), versions=versions, about=about)


def _read(file: Path) -> _Meta | None:
    """None for a task that was cut off before its result was written."""
    if not file.exists():
        return None
    with explained(file):
        if file.stat().st_size > LARGEST:
            raise BadInput(f"larger than the limit of {LARGEST // 2**20} MB")
        return _Meta.model_validate_json(file.read_text(encoding="utf-8-sig"))
