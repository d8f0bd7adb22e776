from jumar.propose.examples import add_examples
from jumar.propose.protocol import Candidate, Findings
from jumar.propose.rules import add_rules


def propose(findings: Findings) -> Candidate | None:
    """Mend a gain that was refused as unsafe. Otherwise teach the champion some of what it failed."""
    if findings.unsafe and (mended := add_rules(findings.unsafe, findings)):
        return mended
    return add_examples(findings)
