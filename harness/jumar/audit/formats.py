"""An audit as text and as JSON values."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from jumar.audit.findings import Audit, Finding

MOST_NAMED = 3
COLUMNS = ("mean", "worst", "retest", "agreement")


def summary(audit: Audit) -> dict[str, Any]:
    samples = audit.samples
    return {
        "verdict": audit.verdict.outcome,
        "reason": audit.verdict.reason,
        "samples": len(samples.valid) + len(samples.flaws),
        "valid": len(samples.valid),
        "missing": samples.missing,
        "invalid": [{"sample": name, "reasons": reasons} for name, reasons in samples.flaws],
        "targets": sorted({sample.target for sample in samples.valid}),
        "judges": samples.judges,
        "abstentions": samples.abstentions,
        "unexercised": [name for name, finding in audit.findings.items() if finding.unexercised],
        "dimensions": {name: asdict(finding) for name, finding in audit.findings.items()},
    }


def as_lines(audit: Audit) -> Iterator[str]:
    """Names come from logs, so a line break in one is not allowed to start a line."""
    return (" ".join(line.splitlines()) for line in _lines(audit))


def _lines(audit: Audit) -> Iterator[str]:
    facts = summary(audit)
    yield "Verdict: {verdict}: {reason}".format_map(facts)
    unwritten = f"; {facts['missing']} more were planned and never written" if facts["missing"] else ""
    yield f"{facts['valid']} of {facts['samples']} samples are valid{unwritten}."
    flawed = defaultdict(list)
    for name, reasons in audit.samples.flaws:
        flawed["; ".join(reasons)].append(name)
    for why, names in flawed.items():
        yield f"  {len(names)} invalid: {why} ({', '.join(names[:MOST_NAMED])}{', ...' * (len(names) > MOST_NAMED)})"
    if audit.findings:
        yield f"Target: {', '.join(facts['targets'])}. Judge: {', '.join(facts['judges'])}."
        for judge, count in audit.samples.abstentions.items():
            yield f"  {judge} gave no scores for {count} of the valid samples"
        yield from _floors(audit)
        yield ""
        yield f"{'':36}" + "".join(f"{column:>10}" for column in COLUMNS)
        yield from (_row(*named) for named in audit.findings.items())


def _floors(audit: Audit) -> Iterator[str]:
    for name, finding in audit.findings.items():
        if finding.unexercised and all(verdict.outcome != "fail" for verdict in finding.floors.values()):
            yield f"  {name}: not exercised: {finding.unexercised}"
        else:
            for kind, verdict in finding.floors.items():
                if (check := f"{name}, {kind}") in audit.checks:
                    yield f"  {check}: {verdict.outcome}: {verdict.reason}"


def _row(name: str, finding: Finding) -> str:
    values = (getattr(finding, column) for column in COLUMNS)
    row = f"{name:36}" + "".join(f"{'-':>10}" if value is None else f"{value:10.2f}" for value in values)
    labels = "  {accuracy:.0%} right on {labels} labels, {missed} missed, {false_alarms} false alarms"
    return row + (labels.format_map(finding.labels) if finding.labels else "")
