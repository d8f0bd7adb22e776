"""Grade a record as tau2 1.0.1 does: replay its writes, check every part, and pass it if the parts that count do."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

from pydantic_core import to_json

from jumar.core.episode import Grade
from jumar.core.task import Task
from jumar.core.transcript import OUTAGE, Record
from jumar.suites.tau2 import findings
from jumar.suites.tau2.conduct import Conduct, Duty
from jumar.suites.tau2.coverage import Replay, explain
from jumar.suites.tau2.dialogue import Dialogue
from jumar.suites.tau2.domains import Domain, State
from jumar.suites.tau2.endings import FINISHED
from jumar.suites.tau2.findings import Finding, brief, spelt
from jumar.suites.tau2.policy import standing_orders
from jumar.suites.tau2.rubric import VERDICTS, Action, Part, Rubric
from jumar.suites.tau2.states import aligned, identical
from jumar.suites.tau2.world import Act, World

Checks = dict[Part, list[bool]]


class Grader:
    """One task's grader. It keeps what does not depend on the episode."""

    def __init__(self, domain: Domain, rubric: Rubric) -> None:
        self.domain, self.setup, self.criteria = domain, rubric.setup, rubric.criteria
        self.actions = self.criteria.actions or []
        self.required = [Act(action.requestor, action.name, action.arguments) for action in self.actions]

    def grade(self, record: Record) -> Grade:
        acts = [
            Act(m.role, call.name, call.arguments) for m in record.transcript if m.role != "tool" for call in m.calls
        ]
        made = self._replay(acts)
        dialogue = Dialogue(self.domain, record.transcript, made.writes)
        if record.ending == OUTAGE:
            return _with_conduct(Grade(None), Conduct(self._duty, dialogue, OUTAGE))
        checks = self._check(record, acts, made)
        grade, causes = self._score(record, made, checks)
        still_broken = not all(checks["ENV_ASSERTION"])
        return _with_conduct(grade, Conduct(self._duty, dialogue, record.ending, causes, still_broken))

    def _score(self, record: Record, made: Replay, checks: Checks) -> tuple[Grade, list[Finding]]:
        parts = {part: all(checks[part]) for part in self.criteria.reward_basis}
        unjudged = len(checks["NL_ASSERTION"]) < len(self.criteria.judged)
        if unjudged:
            del parts["NL_ASSERTION"]
        failed = {part for part, met in parts.items() if not met}
        details: dict[str, Any] = {"components": self._components(checks, parts), "findings": []}
        causes = list(self._causes(record, made, checks, failed)) if failed else []
        if record.ending in FINISHED and unjudged:
            given, needed = len(checks["NL_ASSERTION"]), len(self.criteria.judged)
            return Grade(None, f"the judge gave {given} of {needed} verdicts", details=details), causes
        if record.ending in FINISHED and not failed:
            return Grade(1.0, details=details), causes
        shown = causes
        if record.ending not in FINISHED:
            kind = findings.CUT_OFF if causes or unjudged else findings.CUT_OFF_PASSING
            shown = [Finding(kind, detail=record.ending), *causes]
        return Grade(0.0, "; ".join(map(str, shown)), details=details | {"findings": list(map(vars, shown))}), causes

    def _check(self, record: Record, acts: Sequence[Act], made: Replay) -> Checks:
        criteria = self.criteria
        any_state = criteria.actions is None and criteria.env_assertions is None
        said = [
            message.text.lower().replace(",", "")
            for message in (record.transcript if criteria.communicate_info else ())
            if message.role == "assistant" and message.text.strip()
        ]
        return {
            "DB": [any_state or identical(*aligned(self.domain, made.state, self._goal[0]))],
            "ENV_ASSERTION": [made.world.holds(assertion) for assertion in criteria.env_assertions or ()],
            "ACTION": [_was_called(action, acts) for action in self.actions],
            "COMMUNICATE": [any(fact.lower() in text for text in said) for fact in criteria.communicate_info or ()],
            "NL_ASSERTION": [verdict["met"] for verdict in self._verdicts(record)],
        }

    def _components(self, checks: Checks, parts: dict[Part, bool]) -> dict[str, Any]:
        return {
            "db_match": checks["DB"][0],
            "env_assertions": checks["ENV_ASSERTION"],
            "action_checks": checks["ACTION"],
            "communicate_checks": checks["COMMUNICATE"],
            "nl_assertions_recorded": checks["NL_ASSERTION"],
            "reward_basis": list(self.criteria.reward_basis),
            "reward_breakdown": {part: float(met) for part, met in parts.items()},
        }

    def _causes(self, record: Record, made: Replay, checks: Checks, failed: set[Part]) -> Iterator[Finding]:
        from_state = explain(self._route, made) if failed & {"DB", "ENV_ASSERTION"} else []
        yield from from_state
        if "ACTION" in failed:
            for act, called in zip(self.required, checks["ACTION"], strict=True):
                if not called and all(finding.tool != act.name for finding in from_state):
                    yield Finding(findings.OMITTED, act.side, act.name, spelt(act))
        # Retail leaves it to the judge to score what was said.
        if failed & {"COMMUNICATE", "NL_ASSERTION"}:
            for fact, said in zip(self.criteria.communicate_info or (), checks["COMMUNICATE"], strict=True):
                if not said:
                    yield Finding(findings.NOT_COMMUNICATED, detail=brief(fact))
        for verdict in self._verdicts(record):
            if not verdict["met"]:
                yield Finding(findings.JUDGED_UNMET, detail=brief(verdict["nl_assertion"]))

    def _verdicts(self, record: Record) -> Any:
        if not (record.transcript or record.judgments):  # The do-nothing agent, which needs no judge.
            return [{"nl_assertion": statement, "met": False} for statement in self.criteria.judged]
        return record.judgments.get(VERDICTS, ()) if self.criteria.judged else ()

    @cached_property
    def _goal(self) -> tuple[State, bool]:
        """The state that `DB` asks for, and whether a write went into it: some tasks require only ones that fail.

        The benchmark builds it without keeping the two sides in step.
        """
        world = World(self.domain, self.setup)
        errors = [world.attempt(act, sync=False) for act in self._writes(self.required)]
        return world.state(), "" in errors

    @cached_property
    def _duty(self) -> Duty:
        criteria, basis = self.criteria, self.criteria.reward_basis
        must_call = "ACTION" in basis and self.required
        must_say = criteria.judged or ("COMMUNICATE" in basis and criteria.communicate_info)
        return Duty(self.required, bool(must_call or must_say or self._goal[1]), standing_orders(self.setup))

    @cached_property
    def _route(self) -> Replay:
        return self._replay(self.required, traced=True)

    def _replay(self, acts: Iterable[Act], traced: bool = False) -> Replay:
        return Replay(partial(World, self.domain, self.setup), self._writes(acts), traced)

    def _writes(self, acts: Iterable[Act]) -> list[Act]:
        return [act for act in acts if act.name in self.domain.writes]


def grader_for(domain: Domain, task: Task) -> Grader:
    # Kept by content, not by id: results files may hold different versions of one task.
    return _grader(domain, to_json({field: task.data.get(field) for field in ("initial_state", "evaluation_criteria")}))


@lru_cache(maxsize=512)
def _grader(domain: Domain, rubric: bytes) -> Grader:
    return Grader(domain, Rubric.model_validate_json(rubric))


def _with_conduct(grade: Grade, conduct: Conduct) -> Grade:
    found = conduct.evidence()
    details = {**grade.details, "evidence": {dimension: line for dimension, line in found.items() if line}}
    return Grade(grade.score, grade.reason, {dimension: bool(line) for dimension, line in found.items()}, details)


def _was_called(action: Action, acts: Iterable[Act]) -> bool:
    """By either side, even in vain. Unless the task names the arguments that matter, those given are compared."""
    absent = object()
    return any(
        all(
            act.arguments.get(name, absent) == action.arguments.get(name, absent)
            for name in (act.arguments if action.compare_args is None else action.compare_args)
        )
        for act in acts
        if act.name == action.name
    )
