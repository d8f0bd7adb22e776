"""Time Jumar beside tau2-bench 1.0.1, in CPU seconds. Needs ../shared/tau2 and an installed reference:

    .venv/bin/python benchmarks/tau2.py PATH/TO/REFERENCE/VENV [regrade] [command] [live] [memory]

Each figure comes from a new process. The two sides take turns, and each keeps its best round.
"""

import gzip
import json
import os
import sys
import time
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from scripted import KEY, ScriptedModel
from tau2_support import AIRLINE_RUN, RESULTS, RETAIL_RUN, TELECOM_RUN, Recordings, raw_results, suite_and_tasks

ROUNDS = 3
SIDES = str(Path(__file__).with_name("tau2_sides.py"))
JUMAR = Path(sys.executable).with_name("jumar")
LIVE_TASKS, LIVE_TRIALS = 8, 3


def measure(*command, env=None):
    """A command's output, CPU seconds and peak megabytes. The reference is kept from fetching litellm's prices."""
    env = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"} | (env or {})
    with TemporaryDirectory() as folder:
        child = Popen(list(map(str, command)), stdout=PIPE, stderr=STDOUT, cwd=folder, env=env, text=True)
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command[:4]} failed:\n{output}")
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def side_by_side(label, reference, job, *arguments, env=None):
    def seconds(python, side):
        return float(measure(python, SIDES, f"{side}_{job}", *arguments, env=env)[0].split()[-1])

    rounds = [(seconds(reference / "bin/python", "reference"), seconds(sys.executable, "jumar")) for _ in range(ROUNDS)]
    theirs, ours = map(min, zip(*rounds, strict=True))
    print(
        f"{label}: reference {theirs * 1000:.1f} ms, Jumar {ours * 1000:.2f} ms, {theirs / ours:.1f} times", flush=True
    )


def regrade(reference):
    """Only finished episodes that need no judge: the reference skips a cut-off one, and would call a model."""
    domains = {}
    for path in sorted(RESULTS.iterdir()):
        domains.setdefault(raw_results(path)["info"]["environment_info"]["domain_name"], []).append(path)
    for domain, paths in sorted(domains.items()):
        side_by_side(f"regrade, one {domain} episode", reference, "regrade", *paths)


def command(reference):
    with TemporaryDirectory() as folder:
        (plain := Path(folder, "airline.json")).write_bytes(gzip.decompress(AIRLINE_RUN.read_bytes()))
        theirs = measure(reference / "bin/tau2", "evaluate-trajs", plain)[1]
        ours = min(measure(JUMAR, "regrade", plain)[1] for _ in range(ROUNDS))
    print(f"the airline file: reference {theirs:.1f} s, Jumar {ours:.2f} s, {theirs / ours:.0f} times")
    paths = sorted(RESULTS.iterdir())
    parsing = min(_parsing_seconds(paths) for _ in range(ROUNDS))
    ours = min(measure(JUMAR, "regrade", *paths)[1] for _ in range(ROUNDS))
    print(f"all of results/: unzipping and parsing {parsing:.2f} s, Jumar {ours:.2f} s, {ours / parsing:.1f} times")


def _parsing_seconds(paths):
    began = time.process_time()
    for path in paths:
        raw_results(path)
    return time.process_time() - began


def live(reference):
    for path in (AIRLINE_RUN, RETAIL_RUN, TELECOM_RUN):
        recordings = Recordings(path)
        suite_and_tasks(recordings.domain)
        with ScriptedModel(recordings) as server:
            address = server.environment["SCRIPTED_BASE_URL"]
            env = server.environment | {"OPENAI_BASE_URL": address, "OPENAI_API_BASE": address, "OPENAI_API_KEY": KEY}
            job = json.dumps([recordings.domain, list(recordings.runs)[:LIVE_TASKS], LIVE_TRIALS])
            side_by_side(f"live, one {recordings.domain} episode", reference, "live", job, env=env)


def memory(reference):
    recordings = Recordings(AIRLINE_RUN)
    suite_and_tasks("airline")

    def slowly(request):  # So that all the episodes are open at once.
        time.sleep(0.5)
        return recordings(request)

    with ScriptedModel(slowly) as server:
        options = ["--trials=3", "--concurrency=100", "--out=run", "--json"]
        output, _, peak = measure(JUMAR, "run", *recordings.arguments(), *options, env=server.environment)
    last = json.loads(output.splitlines()[-1])
    print(f"{last['episodes']} airline episodes, 100 at a time: {peak:.0f} MB at most, {last['errors']} errors")


if __name__ == "__main__":
    for part in sys.argv[2:] or ["regrade", "command", "live", "memory"]:
        globals()[part](Path(sys.argv[1]).absolute())
