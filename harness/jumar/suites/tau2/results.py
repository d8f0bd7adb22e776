"""Read tau2's own results files, plain or gzipped. Nothing here needs the pack."""

import gzip
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, FiniteFloat, ValidationError

from jumar.core.errors import BadInput
from jumar.core.task import Task
from jumar.core.transcript import AGENT_ERROR, OUTAGE, Call, Message, Record
from jumar.suites.tau2.rubric import VERDICTS, Rubric, Side

MOST_BYTES = 256 * 2**20  # Once unzipped. The parser refuses nesting past 200 levels by itself.
INFRASTRUCTURE_ERROR = "infrastructure_error"
# `telecom-workflow` differs from `telecom` in its policy alone, which grading does not read.
SUITES = {name: f"tau2/{name.partition('-')[0]}" for name in ("airline", "retail", "telecom", "telecom-workflow")}


class Score(NamedTuple):
    """What a file says of one episode, taken on trust. `cost` is the agent's, in dollars."""

    task: str
    trial: int
    score: float | None
    cost: float | None


class ToolCall(BaseModel):
    id: str = ""
    name: str
    arguments: dict[str, Any]
    requestor: Side = "assistant"


class Turn(BaseModel):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None
    tool_calls: list[ToolCall] | None = None
    id: str = ""
    error: bool = False

    def messages(self) -> Iterator[Message]:
        if self.role == "system":
            return
        calls = [(call.requestor, Call(call.name, call.arguments, call.id)) for call in self.tool_calls or ()]
        own = tuple(call for side, call in calls if side == self.role)
        yield Message(self.role, self.content or "", own, self.id, self.error)
        # The benchmark runs a call as the side that it names, whoever's message holds it.
        yield from (Message(side, calls=(call,)) for side, call in calls if side != self.role)


class Verdict(BaseModel):
    nl_assertion: str = ""
    met: bool
    justification: str = ""


class Reward(BaseModel):
    reward: FiniteFloat | None = None
    nl_assertions: list[Verdict] | None = None


class Simulation(BaseModel):
    id: str
    task_id: str
    trial: int | None = None
    termination_reason: str
    agent_cost: float | None = None
    reward_info: Reward | None = None
    messages: list[Turn] | None = None
    mode: str | None = None
    ticks: Any = None
    info: dict[str, Any] | None = None

    def record(self) -> Record:
        turns, ending = self.messages or [], self.termination_reason
        transcript = tuple(message for turn in turns for message in turn.messages())
        if ending == INFRASTRUCTURE_ERROR:
            return Record(transcript, OUTAGE, error=str((self.info or {}).get("error") or ending))
        if ending.endswith("_stop") and not self._intact():
            return Record(
                transcript, OUTAGE, error="the transcript is missing, or its calls and results do not pair up"
            )
        verdicts = self.reward_info and self.reward_info.nl_assertions
        judgments = {VERDICTS: [verdict.model_dump() for verdict in verdicts]} if verdicts else {}
        return Record(transcript, ending, judgments, error=ending if ending == AGENT_ERROR else "")

    def _intact(self) -> bool:
        calls = [call.id for turn in self.messages or () for call in turn.tool_calls or ()]
        return self.messages is not None and calls == [turn.id for turn in self.messages if turn.role == "tool"]


class Player(BaseModel):
    implementation: str = ""
    llm: str | None = None


class Place(BaseModel):
    domain_name: str


class Info(BaseModel):
    environment_info: Place
    agent_info: Player = Player()
    user_info: Player = Player()
    audio_native_config: Any = None


class Identified(Rubric, extra="allow"):
    id: str


class Results(BaseModel):
    info: Info
    tasks: list[Identified]
    simulations: list[Simulation] = []

    @property
    def suite(self) -> str:
        return SUITES[self.info.environment_info.domain_name]

    def tasks_by_id(self) -> dict[str, Task]:
        return {task.id: Task(task.id, data=task.model_dump()) for task in self.tasks}

    def scores(self) -> list[Score]:
        scores, seen = [], Counter[str]()
        for run in self.simulations:
            lost = run.termination_reason == INFRASTRUCTURE_ERROR
            score = run.reward_info.reward if run.reward_info and not lost else None
            scores.append(
                Score(run.task_id, seen[run.task_id] if run.trial is None else run.trial, score, run.agent_cost)
            )
            seen[run.task_id] += 1
        return scores


def read_results(path: Path) -> Results:
    try:
        results = Results.model_validate_json(_read(path))
    except ValidationError as error:
        raise BadInput(f"{path}: {_cause(error)}") from None
    if refusal := _refusal(results):
        raise BadInput(f"{path}: {refusal}")
    return results


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            zipped = file.peek(2).startswith(b"\x1f\x8b")
            content = (gzip.GzipFile(fileobj=file) if zipped else file).read(MOST_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise BadInput(f"{path}: the gzip is cut off or damaged ({error})") from None
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(content) > MOST_BYTES:
        raise BadInput(f"{path}: holds more than the limit of {MOST_BYTES >> 20} MiB")
    return content


def _cause(error: ValidationError) -> str:
    first = error.errors(include_url=False, include_input=False)[0]
    if first["type"] == "json_invalid":
        return f"cut off, nested too deeply or not JSON ({first['ctx']['error']})"
    return (
        f"not a tau2 results file that Jumar reads ({'.'.join(map(str, first['loc'])) or 'top level'}: {first['msg']})"
    )


def _refusal(results: Results) -> str | None:
    info, runs = results.info, results.simulations
    agent, user = info.agent_info.implementation, info.user_info.implementation
    if agent.startswith("llm_agent_solo") or user == "dummy_user":
        return "solo mode is not graded"
    duplex = any(run.mode == "full_duplex" or run.ticks is not None for run in runs)
    if duplex or info.audio_native_config is not None or user.startswith("voice_"):
        return "voice mode (full duplex) is not graded"
    if (domain := info.environment_info.domain_name) not in SUITES:
        return f"the domain {domain!r} is not graded; Jumar has {', '.join(SUITES)}"
    if "simulations" not in results.model_fields_set:
        return "holds no `simulations`; for a results folder, run `tau2 convert-results` first"
    if absent := {run.task_id for run in runs} - {task.id for task in results.tasks}:
        return f"has an episode of the task {min(absent)!r}, but not the task"
    return None
