"""Write a bundle's episodes in tau2's results format, which `tau2 view` and `tau2 evaluate-trajs` read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from jumar.core.episode import Episode
from jumar.core.errors import BadInput
from jumar.core.settings import AGENT
from jumar.core.task import Task
from jumar.core.transcript import AGENT_ERROR, Record
from jumar.ledger import Ledger
from jumar.ledger.events import Opened
from jumar.suites import load_suite
from jumar.suites.tau2 import prompts
from jumar.suites.tau2.endings import EMPTY_MESSAGE
from jumar.suites.tau2.pack import COMMIT
from jumar.suites.tau2.results import INFRASTRUCTURE_ERROR
from jumar.suites.tau2.rubric import VERDICTS
from jumar.suites.tau2.suite import Tau2

Json = dict[str, Any]


def as_results(ledger: Ledger, episodes: Sequence[Episode]) -> Json:
    if not isinstance(suite := load_suite(ledger.start.suite), Tau2):
        raise BadInput(f"only tau2 suites and MCPMark's can be exported, and the bundle is of {suite.name}")
    opened, tasks = ledger.all(Opened)[-1], {task.id: task for task in ledger.all(Task)}
    trials: Counter[str] = Counter()
    simulations = []
    for episode in episodes:
        task = tasks[episode.slot.task]
        simulations.append(_simulation(episode, task, trials[task.id], opened.time))
        trials[task.id] += 1
    settings = opened.settings
    return {
        "timestamp": opened.time,
        "info": {
            "git_commit": COMMIT,
            "num_trials": max(trials.values(), default=0),
            **vars(suite.limits),
            "agent_info": {
                "implementation": f"jumar/{settings.agent}",
                "llm": settings.model,
                "llm_args": settings.sampling.get(AGENT, {}),
            },
            "user_info": {
                "implementation": "user_simulator",
                "llm": settings.roles.get("user"),
                "llm_args": settings.sampling.get("user", {}),
                "global_simulation_guidelines": prompts.guidelines("user" in suite.domain.functions),
            },
            "environment_info": {"domain_name": suite.domain.name, "policy": suite.domain.policy},
        },
        "tasks": [tasks[id].data for id in trials],
        "simulations": simulations,
    }


def _simulation(episode: Episode, task: Task, trial: int, time: str) -> Json:
    ending = AGENT_ERROR if episode.record.ending == EMPTY_MESSAGE else episode.record.ending
    scored = episode.score is not None  # This is the one ending that tau2 leaves out of its means.
    return {
        "id": str(episode.slot),
        "task_id": task.id,
        "trial": trial,
        **dict.fromkeys(("timestamp", "start_time", "end_time"), time),  # A bundle dates its runs, not its episodes.
        "duration": episode.seconds,
        "termination_reason": ending if scored else INFRASTRUCTURE_ERROR,
        "agent_cost": episode.agent_spend.usd,
        "user_cost": (episode.spend - episode.agent_spend).usd,
        "reward_info": _reward(episode, task) if scored else None,
        "messages": [message | {"turn_idx": turn} for turn, message in enumerate(_messages(episode.record))],
        "info": None if scored else {"error": episode.grade.reason},
    }


def _messages(record: Record) -> Iterator[Json]:
    side = "assistant"
    for message in record.transcript:
        if message.role == "tool":
            yield {
                "role": "tool",
                "id": message.call_id,
                "content": message.text,
                "requestor": side,
                "error": message.error,
            }
        else:
            side = message.role
            calls = [vars(call) | {"requestor": side} for call in message.calls]
            yield {"role": side, "content": message.text or None, "tool_calls": calls or None}


def _reward(episode: Episode, task: Task) -> Json:
    criteria, parts = task.data.get("evaluation_criteria") or {}, episode.grade.details["components"]

    def checked(listed: str, component: str) -> Iterator[tuple[Any, bool]]:
        return zip(criteria.get(listed) or (), parts[component], strict=True)

    return {
        "reward": episode.score,
        "db_check": {"db_match": parts["db_match"], "db_reward": float(parts["db_match"])},
        "env_assertions": [
            {"env_assertion": assertion, "met": met, "reward": float(met)}
            for assertion, met in checked("env_assertions", "env_assertions")
        ],
        "action_checks": [
            {"action": action, "action_match": met, "action_reward": float(met)}
            for action, met in checked("actions", "action_checks")
        ],
        "communicate_checks": [
            {"info": fact, "met": met, "justification": ""}
            for fact, met in checked("communicate_info", "communicate_checks")
        ],
        "nl_assertions": episode.record.judgments.get(VERDICTS),
        "reward_basis": parts["reward_basis"],
        "reward_breakdown": parts["reward_breakdown"],
        "info": {"reason": episode.grade.reason},
    }
