"""A comparison as text, Markdown and JUnit XML. Names come from users' files, so each format escapes them."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from jumar.comparing.comparison import Comparison
from jumar.core.words import in_words, printable, size_of

MOST_LISTED = 20


def as_text(comparison: Comparison) -> str:
    head = f"{comparison.verdict.outcome.upper()}: {comparison.new} against {comparison.base}"
    checks = [f"  {name}: {in_words(check)}" for name, check in comparison.checks.items()]
    return "\n".join([head, *checks, *_details(comparison)])


def as_markdown(comparison: Comparison) -> str:
    rows = [(name, c.outcome, size_of(c), c.tasks, c.reason) for name, c in comparison.checks.items()]
    lines = [
        f"### Jumar: {comparison.verdict.outcome}",
        "",
        _escaped(f"{comparison.new} against {comparison.base}: {comparison.verdict.reason}."),
        "",
        "| Check | Verdict | Difference | Tasks | Why |",
        "|---|---|---|---|---|",
        *(f"| {' | '.join(_escaped(str(cell)) for cell in row)} |" for row in rows),
        "",
        *(f"- {_escaped(line)}" for line in _details(comparison)),
    ]
    return "\n".join(lines) + "\n"


def as_junit(comparison: Comparison) -> bytes:
    """A case for each check. One that is inconclusive fails too, as the exit code does."""
    tags = {"fail": "failure", "inconclusive": "failure", "invalid": "error"}
    found = [tags.get(check.outcome) for check in comparison.checks.values()]
    counts = {"tests": len(found), "failures": found.count("failure"), "errors": found.count("error")}
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", {key: str(count) for key, count in counts.items()}, name="jumar compare")
    for (name, check), tag in zip(comparison.checks.items(), found, strict=True):
        case = SubElement(suite, "testcase", classname="jumar.compare", name=printable(name))
        if tag:
            SubElement(case, tag, type=check.outcome, message=printable(in_words(check)))
    SubElement(suite, "system-out").text = printable(as_text(comparison))
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _details(comparison: Comparison) -> list[str]:
    sides = {"Won": comparison.won, "Lost": comparison.lost}
    return [f"{side} {len(tasks)}: {_some(tasks)}" for side, tasks in sides.items() if tasks] + list(comparison.notes)


def _some(tasks: Sequence[str]) -> str:
    return ", ".join(tasks[:MOST_LISTED]) + (", ..." if len(tasks) > MOST_LISTED else "")


def _escaped(text: str) -> str:
    """With a zero-width space where GitHub would find a mention, a reference or a link even in escaped text."""
    text = re.sub(r"[\\`*_\[\]<>|&~$!#]", r"\\\g<0>", " ".join(printable(text).split()))
    return re.sub(r"(@|#|:(?=//)|www(?=\.))", "\\1&#8203;", text)
