import json

from jumar import Scaffold


def briefing(scaffold: Scaffold, instructions: str) -> str:
    """The system message: the suite's instructions, then each part of the scaffold that has text."""
    skills = [f"{skill.name}: {skill.text}" for skill in scaffold.skill_list]
    examples = [
        f"Request: {example.request}\nCall: {json.dumps({'name': example.tool, 'arguments': example.arguments})}"
        for example in scaffold.worked_examples
    ]
    advice = [scaffold.system, scaffold.contract, scaffold.policy, scaffold.decomposition, scaffold.reflection]
    return "\n\n".join(text for text in (instructions, *advice, *skills, *examples) if text)
