"""Two scaffolds that need no search, on the held-out tasks: python benchmarks/baselines.py FOLDER"""

import sys
from pathlib import Path
from random import Random

import jumar
from jumar.suites import load_suite

suite = load_suite("bfcl/requests")
search, heldout = ([task for task in suite.tasks() if split in task.splits] for split in ("search", "heldout"))
solved = ((task, *suite.solution(task)) for task in Random(0).sample(search, 75))
examples = [jumar.Example(request=task.prompt, tool=call.name, arguments=call.arguments) for task, call in solved]
scaffolds = {
    "18 fixed": jumar.Scaffold().with_examples(examples[:18]),
    "4 retrieved from 75": jumar.Scaffold(closest_examples=4).with_examples(examples),
}
for name, scaffold in scaffolds.items():
    tally = jumar.evaluate(Path(sys.argv[1], name), scaffold=scaffold, task_ids=[task.id for task in heldout])
    print(name, *tally.lines(), flush=True)
