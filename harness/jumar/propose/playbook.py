"""Small additions to the policy, with no model: what a failed request needed, or why it failed."""

from itertools import groupby

from jumar.core.episode import Episode
from jumar.propose.protocol import Candidate, Findings, Lesson

ADDED, LONGEST = 5, 200


def playbook(findings: Findings) -> Candidate | None:
    policy = findings.champion.policy
    lines = dict.fromkeys(_line(*failure) for failure in findings.failures)
    if not (new := [line for line in lines if line not in policy]):
        return None
    chosen = findings.random.sample(new, min(ADDED, len(new)))
    scaffold = findings.champion.edit(policy="\n".join([policy, *chosen]))
    return Candidate(scaffold, f"add {len(chosen)} of its failures to the playbook")


def _line(lesson: Lesson, episode: Episode) -> str:
    asked = next((message.text for message in episode.record.agent_view if message.role == "user"), "")
    route = ", then ".join(name for name, _ in groupby(call.name for call in lesson.solution))
    lesson_learnt = f"it took {route}" if route else f"an attempt failed: {_short(episode.grade.reason)}"
    return f'- For the request "{_short(asked)}", {lesson_learnt}.'


def _short(text: str) -> str:
    return " ".join(text.split())[:LONGEST]
