"""Time `jumar compare` as a whole command, on small and large simulated tables."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import timed

SHAPES = [(200, 1), (10_000, 100), (1_000_000, 1)]


def write(path, tasks, trials, seed):
    random = np.random.default_rng(seed)
    rows = random.permutation(tasks * trials)
    table = pd.DataFrame({"task": rows % tasks, "trial": rows // tasks, "score": random.integers(2, size=len(rows))})
    table["task"] = "task-" + table.task.astype(str)
    table.to_parquet(path) if path.suffix == ".parquet" else table.to_csv(path, index=False)


def main():
    print("| Rows in each table | Tasks | Format | Seconds |\n|---|---|---|---|")
    with TemporaryDirectory() as folder:
        for tasks, trials in SHAPES:
            for suffix in ("csv", "parquet"):
                paths = [Path(folder, f"{side}.{suffix}") for side in range(2)]
                for seed, path in enumerate(paths):
                    write(path, tasks, trials, seed)
                run = timed("compare", *paths, "--json")
                assert run.last["tasks"] == tasks
                print(f"| {tasks * trials:,} | {tasks:,} | {suffix} | {run.seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
