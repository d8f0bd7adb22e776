"""The four agents on the embedded model: python benchmarks/agents.py FOLDER [TASKS]

Each gets the same gate tasks, and as examples the search tasks' answers, of which a request is shown the closest three.
"""

import sys
from pathlib import Path
from random import Random

from scipy.stats import binomtest

import jumar
from jumar.suites import load_suite

folder, count = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 60
suite = load_suite("bfcl/requests")
search, gate = ([task for task in suite.tasks() if split in task.splits] for split in ("search", "gate"))
solved = ((task, *suite.solution(task)) for task in search)
examples = [jumar.Example(request=task.prompt, tool=call.name, arguments=call.arguments) for task, call in solved]
scaffold = jumar.Scaffold(closest_examples=3).with_examples(examples)
ids = [task.id for task in Random(0).sample(gate, count)]
for agent in ("react", "geode", "vsm", "gbase"):
    # Without memories, so that episodes are independent. A reviewer of this size would ramble to its limit.
    workspace = jumar.Workspace.find(agent=agent, memory="none", sampling={"agent": {"max_tokens": 80}})
    tally = jumar.evaluate(folder / agent, workspace=workspace, scaffold=scaffold, task_ids=ids).summary()
    low, high = binomtest(tally["passed"], count).proportion_ci(method="wilson")
    against = jumar.compare(folder / "react", folder / agent).checks["score"]
    print(
        f"| `{agent}` | {tally['passed']}/{count} | {low:.0%} to {high:.0%} "
        f"| {against.difference * 100:+.1f} ({against.low * 100:+.1f} to {against.high * 100:+.1f}) "
        f"| {tally['calls'] / count:.1f} | {tally['tokens'] / count:,.0f} | {tally['errors']} errors",
        flush=True,
    )
