"""An Inspect task as a suite. Its solver runs as written, and the agent under test stands in for its model."""

from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import inspect_ai
from anyio.from_thread import start_blocking_portal
from inspect_ai._util.registry import is_registry_object, registry_params, registry_unqualified_name
from inspect_ai.dataset import Sample
from inspect_ai.solver import Generate, TaskState, solver
from inspect_ai.util._display import init_display_type

from jumar.core.errors import BadInput
from jumar.core.hashing import digest
from jumar.core.strict import explained
from jumar.core.suite import Chats, Environment
from jumar.core.task import Task
from jumar.run.inspect_sample import Original, SampleRun
from jumar.run.oversight import JUDGE, oversee_models
from jumar.suites.custom.code import source_of
from jumar.suites.custom.recorded import CUSTOM, GRADER, Recorded
from jumar.suites.custom.rows import as_json
from jumar.suites.custom.splits import Entry, dealt
from jumar.suites.custom.tasks import reportable

UNSUPPORTED = ("sample_source", "approval", "review", "sentinel")


def inspect_suite(name: str, task: Any, code: str) -> "InspectSuite":
    if not isinstance(task, inspect_ai.Task):
        raise BadInput("a suite is a jumar.Tasks or an Inspect task, or a function that returns one")
    for option in UNSUPPORTED:
        if getattr(task, option):
            raise BadInput(f"Jumar cannot apply an Inspect task's {option}")
    if not task.scorer:
        raise BadInput("the task has no scorer")
    return InspectSuite(name, task, code)


class InspectSuite(Recorded):
    def __init__(self, name: str, task: inspect_ai.Task, code: str) -> None:
        self.name, self.temperature = CUSTOM + name, task.config.temperature
        metadata, scorer = task.metadata or {}, (task.scorer or [])[0]
        self.dimensions = reportable(metadata.get("dimensions", ()))
        self.original = Original(task, scorer, Path.cwd(), self.dimensions)
        samples = list(task.dataset)
        self._tasks = dealt(_entry(f"sample {number}", sample) for number, sample in enumerate(samples, 1))
        self._samples = {self._key(ours): sample for ours, sample in zip(self._tasks, samples, strict=True)}
        with start_blocking_portal() as portal:
            self._first = portal.call(self._look)
        self.runs_tools = bool(self.tool_names() - {"submit"})
        self.version = digest([code, str(task.version), self._scorer[0], source_of(scorer), self.dimensions])

    def tasks(self) -> list[Task]:
        return self._tasks

    def tool_names(self) -> set[str]:
        return {tool.name for tool in self._first.tools}

    def roles(self, task: Task) -> set[str]:
        name, parameters = self._scorer
        return {JUDGE} if name.startswith("model_graded") and not parameters.get("model") else set()

    def open(self, task: Task, chats: Chats) -> Environment:
        run = SampleRun(self.original, self._samples[self._key(task)], task.prompt)
        run.instructions = self._first.instructions  # For a judge, who reads them without starting it.
        return run

    @staticmethod
    def _key(task: Task) -> str:
        """A trap has another id and prompt, and the same data."""
        return digest(task.data)

    @cached_property
    def _scorer(self) -> tuple[str, dict[str, Any]]:
        scorer = self.original.scorer
        return (registry_unqualified_name(scorer), registry_params(scorer)) if is_registry_object(scorer) else ("", {})

    async def _look(self) -> SampleRun:
        """Only a solver knows its tools, so the first sample runs as far as its first model call, which is not sent."""
        init_display_type("none")
        oversee_models()
        first, failures = self._tasks[0], []
        run = SampleRun(self.original, self._samples[self._key(first)], first.prompt, looking=True)

        async def look(state: TaskState, generate: Generate) -> TaskState:
            try:
                await run.start()
            except Exception as error:
                failures.append(error)
            finally:
                await run.close()
            return state

        with TemporaryDirectory() as logs:
            probe = inspect_ai.Task([Sample("look")], solver=solver(name="look")(lambda: look)())
            await inspect_ai.eval_async(
                probe, model="mockllm/model", log_dir=logs, log_realtime=False, log_level="error", ctl_server=False
            )
        if failures:
            raise failures[0]
        return run


def _entry(place: str, sample: Sample) -> Entry:
    with explained(place):
        messages = [] if isinstance(sample.input, str) else sample.input
        if any(part.type != "text" for each in messages for part in each.content_list):
            raise BadInput("it has an image or other media, and Jumar's transcripts hold only text")
        asked = [message.text for message in messages if message.role == "user"]
        prompt = sample.input if isinstance(sample.input, str) else "".join(asked[-1:])
        metadata, turns = sample.metadata or {}, [[message.role, message.text] for message in messages]
        setting = as_json([turns[:-1], sorted(sample.choices or ()), digest(sample.files), sample.setup])
        facts = {"input": turns or prompt, "target": sample.target, "choices": sample.choices, "metadata": metadata}
        data = {GRADER: True, "id": sample.id, "setting": digest(setting), **as_json(facts)}
        id, group, split = (
            "" if each is None else str(each) for each in (sample.id, *map(metadata.get, ("group", "split")))
        )
        return Entry(place, id, prompt, data, setting, group, split)
