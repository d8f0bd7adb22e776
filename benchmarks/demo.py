"""The demo's campaign on the embedded model: python benchmarks/demo.py FOLDER [SEED...]"""

import sys
from pathlib import Path

from timing import timed

if __name__ == "__main__":
    print(
        "| Seed | Held-out, start | Champion | Promotions | Episodes | Seconds | CPU s | MB | Verify, s |\n"
        + "|---" * 9
        + "|"
    )
    for seed in sys.argv[2:] or range(3):
        out = Path(sys.argv[1], f"demo-{seed}")
        run, check = timed("evolve", "--seed", seed, "--out", out, "--json"), timed("verify", out, "--json")
        assert check.last["verified"]
        found = run.last
        scores = f"{found['heldout_start']:.1%} | {found['heldout_champion']:.1%}"
        costs = f"{found['episodes']} | {run.seconds:.0f} | {run.cpu:.0f} | {run.megabytes:,.0f} | {check.seconds:.1f}"
        print(f"| {seed} | {scores} | {found['promotions']} | {costs} |", flush=True)
