"""One live episode: the agent, the simulated user and their tools, in the benchmark's order and within its limits."""

from dataclasses import dataclass

from jumar.core.suite import Chats, Environment
from jumar.core.task import Task
from jumar.core.transcript import Message
from jumar.suites.tau2 import prompts
from jumar.suites.tau2.domains import Domain
from jumar.suites.tau2.endings import EMPTY_MESSAGE, USER_STOP
from jumar.suites.tau2.rubric import Rubric, Side
from jumar.suites.tau2.world import World

STOP_WORDS = ("###STOP###", "###TRANSFER###", "###OUT-OF-SCOPE###")


@dataclass(frozen=True)
class Limits:
    """A step is one message of either side, or the results of one message's calls. Both sides' errors count."""

    max_steps: int = 200
    max_errors: int = 10


class Conversation(Environment):
    def __init__(self, domain: Domain, task: Task, chats: Chats, limits: Limits) -> None:
        super().__init__(prompts.agent_prompt(domain), domain.tools["assistant"])
        self.world, self.limits = World(domain, Rubric.model_validate(task.data).setup), limits
        user_tools = domain.tools.get("user", ())
        self.user = chats("user", prompts.user_prompt(task.data["user_scenario"], bool(user_tools)), user_tools)
        self.steps = self.errors = 0

    async def start(self) -> list[Message]:
        greeting = Message("assistant", prompts.greeting())
        self.transcript.append(greeting)
        return [greeting, *await self._hear_user(greeting)]

    async def step(self, action: Message) -> list[Message]:
        self._add(action)
        if action.calls:
            return self._run_calls("assistant", action)
        if not action.text.strip():
            self.ending = EMPTY_MESSAGE
        return await self._hear_user(action)

    async def _hear_user(self, said: Message) -> list[Message]:
        """The user's next words. The agent sees nothing of the tools that the user runs first."""
        news = [Message("user", said.text)]  # To the user's model, the agent is the user.
        while not self.ending:
            reply = await self.user.reply(*news)
            if not reply.calls and not reply.text.strip():
                raise RuntimeError("the simulated user sent an empty message")
            message = Message("user", reply.text, reply.calls)
            if not reply.calls and any(word in reply.text for word in STOP_WORDS):
                self.ending = USER_STOP
            self._add(message)
            if not reply.calls:
                return [message]
            news = self._run_calls("user", message)
        return []

    def _run_calls(self, side: Side, message: Message) -> list[Message]:
        results = [self.world.answer(side, call) for call in message.calls]
        self.errors += sum(result.error for result in results)
        self._add(*results)
        return results

    def _add(self, *messages: Message) -> None:
        """Take one step. A limit outranks the user's stop, and waits until calls have their results."""
        self.transcript += messages
        self.steps += 1
        self.world.sync()
        if messages[-1].calls:
            return
        if self.errors >= self.limits.max_errors:
            self.ending = "too_many_errors"
        elif self.steps >= self.limits.max_steps:
            self.ending = "max_steps"
