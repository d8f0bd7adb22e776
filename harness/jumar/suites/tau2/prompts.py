"""The benchmark's prompts, read from the pack's source, since importing those modules would import litellm."""

import ast
from collections.abc import Mapping
from functools import cache
from typing import Any

from jumar.suites.tau2.domains import Domain
from jumar.suites.tau2.modules import pack_module
from jumar.suites.tau2.pack import PACK, data_file

JUDGE = "evaluator/evaluator_nl_assertions.py"


@cache
def agent_prompt(domain: Domain) -> str:
    template, instruction = (_text("agent/llm_agent.py", name) for name in ("SYSTEM_PROMPT", "AGENT_INSTRUCTION"))
    return template.format(agent_instruction=instruction, domain_policy=domain.policy)


def greeting() -> str:
    return _text("orchestrator/orchestrator.py", "DEFAULT_FIRST_AGENT_MESSAGE")


@cache
def guidelines(with_tools: bool) -> str:
    file = data_file(f"user_simulator/simulation_guidelines{'_tools' if with_tools else ''}.md")
    # 1.0.1 differs from the wheel only in the line breaks around the last sentence.
    body, _, last = file.read_text(encoding="utf-8").rpartition("\n\n")
    return f"{body}\n{last}\n"


def user_prompt(scenario: Mapping[str, Any], with_tools: bool) -> str:
    instructions = pack_module("tau2.data_model.tasks").UserScenario.model_validate(scenario)
    template = _text("user/user_simulator.py", "SYSTEM_PROMPT")
    return template.format(global_user_sim_guidelines=guidelines(with_tools), instructions=instructions)


def judge_prompt() -> str:
    return _text(JUDGE, "system_prompt")


def judge_question(conversation: str, statements: list[str]) -> str:
    return _text(JUDGE, "user_prompt").format(trajectory_str=conversation, nl_assertions=statements)


@cache
def _text(file: str, name: str) -> str:
    """The string in the first assignment to `name`. An f-string comes back as a template for `format`."""
    tree = ast.parse((PACK.wheel.folder() / "tau2" / file).read_bytes())
    return next(
        _string(node.value)
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name
    )


def _string(node: ast.expr) -> str:
    match node:
        case ast.JoinedStr(parts):
            return "".join(map(_string, parts))
        case ast.FormattedValue(ast.Name(name)):
            return f"{{{name}}}"
        case ast.Call(ast.Attribute(text, "strip")):
            return _string(text).strip()
        case ast.Call(keywords=keywords):
            return _string(next(keyword.value for keyword in keywords if keyword.arg == "content"))
    return str(ast.literal_eval(node))
