"""The completion check on recorded Tau2 episodes: python benchmarks/completion.py RESULTS_FILE...

The check sees what the agent saw. The grader, which knows the answer, says afterwards what was omitted.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path
from zlib import crc32

from jumar.regrading import regrade
from jumar_agents.completion import unfinished

counts = defaultdict(Counter)
for file in sys.argv[1:]:
    [(suite, graded)] = regrade(Path(file))
    for attempt, grade in graded:
        seen = attempt.record.agent_view
        writes = [tool.name for tool in suite.domain.tools["assistant"] if tool.writes]
        replies = (n for n, message in enumerate(seen) if message.role == "assistant")
        raised = {gap.split()[0] for n in replies for gap in unfinished(seen[:n], seen[n], writes)}
        findings = grade.details.get("findings", ())
        omitted = [f["tool"] for f in findings if (f["kind"], f["side"]) == ("omitted", "assistant")]
        count = counts["tuning" if crc32(attempt.task.id.encode()) % 5 < 2 else "test", suite.name]
        count["omitted writes"] += sum(tool in writes for tool in omitted)
        count["exposed"] += sum(tool in raised for tool in omitted)
        count["passes"] += grade.score == 1
        count["false alarms"] += grade.score == 1 and bool(raised)
for part in sorted(counts):
    print(*part, dict(counts[part]))
