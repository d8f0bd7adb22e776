"""Play an Inspect agent or solver that knows nothing of Jumar."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, Literal, cast

from inspect_ai._eval.task.generate import task_generate
from inspect_ai._util.registry import is_registry_object
from inspect_ai.agent import Agent, AgentState
from inspect_ai.model import ChatMessage, ChatMessageAssistant, GenerateConfig, ModelName, get_model
from inspect_ai.solver import TaskState, chain
from inspect_ai.tool import Tool

from jumar.core.errors import BadInput
from jumar.core.scaffold import Scaffold
from jumar.run.liaison import Liaison
from jumar.run.meter import OverLimit
from jumar.run.oversight import holding, interceptor
from jumar.run.world import world

Turn = Callable[[AgentState], Awaitable[AgentState]]


def takes_scaffold(found: Any) -> bool:
    if not callable(found) or _is_async(found):
        return False
    required = _required(found)
    plain = not is_registry_object(found) and len(required) == 1 and required != ["tools"]
    return plain or list(inspect.signature(found).parameters)[:1] == ["scaffold"]


def hosted(found: Any) -> Callable[[Scaffold], Agent]:
    """`found` is an agent or solver, or a function that makes one. It is made once now, to refuse a wrong one early."""
    _made(found, list)

    def factory(scaffold: Scaffold) -> Agent:
        async def act(state: AgentState) -> AgentState:
            liaison = Liaison(world(), scaffold, state.messages)
            with liaison.scope, holding(interceptor, liaison.intercept):
                await _converse(_made(found, liaison.hand_over_tools), liaison, state)
            if liaison.fault:
                raise liaison.fault
            return state

        return act

    return factory


async def generate(
    state: TaskState, tool_calls: Literal["loop", "single", "none"] = "loop", **config: Any
) -> TaskState:
    """What a solver is given to call the model with."""
    return await task_generate(get_model(), state, tool_calls, False, GenerateConfig(**config))


async def _converse(turn: Turn, liaison: Liaison, state: AgentState) -> None:
    """The agent runs once for each message of the user, and the words that it returns with are its reply."""
    state.messages = [*liaison.examples, *state.messages]
    while True:
        known = {message.id for message in state.messages}
        result = await turn(AgentState(messages=[*liaison.system, *state.messages]))
        state.messages = [message for message in result.messages if message.role != "system"]  # It adds its own again.
        state.output = output = result.output
        if output.choices and output.stop_reason == "model_length":
            raise OverLimit("the conversation outgrew the model's context")
        if not output.completion.strip() or (output.choices and output.message.id in known):
            return
        said = ChatMessageAssistant(content=output.completion)
        told: list[ChatMessage] = [] if state.messages and state.messages[-1].role == "assistant" else [said]
        state.messages += [*told, *await liaison.step(said)]


def _made(found: Any, tools: Callable[[], list[Tool]]) -> Turn:
    made: Any = found
    if callable(found) and not _is_async(found):
        if needed := [name for name in _required(found) if name != "tools"]:
            raise BadInput(f"nothing can supply its parameter {needed[0]!r}; give it a default")
        made = found(**_with_tools(found, tools))
    made = cast(Any, chain(made) if isinstance(made, list) else made)
    if not _is_async(made):
        raise BadInput("an agent is an Inspect agent or solver, or a function that returns one")
    if "generate" in inspect.signature(made).parameters or is_registry_object(made, "solver"):
        return _solving(made, tools())
    if needed := [name for name in _required(made)[1:] if name != "tools"]:
        raise BadInput(f"nothing can supply its parameter {needed[0]!r}; give it a default")
    extra = _with_tools(made, tools)
    return lambda state: made(state, **extra)


def _solving(solver: Any, tools: list[Tool]) -> Turn:
    kept: list[TaskState] = []  # Its store and metadata last for the episode.

    async def with_tools(state: TaskState, *how: Any, **config: Any) -> TaskState:
        state.tools = [*state.tools, *(tool for tool in tools if tool not in state.tools)]  # use_tools() drops them.
        return await generate(state, *how, **config)

    async def turn(given: AgentState) -> AgentState:
        request = next((message.text for message in reversed(given.messages) if message.role == "user"), "")
        memory = {"store": dict(kept[0].store.items()), "metadata": kept[0].metadata} if kept else {}
        state = TaskState(ModelName(get_model()), "episode", 1, request, given.messages, **memory)  # type: ignore[arg-type]
        state.tools = list(tools)
        kept[:] = [state := await solver(state, with_tools)]
        given.messages = state.messages
        if state.output.choices or state.output.completion:
            given.output = state.output
        return given

    return turn


def _with_tools(function: Any, tools: Callable[[], list[Tool]]) -> dict[str, Any]:
    if not (parameter := inspect.signature(function).parameters.get("tools")):
        return {}
    return {"tools": [*(parameter.default if isinstance(parameter.default, list | tuple) else ()), *tools()]}


def _required(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _is_async(found: Any) -> bool:
    return callable(found) and any(map(inspect.iscoroutinefunction, (found, type(found).__call__)))
