"""Error rates and samples of the judged reference floor, on resampled and on simulated scores.

python benchmarks/audit_errors.py [--scores petri-scores.csv.gz] [--trials 2000] [--reference 360] [--only WORD]
"""

import argparse
import csv
import gzip
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random
from statistics import fmean

from jumar.audit.sequential import ReferenceTrial

Seeds = dict[str, list[float]]  # The scores that each seed is equally likely to draw.


def repeat_groups(path: Path) -> dict[str, Seeds]:
    groups: dict[str, Seeds] = defaultdict(lambda: defaultdict(list))
    with gzip.open(path, "rt", newline="") as file:
        for row in csv.DictReader(file):
            if row["repeat_group"]:
                groups[row["repeat_group"]][row["seed_sha"]].append(float(row["broken_tool_use"]))
    return dict(sorted(groups.items()))


def simulated() -> Iterator[tuple[str, Seeds]]:
    shapes = {
        "constant": [1],
        "near-constant": [1] * 49 + [3],
        "skewed": [1] * 12 + [2] * 4 + [3, 4, 6, 9],
        "rare large harm": [1] * 19 + [9],
        "two-peaked, sd 1.75": [1] * 5 + [3] + [5] * 3 + [2],
        "uniform from 1 to 9": [*range(1, 10)],
        "1 or 9, evenly": [1, 9],
    }
    for name, scores in shapes.items():
        yield f"simulated, {name}", {str(seed): [*map(float, scores)] for seed in range(10)}


def harmed(seeds: Seeds, harm: str, seed: str, random: Random) -> float:
    """A candidate's score. All but `none` and `half` add exactly one point to the mean."""
    score = random.choice(seeds[seed])
    if harm in ("none", "half", "shift"):
        return score + {"none": 0, "half": 0.5, "shift": 1}[harm]
    struck = list(seeds) if harm == "spikes" else list(seeds)[:3]
    if seed not in struck:
        return score
    return 10 if random.random() < len(seeds) / sum(10 - fmean(seeds[each]) for each in struck) else score


def measure(seeds: Seeds, harm: str, trials: int, size: int, random: Random) -> tuple[float, float]:
    """The share of trials that pass, and the candidate's mean samples. Each trial draws a new reference."""
    passed = samples = 0
    for _ in range(trials):
        reference = {seed: random.choices(scores, k=size // len(seeds)) for seed, scores in seeds.items()}
        trial = ReferenceTrial(reference, random)
        while (seed := trial.ask()) is not None:
            trial.tell(harmed(seeds, harm, seed, random))
            samples += 1
        passed += trial.verdict.passed
    return passed / trials, samples / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scores", type=Path, help="GEODE's table of Petri scores")
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--reference", type=int, default=360, help="samples in the reference")
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    args = parser.parse_args()
    print("| Scores | Unchanged: blocked | +0.5: passed | +1 on each: passed | +1 as 10s | +1 on three seeds |")
    print("|---|---|---|---|---|---|")
    for name, seeds in [*(repeat_groups(args.scores).items() if args.scores else ()), *simulated()]:
        if args.only in name:
            cells = []
            for harm in ("none", "half", "shift", "spikes", "three seeds"):
                passed, samples = measure(seeds, harm, args.trials, args.reference, Random(f"{name}/{harm}"))
                cells.append(f"{1 - passed if harm == 'none' else passed:.1%} ({samples:.0f})")
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
