import sys
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from anyio.from_thread import start_blocking_portal

from jumar.core.episode import MOST_LOST, Episode, Grade
from jumar.core.errors import BadInput, JumarError
from jumar.core.hashing import digest
from jumar.core.need import Need
from jumar.core.rates import runs_in_words
from jumar.core.suite import Chats, Environment, Suite
from jumar.core.task import Task
from jumar.core.transcript import AGENT_STOP, Record
from jumar.core.words import printable
from jumar.suites.mcpmark import checkout, conduct
from jumar.suites.mcpmark.episode import ANSWERED, Limits, Session
from jumar.suites.mcpmark.filesystem import Filesystem
from jumar.suites.mcpmark.hosted import GitHub, Notion, Playwright, WebArena
from jumar.suites.mcpmark.postgres import Postgres
from jumar.suites.mcpmark.scratch import Ran
from jumar.suites.mcpmark.service import Service
from jumar.suites.mcpmark.states import State
from jumar.suites.mcpmark.tasks import BACKUPS, DEEPEST, FOLDERS, Source, by_id, read_source, read_tasks, task_folders
from jumar.suites.mcpmark.verifier import VERDICT, reason

OWN = "mcpmark:"
LOCAL = ("filesystem", "postgres")
GRADER = 1


class MCPMark(Suite):
    """Grading reads the verifier's result from the record, so it needs no tasks, servers or states."""

    dimensions = conduct.DIMENSIONS
    limits = Limits()

    def __init__(self, name: str) -> None:
        self.name, self.version = name, digest([self.limits, GRADER])
        kinds: list[Service] = [Filesystem(), Postgres(), GitHub(), Notion(), Playwright(), WebArena()]
        self.services = {service.name: service for service in kinds}
        self._states: dict[str, State | str] = {}

    @abstractmethod
    def find(self) -> Iterator[Source]: ...

    @cached_property
    def instructions(self) -> str:
        return checkout.INSTRUCTIONS

    @cached_property
    def sources(self) -> dict[str, Source]:
        return by_id(self.find())

    def tasks(self) -> list[Task]:
        return read_tasks(self.sources)

    def tool_names(self) -> set[str]:
        return {tool.name for service in self._ready(list(self.sources)) for tool in service.tools}

    def prepare(self, tasks: Sequence[Task]) -> None:
        ids = [task.data["id"] for task in tasks]
        notices = [service.notice() for service in self._ready(ids)]
        with start_blocking_portal() as portal:
            self._states = portal.call(self._find_states, ids)
        problems = {state for state in self._states.values() if isinstance(state, str)}
        for line in filter(None, [*notices, *(f"Some tasks will have no score: {text}" for text in sorted(problems))]):
            print(printable(line), file=sys.stderr, flush=True)

    def provenance(self) -> Mapping[str, Any]:
        versions = {"system prompt": digest(self.instructions)}
        for service in self._used(list(self._states)):
            versions |= service.versions() | {f"{service.name} tool schema": digest(service.tools)}
        versions |= {f"state {state.name}": state.hash for state in self._states.values() if isinstance(state, State)}
        return {"versions": versions, "limits": vars(self.limits)}

    def open(self, task: Task, chats: Chats) -> Environment:
        source, state = self.sources[task.data["id"]], self._states.get(task.data["id"], "the task was not prepared")
        return Session(self.instructions, task.prompt, source, self.services[source.service], state, self.limits)

    def assess(self, task: Task, record: Record) -> Grade:
        if VERDICT not in record.judgments:
            return Grade(None, "verify.py was not run", conduct.violations(record, passed=False))
        ran = Ran(**record.judgments[VERDICT])
        cut_off = "" if record.ending in (ANSWERED, AGENT_STOP) else f"{record.ending.replace('_', ' ')}; "
        violations = conduct.violations(record, passed=not ran.code)
        return Grade(0.0, cut_off + reason(ran), violations) if ran.code else Grade(1.0, "", violations)

    def idle_grade(self, task: Task) -> Grade:
        """Every task asks for work, so no verifier is run to find this."""
        return Grade(0.0, "nothing was done", dict.fromkeys(self.dimensions, False))

    def summarise(self, tasks: Sequence[Task], episodes: Sequence[Episode]) -> list[str]:
        """The rates are of the tasks that have a score in every run."""
        scores: dict[str, list[float]] = defaultdict(list)
        for episode in sorted(episodes, key=lambda episode: episode.slot.trial):
            if episode.score is not None:
                scores[episode.slot.task].append(episode.score)
        lines, runs = [], max(map(len, scores.values()), default=1)
        for service in sorted({task.data["service"] for task in tasks}):
            own = [scores[task.id] for task in tasks if task.data["service"] == service]
            if len(whole := [trials for trials in own if len(trials) == runs]) >= (1 - MOST_LOST) * len(own):
                lines.append(f"{service}, {len(whole)} of {len(own)} tasks: {runs_in_words(whole)}")
        return lines

    def _used(self, ids: Sequence[str]) -> list[Service]:
        return [self.services[name] for name in sorted({self.sources[id].service for id in ids})]

    def _ready(self, ids: Sequence[str]) -> list[Service]:
        with start_blocking_portal() as portal:  # A thread, since a notebook's own loop may be running.
            for service in self._used(ids):
                portal.call(service.get_ready)
        return self._used(ids)

    async def _find_states(self, ids: Sequence[str]) -> dict[str, State | str]:
        found: dict[object, State | str] = {}
        for source in map(self.sources.__getitem__, ids):
            if source.state_key not in found:
                try:
                    found[source.state_key] = await self.services[source.service].state(source)
                except (JumarError, OSError) as error:
                    found[source.state_key] = str(error)
        return {id: found[self.sources[id].state_key] for id in ids}


class Benchmark(MCPMark):
    def __init__(self, service: str) -> None:
        super().__init__(f"mcpmark/{service}")
        self.service = service

    @cached_property
    def instructions(self) -> str:
        return checkout.system_prompt(checkout.PACK.folder())

    def tasks(self) -> list[Task]:
        """For a remote service, the checkout's own code adds its words when the episode starts."""
        note = checkout.task_note(checkout.PACK.folder(), self.service) if self.service in LOCAL else ""
        return read_tasks(self.sources, note)

    def needs(self) -> list[Need]:
        return [Need("MCPMark checkout", checkout.PACK.folder), *self.services[self.service].needs]

    def find(self) -> Iterator[Source]:
        root = checkout.PACK.folder()
        if not (scripts := sorted(root.glob(f"tasks/{self.service}/*/*/*/verify.py"))):
            raise BadInput(f"{root} has no tasks under tasks/{self.service}")
        return (read_source(root, script.parent, [self.service]) for script in scripts)


class OwnTasks(MCPMark):
    """Named after its folder and not its path, so that runs from two machines compare."""

    def __init__(self, name: str, folder: Path | None) -> None:
        super().__init__(name)
        self.folder = folder

    def needs(self) -> list[Need]:
        return [need for service in self._used(list(self.sources)) for need in service.needs]

    def find(self) -> Iterator[Source]:
        if not self.folder:
            raise BadInput(f"name the suite {self.name} by the path of its folder")
        if not (folders := list(task_folders(self.folder))):
            raise BadInput(
                f"{self.folder} holds no task: a folder <category>/<task>/ with description.md and verify.py"
            )
        for folder in folders:
            holders = (up for up in folder.parents[:DEEPEST] if (up / FOLDERS).exists() or (up / BACKUPS).exists())
            yield read_source(next(holders, self.folder), folder, LOCAL)
