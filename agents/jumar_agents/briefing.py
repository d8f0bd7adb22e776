"""A scaffold as the messages that come before a conversation."""

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageSystem, ChatMessageTool, ChatMessageUser
from inspect_ai.tool import ToolCall

from jumar import Scaffold
from jumar_agents.retrieval import examples_for


def briefing(scaffold: Scaffold, instructions: str, request: str) -> list[ChatMessage]:
    """The suite's instructions and the scaffold's advice, then examples as turns, which small models follow best."""
    advice = [scaffold.system, scaffold.contract, scaffold.policy, scaffold.decomposition, scaffold.reflection]
    skills = [f"{skill.name}: {skill.text}" for skill in scaffold.skill_list]
    messages: list[ChatMessage] = [
        ChatMessageSystem(content="\n\n".join(filter(None, [instructions, *advice, *skills])))
    ]
    for number, example in enumerate(examples_for(request, scaffold)):
        call = ToolCall(f"example{number:02}", example.tool, example.arguments)
        messages += [
            ChatMessageUser(content=example.request),
            ChatMessageAssistant(content="", tool_calls=[call]),
            ChatMessageTool(content="", tool_call_id=call.id, function=call.function),
        ]
    return messages
