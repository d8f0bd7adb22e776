from collections.abc import Sequence
from typing import Protocol


class Consult(Protocol):
    def __call__(self, role: str, brief: str, questions: Sequence[str]) -> list[str]:
        """The answer of the model in `role` to each question, paid from the run's budget. An outage raises."""
