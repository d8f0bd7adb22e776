"""The parts of a tau2 task that set an episode up and grade it, with the benchmark's defaults."""

from typing import Any, Literal

from pydantic import BaseModel, field_validator

Side = Literal["assistant", "user"]
Part = Literal["DB", "ENV_ASSERTION", "ACTION", "COMMUNICATE", "NL_ASSERTION"]
VERDICTS = "nl_assertions"  # The key of the judge's verdicts in `Record.judgments`.


class Function(BaseModel):
    """Any method of one side's toolkit, tool or not."""

    env_type: Side
    func_name: str
    arguments: dict[str, Any]


class Assertion(Function):
    assert_value: bool = True


class Action(BaseModel):
    requestor: Side = "assistant"
    name: str
    arguments: dict[str, Any]
    compare_args: list[str] | None = None


class Start(BaseModel):
    initialization_actions: list[Function] | None = None
    initialization_data: Any = None
    message_history: Any = None

    @field_validator("initialization_data", "message_history")
    @classmethod
    def _unused(cls, value: Any) -> None:
        if value:
            raise ValueError("no task of tau2 1.0.1 starts this way, and Jumar does not grade one that does")


class Criteria(BaseModel):
    actions: list[Action] | None = None
    env_assertions: list[Assertion] | None = None
    communicate_info: list[str] | None = None
    nl_assertions: list[str] | None = None
    reward_basis: list[Part] = ["DB", "COMMUNICATE"]

    @property
    def judged(self) -> list[str]:
        """The statements that a judge must rule on. Many tasks list some that do not count."""
        return (self.nl_assertions or []) if "NL_ASSERTION" in self.reward_basis else []


class Rubric(BaseModel):
    initial_state: Start | None = None
    evaluation_criteria: Criteria | None = None

    @property
    def setup(self) -> list[Function]:
        return (self.initial_state and self.initial_state.initialization_actions) or []

    @property
    def criteria(self) -> Criteria:
        return self.evaluation_criteria or Criteria(reward_basis=[])
