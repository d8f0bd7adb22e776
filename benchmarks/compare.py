"""Time `jumar compare` as a whole command, on small and large simulated tables."""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

COMMAND = Path(sys.executable).with_name("jumar")
SHAPES = [(200, 1), (10_000, 100), (1_000_000, 1)]


def write(path, tasks, trials, seed):
    random = np.random.default_rng(seed)
    rows = random.permutation(tasks * trials)
    table = pd.DataFrame({"task": rows % tasks, "trial": rows // tasks, "score": random.integers(2, size=len(rows))})
    table["task"] = "task-" + table.task.astype(str)
    table.to_parquet(path) if path.suffix == ".parquet" else table.to_csv(path, index=False)


def main():
    print("| Rows in each table | Tasks | Format | Seconds | CPU seconds |\n|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        for tasks, trials in SHAPES:
            for suffix in ("csv", "parquet"):
                paths = [Path(folder, f"{side}.{suffix}") for side in range(2)]
                for seed, path in enumerate(paths):
                    write(path, tasks, trials, seed)
                began, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
                done = subprocess.run([COMMAND, "compare", *paths, "--json"], capture_output=True)
                assert b'"verdict"' in done.stdout, done.stderr
                seconds, cpu = (
                    time.perf_counter() - began,
                    sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before,
                )
                print(f"| {tasks * trials:,} | {tasks:,} | {suffix} | {seconds:.2f} | {cpu:.2f} |", flush=True)


if __name__ == "__main__":
    main()
