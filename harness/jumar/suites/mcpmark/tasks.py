"""Tasks on disk: `<category>/<task>/` with `description.md`, `verify.py` and `meta.json`."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from jumar.core.errors import BadInput
from jumar.core.hashing import digest
from jumar.core.strict import explained
from jumar.core.task import BASE, GATE, HELDOUT, SEARCH, Task, deal
from jumar.textfiles import read_text, visible

DESCRIPTION, VERIFIER, META, SET_UP = "description.md", "verify.py", "meta.json", "prepare_environment.py"
FOLDERS, BACKUPS = "test_environments", "postgres_state"
EASY = "easy"
DEEPEST = 5  # tasks/<service>/<suite>/<category>/<task>
Name = Annotated[str, Field(pattern=r"^\w[\w .+-]*$", max_length=100)]  # It becomes part of a path.


class _Meta(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)
    category_id: Name
    task_id: Name
    mcp: list[str] | str = ""
    meta_data: dict[str, Any] | None = None


@dataclass(frozen=True)
class Source:
    """Where a task lies. `root` holds the states, and `address` is where `meta.json` says that its own can be had."""

    root: Path
    folder: Path
    service: str
    category: str
    name: str
    level: str
    address: str

    @property
    def id(self) -> str:
        return f"{self.category}/{self.name}"

    @property
    def state_key(self) -> object:
        """Equal for tasks that start from the same state."""
        return self.folder if (self.folder / SET_UP).exists() else (self.root, self.service, self.category)


def task_folders(folder: Path, depth: int = DEEPEST) -> Iterator[Path]:
    if (folder / VERIFIER).exists() or (folder / DESCRIPTION).exists():
        yield folder
    elif depth:
        with explained(folder):
            children = visible(Path(entry) for entry in os.scandir(folder) if entry.is_dir())
        for child in children:
            if child.name not in (FOLDERS, BACKUPS, "__MACOSX", "node_modules"):
                yield from task_folders(child, depth - 1)


def read_source(root: Path, folder: Path, services: Sequence[str]) -> Source:
    """The service is the one of `services` that the path names, or else `meta.json`."""
    for name in (DESCRIPTION, VERIFIER):
        if not (folder / name).is_file():
            raise BadInput(f"{folder} has no {name}")
    with explained(folder / META):
        given = json.loads(read_text(folder / META)) if (folder / META).exists() else {}
        if not isinstance(given, dict):
            raise BadInput("it must hold a JSON object")
        meta = _Meta.model_validate({"category_id": folder.parent.name, "task_id": folder.name} | given)
    above = [parent.name for parent in folder.parents[1:3]]
    listed = [meta.mcp] if isinstance(meta.mcp, str) else meta.mcp
    named = [*(name.strip().lower() for name in listed), *above]
    if not (service := next((name for name in named if name in services), "")):
        raise BadInput(f'{folder / META} must name the service, as in "mcp": ["{services[0]}"] ({", ".join(services)})')
    address = str((meta.meta_data or {}).get("stateUrl") or "")
    return Source(root, folder, service, meta.category_id, meta.task_id, EASY if EASY in above else "standard", address)


def by_id(sources: Iterable[Source]) -> dict[str, Source]:
    """An easy task that shares its name with a standard one gets `_easy` after it."""
    found: dict[str, Source] = {}
    for source in sorted(sources, key=lambda source: (source.level == EASY, source.id)):
        id = f"{source.id}_{EASY}" if source.level == EASY and source.id in found else source.id
        if found.setdefault(id, source) is not source:
            raise BadInput(f"{found[id].folder} and {source.folder} are both the task {id}")
    return found


def read_tasks(sources: dict[str, Source], note: str = "") -> list[Task]:
    """Easy tasks are cut-down copies of standard ones, so they stay out of a campaign's splits."""
    tasks = [_task(id, source, note) for id, source in sources.items()]
    dealt = deal(([id] for id, source in sources.items() if source.level != EASY), (SEARCH, GATE, HELDOUT))
    return [replace(task, splits=(BASE, dealt[task.id]) if task.id in dealt else (EASY,)) for task in tasks]


def code_hash(folder: Path, paths: Iterable[Path]) -> str:
    """The same whatever line endings git or an editor gave the files."""
    files = {path.relative_to(folder): path for path in paths if path.is_file()}
    return digest(
        {
            name.as_posix(): hashlib.sha256(_plain(path.read_bytes())).hexdigest()
            for name, path in files.items()
            if not any(part.startswith((".", "__pycache__")) or part.endswith("~") for part in name.parts)
        }
    )


def _plain(content: bytes) -> bytes:
    return content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


def _task(id: str, source: Source, note: str) -> Task:
    folder = source.folder
    with explained(folder / DESCRIPTION):
        if not (description := read_text(folder / DESCRIPTION)).strip():
            raise BadInput("it is empty")
    own = (path for path in folder.rglob("*") if path not in (folder / DESCRIPTION, folder / META))
    with explained(folder):
        code = code_hash(folder.parent, [*own, *folder.parent.glob("*.py")])  # A category's tasks may share modules.
    about = {"service": source.service, "category": source.category, "name": source.name, "level": source.level}
    return Task(id, description + note, {"id": id, **about, "code": code})
