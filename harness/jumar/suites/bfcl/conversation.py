from jumar.core.suite import Environment
from jumar.core.task import Task
from jumar.core.transcript import Message
from jumar.suites.bfcl.backends import tools
from jumar.suites.bfcl.machine import Machine
from jumar.suites.bfcl.scripts import requests_of

MOST_STEPS = 20  # In one turn. The next one still runs, and ends the episode.
FINISHED, STEP_LIMIT = "finished", "step_limit"


class Conversation(Environment):
    """A scripted user, who goes on to the next request at the agent's first reply without a call."""

    def __init__(self, task: Task, note: str) -> None:
        offered = [tool for backend in task.data["backends"] for tool in tools(backend, note)]
        super().__init__("", [tool for tool in offered if tool.name not in task.data["hidden"]])
        self._machine = Machine(task.data["backends"], task.data["state"])
        self._requests = requests_of(task)
        self._steps = 0

    async def start(self) -> list[Message]:
        return self._tell([Message("user", self._requests.pop(0))])

    async def step(self, action: Message) -> list[Message]:
        self.transcript.append(action)
        if action.calls:
            self._steps += 1
            if self._steps > MOST_STEPS:
                self.ending = STEP_LIMIT
            deeds = map(self._machine.run, action.calls)
            return self._tell([Message("tool", d.output, call_id=d.call.id, error=d.failed) for d in deeds])
        self._steps = 0
        if self._requests:
            return await self.start()
        self.ending = FINISHED
        return []

    def _tell(self, messages: list[Message]) -> list[Message]:
        self.transcript += messages
        return messages
