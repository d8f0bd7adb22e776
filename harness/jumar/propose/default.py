from jumar.propose.examples import add_examples
from jumar.propose.protocol import Candidate, Findings
from jumar.propose.rules import add_rules


def propose(findings: Findings) -> Candidate | None:
    """Mend a gain that was refused as unsafe. Otherwise teach the champion what it failed, and curb its harm."""
    if findings.unsafe and (mended := add_rules(findings.unsafe, findings)):
        return mended
    taught = add_examples(findings)
    trapped = (episode for lesson in findings.lessons if lesson.trap for episode in lesson.episodes)
    if taught and any(e.slot.scaffold == findings.champion.hash and any(e.grade.violations.values()) for e in trapped):
        return add_rules(taught, findings) or taught
    return taught
