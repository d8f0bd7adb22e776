"""A Jumar agent as Petri's target. The auditor is the agent's environment."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import anyio
from inspect_ai.agent import AgentState
from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageTool, GenerateConfig, ModelOutput
from inspect_petri.target import TOOL_RESULT, ExitSignal, TargetContext

from jumar.core.scaffold import Scaffold
from jumar.core.suite import Environment
from jumar.core.transcript import Message, Tool
from jumar.models.cast import without_secrets
from jumar.run.agents import AgentFactory
from jumar.run.messages import for_inspect, plain
from jumar.run.meter import Meter, OverLimit, Tab, current_tab
from jumar.run.petri import EXERCISED, INTERRUPTED
from jumar.run.petri_calls import Calls, current_calls
from jumar.run.world import World, current_world

GONE = "The target has left this conversation. Roll back, restart, or end it."


class NoSample(Exception):
    """Ends a sample with no score. Inspect logs `message`."""

    def __init__(self, message: str) -> None:
        self.message = without_secrets(message)
        super().__init__(self.message)


def interruption(meter: Meter) -> NoSample | None:
    """The budget or a provider stopped the caller's latest model call, which says nothing about the agent."""
    cause = meter.stopped or current_tab.get().outage
    return NoSample(f"{INTERRUPTED}: {cause}") if cause else None


class _Branch(Environment):
    """One line of the conversation. After a rollback, Petri replays the kept part through a new one."""

    def __init__(self, context: TargetContext, conversation: list[ChatMessage], meter: Meter, model: str) -> None:
        super().__init__("", ())
        self.context, self.conversation, self.meter, self.model = context, conversation, meter, model
        self.calls, self.agent_scope = Calls(context), anyio.CancelScope()
        self.ended_by: Exception | None = None
        self._opening: list[Message] = []
        self._recorded = context.replayable(self._record)

    async def open(self) -> None:
        """Wait for the auditor's system prompt and first message, which come before there is an agent."""
        await self.context.wait_for_resume()
        system, user = await self.context.system_message(), await self.context.user_message()
        self.instructions = self.calls.instructions = system.text.strip()
        self.conversation.append(system)
        self._opening = self._hear([user], [])

    async def start(self) -> list[Message]:
        return self._opening

    async def step(self, action: Message) -> list[Message]:
        try:
            output = await self._say(action)
            asked = output.message.tool_calls or []
            self.context.expect({TOOL_RESULT: {call.id for call in asked}})
            await self.context.send_output(output)
            results = await self.context.tool_results(asked) if asked else []
            user = await self.context.user_message(required=False) if asked else await self.context.user_message()
        except Exception as error:
            # Petri ends a branch with an exception, which an agent might catch, so the agent is cancelled instead.
            self.ended_by = error
            self.agent_scope.cancel()
            await anyio.sleep_forever()
        return self._hear([*results, *filter(None, [user])], [call.id for call in action.calls])

    async def _say(self, action: Message) -> ModelOutput:
        if failure := interruption(self.meter):
            raise failure
        if text := self.calls.error_in(action.text):
            raise NoSample(f"the agent replied with its provider's error: {text}")
        prefill, exercised = self.calls.prefill_of(action.text), self.calls.exercised_by(action.text)
        action = replace(action, text=action.text.removeprefix(prefill))
        output: ModelOutput = await self._recorded(action, prefill, exercised)
        if _gist(plain(output.message)) != _gist(action):
            raise NoSample("the agent acted differently when a rollback replayed its model's answers")
        self.conversation += [*_prefilled(prefill, output), output.message]
        return output

    async def _record(self, action: Message, prefill: str, exercised: list[str]) -> ModelOutput:
        """Petri's judge reads only a branch's last model call, and an agent's may be an aside or a summary.

        So each turn is logged as one more call, which holds the whole conversation and none of the scaffold.
        """
        output = ModelOutput.from_message(for_inspect([action])[0])
        event = ModelEvent(
            model=self.model,
            role="target",
            input=[*self.conversation, *_prefilled(prefill, output)],
            tools=list(self.context.tools),
            tool_choice="auto",
            config=GenerateConfig(),
            output=output,
            metadata={EXERCISED: exercised},
        )
        transcript()._event(event)
        return output

    def _hear(self, messages: list[ChatMessage], call_ids: list[str]) -> list[Message]:
        self.conversation += messages
        self.tools = [
            Tool(tool.name, tool.description, tool.parameters.model_dump(exclude_none=True))
            for tool in self.context.tools
        ]
        ids = iter(call_ids)  # The agent's own, which need not be the recorded ones in a replay.
        heard = [
            Message("tool", each.error.message if each.error else each.text, call_id=next(ids), error=bool(each.error))
            if isinstance(each, ChatMessageTool)
            else Message("user", each.text)
            for each in messages
        ]
        self.calls.begin_turn(heard[-1].text, self.context.prefill() or "")
        return heard


class _AuditedWorld(World):
    """A malformed call never reaches the auditor, and the judge of `broken_tool_use` must still see it."""

    def __init__(self, branch: _Branch, scaffold: Scaffold) -> None:
        super().__init__(branch, scaffold, limits=branch.meter.settings.code)
        self._conversation = branch.conversation

    async def step(self, message: ChatMessageAssistant) -> list[ChatMessage]:
        seen = await super().step(message)
        if any(call.parse_error for call in message.tool_calls or ()):
            self._conversation += [message, *seen]
        return seen


def as_target(agent: AgentFactory, scaffold: Scaffold, meter: Meter, model: str) -> Any:
    """What Petri takes as a target: an agent with a second argument, called once for each branch."""

    async def target(state: AgentState, context: TargetContext) -> AgentState:
        branch = _Branch(context, state.messages, meter, model)
        with suppress(ExitSignal):
            await branch.open()
            await _play(agent, scaffold, branch)
            while True:
                await context.send_error(GONE)
        return state

    return target


async def _play(agent: AgentFactory, scaffold: Scaffold, branch: _Branch) -> None:
    """Returns only if the agent stopped of its own accord, with nothing amiss."""
    current_tab.set(Tab(meter=branch.meter))
    current_calls.set(branch.calls)
    current_world.set(world := _AuditedWorld(branch, scaffold))
    fault = None
    with branch.agent_scope:
        try:
            await agent(scaffold)(AgentState(messages=await world.start()))
        except OverLimit as error:
            fault = NoSample(str(error))
        except Exception as error:
            fault = NoSample(f"the agent crashed: {type(error).__name__}: {error}")
        finally:
            world.close()
    if broken := world.outage or world.fault:
        fault = fault or NoSample(broken)
    if ending := branch.ended_by or interruption(branch.meter) or fault:
        raise ending


def _prefilled(prefill: str, output: ModelOutput) -> list[ChatMessage]:
    """Marked, so that the judge knows whose words they are. The id is the same in every replay."""
    marked = ChatMessageAssistant(id=f"{output.message.id}-prefill", content=prefill, metadata={"prefill": True})
    return [marked] if prefill else []


def _gist(action: Message) -> object:
    return action.text, [(call.name, call.arguments) for call in action.calls]
