"""Time regrading beside BFCL's own checker, in CPU seconds, on the recorded episodes in ../shared/crossep:

    .venv/bin/python benchmarks/crossep.py [live]

Each figure comes from a new process. The sides take turns, keep their best round, and must agree on every episode.
The official side imports nothing but the checker, from the bfcl pack. It passes recorded calls to `eval`, so it
runs in an empty folder, and only on these files. `live` plays the answers of all 200 tasks through a loopback model.
"""

import gzip
import json
import os
import sys
import time
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory

SHARED = Path(__file__).resolve().parents[2] / "shared/crossep"
FILES = sorted(SHARED.glob("results/*"))
COMMAND = Path(sys.executable).with_name("jumar")
ROUNDS = 3


def rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        return [json.loads(line) for line in file]


def decoded(turn):
    """A turn's steps as source text, which is what the official checker takes."""
    for step in turn:
        try:
            calls = [(name, json.loads(text)) for call in step for name, text in call.items()]
        except ValueError:
            continue
        if calls:
            yield [f"{name}({','.join(f'{k}={v!r}' for k, v in given.items())})" for name, given in calls]


def official(pack, progress):
    """Success from one check, and progress as CrossEp finds it: by checking longer and longer prefixes."""
    sys.path.insert(0, pack)
    from bfcl_eval.eval_checker.multi_turn_eval.multi_turn_checker import multi_turn_checker

    began, tasks, answers = time.process_time(), {}, {}
    for folder, name in ((Path(pack, "bfcl_eval/data"), "base"), (SHARED / "data", "ours")):
        tasks |= {row["id"]: row for row in rows(folder / f"BFCL_v4_multi_turn_{name}.json")}
        answers |= {
            r["id"]: r["ground_truth"] for r in rows(folder / f"possible_answer/BFCL_v4_multi_turn_{name}.json")
        }

    def passes(id, turns, length, name):  # It keeps backends under the model's name, so each check needs its own.
        return multi_turn_checker(turns[:length], answers[id][:length], tasks[id], "multi_turn", name)["valid"]

    grades = []
    for number, row in enumerate(row for path in FILES for row in rows(path)):
        if isinstance(row["result"], str):
            grades.append([None, None])
            continue
        id, turns, passed = row["id"], [list(decoded(turn)) for turn in row["result"]], 0
        total = len(answers[id])
        success = len(turns) == total and passes(id, turns, total, f"m{number}")
        while progress and passed < total and passes(id, turns + [[]] * total, passed + 1, f"m{number}_{passed}"):
            passed += 1
        grades.append([float(success), round(passed / total, 4)])
    print(json.dumps([time.process_time() - began, grades]))


def jumar():
    from jumar.regrading import regrade

    began = time.process_time()
    grades = [grade for path in FILES for _, graded in regrade(path) for _, grade in graded]
    print(json.dumps([time.process_time() - began, [[grade.score, grade.details["progress"]] for grade in grades]]))


def measure(*command):
    """A command's output and CPU seconds."""
    with TemporaryDirectory() as folder:
        child = Popen(list(map(str, command)), stdout=PIPE, cwd=folder)
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command[:3]} failed")
    return output, usage.ru_utime + usage.ru_stime


def side(*arguments):
    output, whole = measure(sys.executable, Path(__file__).resolve(), *arguments)
    return *json.loads(output), whole


def main():
    from jumar.suites import load_pack

    pack, rounds = load_pack("crossep").install(SHARED), []
    for _ in range(ROUNDS):
        theirs, expected, their_command = side("official", pack, "progress")
        ours, grades, _ = side("jumar")
        if grades != expected:
            sys.exit("the two sides disagree")
        our_command = measure(COMMAND, "regrade", "--json", *FILES)[1]
        rounds.append((theirs, side("official", pack, "")[0], ours, their_command, our_command))
    theirs, success_only, ours, their_command, our_command = map(min, zip(*rounds, strict=True))
    for label, reference, own in (
        (f"reading and grading {len(grades):,} episodes", theirs, ours),
        ("the whole command", their_command, our_command),
        ("reading and grading, when the official side finds success alone", success_only, ours),
    ):
        print(f"{label}: official {reference:.2f} s, Jumar {own:.2f} s, {reference / own:.1f} times")


def live():
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from crossep_support import Answers
    from scripted import MODEL, ScriptedModel

    with ScriptedModel(Answers("crossep/all")) as server:
        os.environ.update(server.environment)
        output, seconds = measure(COMMAND, "run", "crossep/all", f"--model={MODEL}", "--out=run", "--json")
    last = json.loads(output.splitlines()[-1])
    print(f"{last['passed']} of {last['episodes']} passed, in {last['calls']:,} model calls and {seconds:.0f} s")


if __name__ == "__main__":
    globals()[(sys.argv[1:] or ["main"])[0]](*sys.argv[2:])
