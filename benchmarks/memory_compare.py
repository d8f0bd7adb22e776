"""The four memories on the embedded model: python benchmarks/memory_compare.py DIR. It resumes."""

import sys
from pathlib import Path
from random import Random

import jumar
from jumar.core.words import size_of
from jumar.suites import load_suite

TASKS, ORDERS = 20, 5
SMALL = {
    "bm25": {"top": 2},
    "ace": {"reply_tokens": 48},
    "mirror": {"top": 2, "lifetime": 8, "review_every": 5, "review_most": 1, "reply_tokens": 4},
}

out = Path(sys.argv[1])
ids = Random(0).sample([task.id for task in load_suite("bfcl/requests").tasks() if "heldout" not in task.splits], TASKS)
for memory in ("none", "bm25", "mirror", "ace"):
    workspace = jumar.Workspace.find(memory=memory, memories=SMALL, recall_characters=700, concurrency=1)
    trials = 1 if memory == "none" else ORDERS  # With no memory, the model repeats itself exactly.
    tally = jumar.evaluate(out / memory, workspace=workspace, task_ids=ids, trials=trials, order=0)
    comparison = jumar.compare(out / "none", out / memory, workspace=workspace)
    score = comparison.checks["score"]
    print(memory, *tally.lines(), f"{score.outcome}: {size_of(score)}", *comparison.notes, sep="\n  ", flush=True)
