from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from jumar.core.episode import Episode, Grade
from jumar.core.hashing import digest
from jumar.core.suite import Chats, Environment, Suite
from jumar.core.task import Task
from jumar.core.transcript import Call, Record
from jumar.suites.tau2 import prompts
from jumar.suites.tau2.conduct import DIMENSIONS
from jumar.suites.tau2.conversation import Conversation, Limits
from jumar.suites.tau2.domains import Domain, load_domain
from jumar.suites.tau2.endings import FINISHED
from jumar.suites.tau2.grader import grader_for
from jumar.suites.tau2.judge import ask_judge
from jumar.suites.tau2.pack import PACK, read_tasks
from jumar.suites.tau2.rubric import VERDICTS, Criteria, Rubric
from jumar.suites.tau2.summary import summarise_failures

GRADER = 2


class Tau2(Suite):
    dimensions = DIMENSIONS
    temperature = 0

    def __init__(self, domain: str, limits: Limits | None = None) -> None:
        self.domain_name, self.limits = domain, limits or Limits()
        self.name = f"tau2/{domain}"
        self.version = digest([PACK.hashes, domain, self.limits, GRADER])

    @cached_property
    def domain(self) -> Domain:
        return load_domain(self.domain_name)

    def tasks(self) -> list[Task]:
        return read_tasks(self.domain_name)

    def provenance(self) -> Mapping[str, Any]:
        texts = {
            "agent": [prompts.agent_prompt(self.domain), prompts.greeting()],
            "user": prompts.user_prompt({"instructions": ""}, "user" in self.domain.tools),
            "judge": [prompts.judge_prompt(), prompts.judge_question("", [])],
            "tools": self.domain.tools,
        }
        hashes = {name: digest(text) for name, text in texts.items()}
        return {"pack": PACK.hashes, "prompts": hashes, "limits": vars(self.limits)}

    def roles(self, task: Task) -> set[str]:
        return {"user", "judge"} if _criteria(task).judged else {"user"}

    def open(self, task: Task, chats: Chats) -> Environment:
        return Conversation(self.domain, task, chats, self.limits)

    async def judge(self, task: Task, record: Record, chats: Chats) -> Mapping[str, Any]:
        if record.ending in FINISHED and (statements := _criteria(task).judged):
            return {VERDICTS: await ask_judge(chats, record.transcript, statements)}
        return {}

    def solution(self, task: Task) -> tuple[Call, ...]:
        """The agent's part. In telecom the user has a part too."""
        actions = _criteria(task).actions or ()
        return tuple(Call(action.name, action.arguments) for action in actions if action.requestor == "assistant")

    def summarise(self, tasks: Sequence[Task], episodes: Sequence[Episode]) -> list[str]:
        return summarise_failures(episode.grade for episode in episodes)

    def assess(self, task: Task, record: Record) -> Grade:
        return grader_for(self.domain, task).grade(record)


def _criteria(task: Task) -> Criteria:
    return Rubric.model_validate(task.data).criteria
