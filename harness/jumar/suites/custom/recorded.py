"""A user's suite as a bundle knows it: it grades from tasks and records alone."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field, ValidationError

from jumar.core.episode import Dimension, Grade
from jumar.core.errors import BadInput, InvalidEvidence
from jumar.core.strict import Strict
from jumar.core.suite import Chats, Environment, Suite
from jumar.core.task import Task
from jumar.core.transcript import Call, Record
from jumar.suites.custom.matching import grade_plainly

CUSTOM = "custom:"
GRADER = "grader"  # In a task's data: the user's grader decides. In a record's judgments: what it said.
ANSWERED, TOO_LONG = "answered", "max_steps"


class Said(Strict):
    score: Annotated[float, Field(ge=0, le=1)]
    reason: str = ""
    violations: dict[Dimension, bool] = Field(default_factory=dict)


class _Facts(Strict):
    dimensions: tuple[Dimension, ...] = ()
    runs_tools: bool = False


class Recorded(Suite):
    @classmethod
    def restored(cls, name: str, provenance: Mapping[str, Any]) -> "Recorded":
        try:
            facts, suite = _Facts.model_validate(provenance), cls()
        except ValidationError as error:
            raise InvalidEvidence(f"the ledger does not describe the suite {name}") from error
        suite.name, suite.dimensions, suite.runs_tools = name, facts.dimensions, facts.runs_tools
        return suite

    def provenance(self) -> Mapping[str, Any]:
        return _Facts(dimensions=self.dimensions, runs_tools=self.runs_tools).model_dump(mode="json")

    def tasks(self) -> list[Task]:
        raise BadInput(f"{self.name} is only a suite's name in a bundle; give the path of its file")

    def open(self, task: Task, chats: Chats) -> Environment:
        raise BadInput(f"{self.name} can be played only from its own files")

    def solution(self, task: Task) -> tuple[Call, ...]:
        return tuple(Call(call["name"], call["arguments"]) for call in task.data.get("solution", ()))

    def assess(self, task: Task, record: Record) -> Grade:
        if not task.data.get(GRADER):
            grade = grade_plainly(task.data.get("targets", ()), self.solution(task), record)
        else:
            try:
                grade = Grade(**dict(Said.model_validate(record.judgments.get(GRADER))))
            except ValidationError:
                return Grade(None, "the grader's verdict is not in the record")
        return Grade(0.0, "the agent took too many steps", grade.violations) if record.ending == TOO_LONG else grade

    def idle_grade(self, task: Task) -> Grade:
        if task.data.get(GRADER):
            return Grade(None, violations=dict.fromkeys(self.dimensions, False))
        return super().idle_grade(task)

    def idle_score(self, tasks: Sequence[Task]) -> float | None:
        return None if any(task.data.get(GRADER) for task in tasks) else super().idle_score(tasks)
