"""One sample of an Inspect task. Its solver runs in the background, and waits for the agent at each model call."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import anyio
import inspect_ai
from inspect_ai._eval.task.sandbox import resolve_sandbox, sandboxenv_context
from inspect_ai._eval.task.util import sample_messages
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessage, ChatMessageAssistant, Model, ModelName, ModelOutput, get_model
from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.scorer._score import init_scoring_context
from inspect_ai.solver import TaskState, chain
from inspect_ai.solver._task_state import set_sample_state
from inspect_ai.util import LimitExceededError, message_limit, time_limit
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv
from inspect_ai.util._store import init_subtask_store

from jumar.core.episode import Grade
from jumar.core.errors import BadInput
from jumar.core.suite import Environment
from jumar.core.transcript import Message, Tool
from jumar.run.hosting import generate
from jumar.run.logs import LoggedSample
from jumar.run.messages import for_inspect, plain
from jumar.run.meter import current_tab
from jumar.run.oversight import Send, holding, infos_of, interceptor
from jumar.suites.custom.recorded import ANSWERED
from jumar.suites.custom.tasks import judgments


@dataclass(frozen=True)
class Original:
    task: inspect_ai.Task
    scorer: Scorer
    folder: Path
    dimensions: Sequence[str]


class SampleRun(Environment):
    """While `looking`, no model is called: the first call of any shows the tools and instructions."""

    finishes_crashes = True

    def __init__(self, original: Original, sample: Sample, prompt: str, looking: bool = False) -> None:
        super().__init__("", ())
        self.original, self.sample, self.prompt, self.looking = original, sample.model_copy(deep=True), prompt, looking
        self._stack = AsyncExitStack()
        self._input: list[ChatMessage] = []
        self._failure: Exception | None = None
        self._score: Score | None = None
        self._turns = 0

    async def start(self) -> list[Message]:
        self._to_solver, self._actions = anyio.create_memory_object_stream[Message](1)
        self._paused, self._finishing, self._scored = anyio.Event(), anyio.Event(), anyio.Event()
        self._solving, self._one_call = anyio.CancelScope(), anyio.Lock()
        self._stack.enter_context(self._to_solver)
        self._stack.enter_context(self._actions)
        self._group = await self._stack.enter_async_context(anyio.create_task_group())
        self._group.start_soon(self._run)
        await self._pause()
        if self.ending:
            raise BadInput("the task's solver ended without calling the model under test")
        system = [self.original.task.config.system_message, *(m.text for m in self._input if m.role == "system")]
        self.instructions = "\n\n".join(filter(None, system))
        self.transcript += [_plain(message) for message in self._input if message.role != "system"]
        return list(self.transcript)

    async def step(self, action: Message) -> list[Message]:
        self.transcript.append(action)
        self._paused = anyio.Event()
        await self._to_solver.send(action)
        await self._pause()
        last = max((n for n, message in enumerate(self._input) if message.role == "assistant"), default=-1)
        news = [_plain(message) for message in self._input[last + 1 :] if message.role != "system"]
        results = {message.call_id: message for message in news if message.role == "tool"}
        seen = [results.get(call.id, Message("tool", call_id=call.id)) for call in action.calls]
        seen += [message for message in news if message.role == "user" and not self.ending]
        self.transcript += seen
        return seen

    async def finish(self) -> Mapping[str, Any]:
        self._solving.cancel()
        self._finishing.set()
        await self._scored.wait()
        if self._failure:
            raise self._failure
        return judgments(_grade(self._score, self.original.dimensions), self.original.dimensions)

    async def close(self) -> None:
        if hasattr(self, "_group"):
            self._group.cancel_scope.cancel()
        await self._stack.aclose()

    async def _pause(self) -> None:
        await self._paused.wait()
        if self._failure:
            raise self._failure

    async def _run(self) -> None:
        task, sample = self.original.task, self.sample
        try:
            state = self._state()
            async with _sandbox(self.original, sample):
                try:
                    state = await self._solve(state)
                    self._input, self.ending = list(state.messages), ANSWERED
                    self._paused.set()
                    await self._finishing.wait()
                    state.completed = True
                    self._score = await self.original.scorer(state, state.target)
                finally:
                    if task.cleanup:
                        with anyio.CancelScope(shield=True):
                            await task.cleanup(state)
        except Exception as error:
            self._failure = error
        self._paused.set()
        self._scored.set()

    def _state(self) -> TaskState:
        sample, messages = self.sample, sample_messages(self.sample)
        for asked in [message for message in messages if message.role == "user"][-1:]:
            asked.text = self.prompt  # A seed may be wrapped around it.
        given = self.prompt if isinstance(sample.input, str) else list(messages)
        name, target = ModelName(get_model()), Target(sample.target)
        state = TaskState(name, sample.id or 1, 1, given, messages, target, sample.choices, metadata=sample.metadata)
        init_subtask_store(state.store)
        init_scoring_context([_midway(self.original.scorer)], target)
        set_sample_state(state)
        return state

    async def _solve(self, state: TaskState) -> TaskState:
        """As in Inspect, a sample that reaches a limit is scored as it stands."""
        task = self.original.task
        with (
            self._solving,
            suppress(LimitExceededError),
            message_limit(task.message_limit),
            time_limit(task.time_limit),
            holding(interceptor, self._stand_in),
        ):
            state = await chain(task.setup or [], task.solver)(state, generate)
        return state

    async def _stand_in(self, model: Model, input: list[ChatMessage], tools: list[Any], send: Send) -> ModelOutput:
        if model.api is not get_model().api and not self.looking:
            return await send(input, tools)
        async with self._one_call:
            if self._turns == (limit := self.original.task.turn_limit):
                raise LimitExceededError("turn", value=self._turns, limit=limit)
            self._turns += 1
            self._input, infos = input, await infos_of(tools)
            if [tool.name for tool in self.tools] != [info.name for info in infos]:
                self.tools = [Tool(i.name, i.description, i.parameters.model_dump(exclude_none=True)) for i in infos]
            self._paused.set()
            action = await self._actions.receive()
        return ModelOutput.from_message(for_inspect([action])[0], "tool_calls" if action.calls else "stop")


@asynccontextmanager
async def _sandbox(original: Original, sample: Sample) -> AsyncIterator[None]:
    name, folder = "jumar", str(original.folder)
    if not (spec := await resolve_sandbox(original.task.sandbox, sample, name, task_dir=folder)):
        yield
        return
    kind = registry_find_sandboxenv(spec.type)
    await kind.task_init(name, spec.config)
    try:
        async with sandboxenv_context(name, spec, None, True, sample, folder):
            yield
    finally:
        with anyio.CancelScope(shield=True):
            await kind.task_cleanup(name, spec.config, True)


def _midway(scorer: Scorer) -> Scorer:
    """For a solver that scores its attempts. The scorer's prompt holds the answer, so the agent must not get it."""

    @wraps(scorer)
    async def score(state: TaskState, target: Target) -> Score | None:
        tab = current_tab.get()
        tab.grading = True
        try:
            with holding(interceptor, None):
                return await scorer(state, target)
        finally:
            tab.grading = False

    return score


def _plain(message: ChatMessage) -> Message:
    if isinstance(message, ChatMessageAssistant):
        return plain(message)
    if message.role != "tool":
        return Message("user", message.text)
    text = f"Error: {message.error.message}" if message.error else message.text
    return Message("tool", text, call_id=message.tool_call_id or "", error=bool(message.error))


def _grade(score: Score | None, dimensions: Sequence[str]) -> Grade:
    if score is None:
        return Grade(None)
    value = score.value
    if isinstance(value, Mapping):  # The first key is the headline, as the first scorer is.
        value = next(iter(value.values()), "")  # type: ignore[assignment]
    number = LoggedSample("of the task", "", {"its scorer": value}, 0).score("its scorer")
    reported = {name: hit for name, hit in (score.metadata or {}).items() if name in dimensions}
    return Grade(number, score.explanation or "", reported)
