"""Candidates made from what is already there."""

from itertools import combinations

from jumar.core.edits import merge
from jumar.core.scaffold import FILES
from jumar.propose.protocol import Candidate, Findings


def deletion(findings: Findings) -> Candidate | None:
    """Drop one line of advice, or half of the examples."""
    champion, options = findings.champion, []
    for part in sorted(FILES.keys() - set(champion.locked)):
        lines = getattr(champion, part).split("\n")
        if part == "examples" and len(lines) > 1:
            options.append(Candidate(champion.edit(examples="\n".join(lines[::2])), "delete every second example"))
        elif FILES[part].endswith(".md") and part != "contract" and (filled := [n for n, x in enumerate(lines) if x]):
            del lines[number := findings.random.choice(filled)]
            options.append(Candidate(champion.edit(**{part: "\n".join(lines)}), f"delete line {number + 1} of {part}"))
    fresh = [option for option in options if option.scaffold.hash not in findings.tried]
    return findings.random.choice(fresh) if fresh else None


def near_misses(findings: Findings) -> Candidate | None:
    """Two edits of this champion that each gained on the screen, and were too small for the gate."""
    missed = [a for a in findings.attempts if a.refusal == "gate" and a.gain > 0 and a.parent == findings.champion]
    for one, other in sorted(combinations(missed, 2), key=lambda pair: -pair[0].gain - pair[1].gain):
        merged = merge(findings.champion, other.candidate.scaffold, one.candidate.scaffold)
        if merged and merged.hash not in findings.tried:
            return Candidate(merged, f"merge two near misses: {one.candidate.change}; {other.candidate.change}")
    return None
