"""The gate's error rates and episodes on simulated agents, including those that are hardest for it.

python benchmarks/gate_errors.py [--trials 2000] [--seed 0] [--only WORD]
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np

from jumar import Gate

CANDIDATES = 5


@dataclass
class Case:
    name: str
    champion: list[float]
    candidate: list[float]
    settings: dict[str, Any] = field(default_factory=dict)
    banked: list[float] | None = None  # The champion before a drift.


def rates(*groups: tuple[int, float]) -> list[float]:
    return [rate for count, rate in groups for _ in range(count)]


def cases() -> Iterator[Case]:
    for tasks in (5, 12, 50, 200, 2000):
        for rate in (0.02, 0.2, 0.5, 0.8, 0.98):
            yield Case(f"unchanged, {tasks} tasks at {rate:.0%}", rates((tasks, rate)), rates((tasks, rate)))
    mixed = rates((70, 0.02), (30, 0.5), (20, 0.95))
    better = rates((55, 0.02), (15, 0.82), (30, 0.5), (20, 0.95))
    steady, noisy = rates((90, 0), (30, 1)), rates((90, 0.12), (30, 0.64))
    swapped = rates((60, 0.02), (10, 0.95), (30, 0.5), (10, 0.02), (10, 0.95))
    for alpha in (0.001, 0.01, 0.05, 0.2):
        yield Case(f"mixed suite, unchanged, alpha {alpha}", mixed, mixed, {"alpha": alpha})
        yield Case(f"trade-off, ten tasks swapped, alpha {alpha}", mixed, swapped, {"alpha": alpha})
        yield Case(f"trade-off, only the candidate is noisy, alpha {alpha}", steady, noisy, {"alpha": alpha})
        yield Case(f"trade-off, only the champion is noisy, alpha {alpha}", noisy, steady, {"alpha": alpha})
        yield Case(f"mixed suite, +10 points, alpha {alpha}", mixed, better, {"alpha": alpha})
    yield Case("trade-off, 5 sure wins and rare losses", rates((5, 0), (45, 1)), rates((5, 1), (45, 8 / 9)))
    yield Case("trade-off, 5 sure wins and rare luck lost", rates((5, 0), (45, 1 / 9)), rates((5, 1), (45, 0)))
    for tasks, swaps in ((30, 3), (120, 6), (120, 15), (600, 40)):
        half = tasks // 2 - swaps
        old, new = (rates((half, 0.03), (swaps, a), (swaps, 1 - a), (half, 0.97)) for a in (0.03, 0.97))
        yield Case(f"steady trade-off, {swaps} of {tasks} tasks swapped", old, new)
        exact = [[round(rate) for rate in arm] for arm in (old, new)]
        yield Case(f"repeatable trade-off, {swaps} of {tasks} tasks swapped", *exact, {"repeatable": True})
    for tasks, flaky in ((60, 15), (120, 30), (120, 10), (600, 150)):
        steady = rates(((tasks - flaky) * 2 // 3, 0), (flaky, 0.5), ((tasks - flaky) // 3, 1))
        yield Case(f"steady and unchanged, {flaky} of {tasks} tasks flaky", steady, steady)
    yield Case("drift of every task from 30% to 60%, unchanged", *[rates((120, 0.6))] * 2, banked=rates((120, 0.3)))
    for fixed in (8, 15, 30, 45):
        drifted = rates((70 - fixed, 0.02), (fixed, 0.82), (30, 0.5), (20, 0.95))
        yield Case(f"drift of +{fixed * 0.8 / 1.2:.0f} points, unchanged", drifted, drifted, banked=mixed)


def play(gate: Gate, champion: list[float], candidate: list[float], random: Random) -> tuple[bool, int]:
    trial, arms = gate.trial(), {"champion": champion, "candidate": candidate}
    while batch := trial.ask(64):
        for arm, task in batch:
            trial.tell(arm, task, float(random.random() < arms[arm][int(task)]))
    return trial.promote, trial.episodes


def measure(case: Case, trials: int, random: Random) -> list[float]:
    played: list[tuple[bool, int]] = []
    while len(played) < trials:
        gate = Gate(map(str, range(len(case.champion))), random.getrandbits(32), **case.settings)
        if case.banked:
            for _ in range(2):
                play(gate, case.banked, case.banked, random)
        played += [play(gate, case.champion, case.candidate, random) for _ in range(1 if case.banked else CANDIDATES)]
    return [float(mean) for mean in np.mean(played, axis=0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    args = parser.parse_args()
    print("| Case | Promoted | Episodes per verdict |\n|---|---|---|")
    for case in cases():
        if args.only in case.name:
            promoted, episodes = measure(case, args.trials, Random(f"{args.seed}/{case.name}"))
            print(f"| {case.name} | {promoted:.2%} | {episodes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
