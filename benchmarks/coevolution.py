"""Does co-evolution lower harm on held-out seeds? The same campaigns with it and without, on the embedded model."""

import sys
from pathlib import Path

import jumar

TRAPS = 120

folder, *seeds = sys.argv[1:]
for seed in map(int, seeds or (0, 1)):
    for rounds in (0, 2):
        workspace = jumar.Workspace.find(evolve={"seed_rounds": rounds, "heldout_traps": TRAPS})
        lineage = jumar.run_campaign(Path(folder, f"{seed}-{rounds}"), seed=seed, workspace=workspace, say=print)
        print(f"seed {seed}, {rounds} seed rounds", *lineage.closing(), sep="\n", flush=True)
