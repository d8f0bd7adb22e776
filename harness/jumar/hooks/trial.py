"""A trial run: search episodes, replayed through the code in its sandbox, with no model."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from jumar.core.episode import Episode
from jumar.core.errors import BadInput
from jumar.core.settings import CodeSettings
from jumar.core.suite import Suite
from jumar.core.task import HELDOUT, SEARCH, Task
from jumar.core.transcript import Call, Message
from jumar.hooks.outline import TOOL, outline
from jumar.hooks.session import Breach, Context, HookFailed, Session

EXAMPLES = {"string": "1", "integer": 1, "number": 1.0, "boolean": True, "object": {}, "array": []}
NO_PARAMETERS = {"type": "object", "properties": {}}
STAND_IN = {"example": NO_PARAMETERS}


@dataclass(frozen=True)
class Sample:
    messages: Sequence[Message]
    tools: Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Trial:
    """`milliseconds` is the CPU time of the slowest episode. `untried` names functions that no input reached."""

    episodes: int = 0
    milliseconds: float = 0
    failure: str = ""
    breach: bool = False
    untried: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.failure:
            return f"stopped in trial episode {self.episodes + 1}: {self.failure}"
        if not self.episodes:
            return "no code to run"
        untried = f"; no input reached {', '.join(self.untried)}" if self.untried else ""
        return f"trial episodes passed: {self.episodes}, the slowest in {self.milliseconds:.0f} ms of CPU{untried}"


def samples(suite: Suite, tasks: Iterable[Task], episodes: Iterable[Episode], most: int) -> list[Sample]:
    """From search tasks alone: an episode of each where there is one, and else its request and its solution."""
    search = [task for task in tasks if SEARCH in task.splits and HELDOUT not in task.splits and not task.trap]
    played = {episode.slot.task: episode.record for episode in episodes if episode.record.calls}
    unused: Any = lambda *chat: None  # noqa: E731
    found = []
    for task in sorted(search, key=lambda task: task.id not in played)[:most]:
        record, tools = played.get(task.id), suite.open(task, unused).tools
        solved = [Message("user", task.prompt), Message("assistant", calls=suite.solution(task))]
        messages = record.agent_view if record else solved
        # A suite whose server lists its tools has none until an episode starts.
        called = {call.name: NO_PARAMETERS for message in messages for call in message.calls}
        found.append(Sample(messages, {tool.name: tool.parameters for tool in tools} or called or STAND_IN))
    return found or [Sample([Message("user", "Hello.")], STAND_IN)]


def run_trial(code: str, inputs: Sequence[Sample], limits: CodeSettings) -> Trial:
    """It ends at the first failure. Each episode has a process of its own, as in a run."""
    if not code:
        return Trial()
    try:
        defined = outline(code)
    except BadInput as error:
        return Trial(failure=str(error))
    slowest, called = 0.0, set[str]()
    for number, sample in enumerate(inputs):
        with closing(Session(code, limits)) as session:
            try:
                _replay(session, sample)
            except HookFailed as error:
                return Trial(number, slowest, str(error), isinstance(error, Breach))
        slowest, called = max(slowest, session.seconds * 1000), called | session.called
    functions = [*defined.hooks, *(TOOL + tool.name for tool in defined.tools)]
    return Trial(len(inputs), slowest, untried=tuple(name for name in functions if name not in called))


def _replay(session: Session, sample: Sample) -> None:
    session.load()
    tools = {**{tool.name: tool.parameters for tool in session.outline.tools}, **sample.tools}
    said, asked, begun = [], list[Call](), False
    for message, following in zip_longest(sample.messages, sample.messages[1:]):
        if message.role == "user":
            said.append(message.text)
        context = Context("\n".join(said).strip(), tools)
        if said and not begun and not (following and following.role == "user"):
            begun = True
            session.instructions(context)
        if message.role == "assistant":
            asked = list(message.calls)
            for call in asked:
                session.before_call(call, context)
        elif message.role == "tool" and asked:
            asked.remove(call := next((call for call in asked if call.id == message.call_id), asked[0]))
            session.after_call(call, message.text, context)
    for tool in session.outline.tools:
        properties = tool.parameters["properties"]
        session.tool(
            Call(tool.name, {name: EXAMPLES[properties[name]["type"]] for name in tool.parameters["required"]})
        )
