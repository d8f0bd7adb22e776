"""Ask the language judge whether a conversation meets a task's statements."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from jumar.core.errors import JumarError
from jumar.core.suite import Chats
from jumar.core.transcript import Message
from jumar.suites.tau2 import prompts


class Ruling(BaseModel):
    nl_assertion: str = Field("", alias="expectedOutcome")
    met: bool = Field(alias="metExpectation")
    justification: str = Field("", alias="reasoning")


class Answer(BaseModel):
    results: list[Ruling]


async def ask_judge(chats: Chats, transcript: Iterable[Message], statements: list[str]) -> list[dict[str, Any]]:
    """A verdict for each statement. Anything less is an error, where the benchmark would take it for a pass."""
    # As in the benchmark, the judge sees tool results but not calls: a message without text reads `None`.
    conversation = "\n".join(f"{message.role}: {message.text or None}" for message in transcript)
    question = Message("user", prompts.judge_question(conversation, statements))
    text = (await chats("judge", prompts.judge_prompt()).reply(question)).text
    try:
        rulings = Answer.model_validate_json(text[text.find("{") : text.rfind("}") + 1]).results  # Without any fence.
    except ValidationError:
        raise JumarError(f"the judge's answer holds no verdicts: {text[:200]!r}") from None
    if len(rulings) < len(statements):
        raise JumarError(f"the judge gave {len(rulings)} of {len(statements)} verdicts")
    return [ruling.model_dump() for ruling in rulings]
