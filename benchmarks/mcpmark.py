"""Replay recorded attempts through a loopback model, the real servers and the real verifiers.

    python benchmarks/mcpmark.py CHECKOUT ATTEMPTS_DIR [--reference PYTHON]

PYTHON has the libraries of MCPMark's own runner, which then replays the same attempts. Overhead is the CPU time of a
whole process tree, less that of the servers and verifiers when they are driven with no runner.
"""

import argparse
import json
import os
import resource
import shlex
import subprocess
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio
import psutil
from mcpmark_replay import furnish, read_attempts, replaying, steps
from platformdirs import user_cache_path
from timing import timed

from jumar.core.transcript import Call
from jumar.regrading import regrade
from jumar.suites import load_pack, load_suite
from jumar.suites.mcpmark.cluster import DATABASE, Cluster
from jumar.suites.mcpmark.scratch import scratch_space
from jumar.suites.mcpmark.service import serving

SLOW_TURN = 6  # Seconds.


@contextmanager
def children_cpu(totals, key):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    yield
    totals[key] += sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def jumar_run(attempts, out):
    options = ["--model", f"openai-api/scripted/{attempts[0]['variant']}", "--out", out, "--json"]
    tasks = [f"--task={attempt['id']}" for attempt in attempts]
    return timed("run", f"mcpmark/{attempts[0]['service']}", *tasks, *options, stderr=subprocess.DEVNULL)


async def bare(suite, attempts, totals):
    service = suite.services[suite.service]
    for attempt in attempts:
        source = suite.sources[attempt["id"]]
        async with scratch_space() as scratch, service.stage(scratch, source, await service.state(source), "") as stage:
            with children_cpu(totals, "servers and verifiers"):
                async with serving(scratch, stage.server) as server:
                    for name, arguments in steps(attempt, str(scratch.folder / "files")):
                        await server.call(Call(name, arguments), 60)
                await scratch.run("verify.py", stage.verifier, 300)


def reference_run(python, checkout, attempts, environment, totals):
    """Returns how many verdicts were right. It takes one filter, so its checkout has only the tasks to run."""
    first = attempts[0]
    for level in {attempt["level"] for attempt in attempts}:
        options = ["--mcp", first["service"], "--models", first["variant"], "--task-suite", level, "--k", "1"]
        with children_cpu(totals, "MCPMark"):
            command = [python, "pipeline.py", *options, "--exp-name", "replay"]
            subprocess.run(command, cwd=checkout, env=os.environ | environment, capture_output=True, check=True)
    metas = [json.loads(file.read_text()) for file in checkout.glob("results/**/meta.json")]
    passed = {meta["task_name"]: meta["execution_result"]["success"] for meta in metas}
    return sum(passed[attempt["id"].replace("/", "__")] == attempt["passes"] for attempt in attempts)


async def reference_postgres(python, suite, checkout, run, totals):
    """Its `pipx run postgres-mcp` installs a server that dies on import, so pipx is pointed at Jumar's copy."""
    service = suite.services["postgres"]
    state = await service.state(suite.sources["chinook/customer_data_migration"])
    async with scratch_space() as scratch, (cluster := Cluster(service.binaries, scratch)).copy_of(state.path):
        await cluster.sql(f"ALTER DATABASE {DATABASE} RENAME TO chinook", database="postgres")
        for name in ("employees", "dvdrental", "sports", "lego"):  # Or it would try to download them.
            await cluster.sql(f"CREATE DATABASE {name}", database="postgres")
        server = service._server(cluster)
        version = subprocess.check_output([python, "-V"], text=True).split()[1].rpartition(".")[0]
        scripts = {
            "pipx": f'shift; PIPX_HOME="{checkout}/.pipx" exec {python} -m pipx run --pypackages "$@"',
            f"__pypackages__/{version}/lib/bin/postgres-mcp": f"PYTHONPATH={server.environment['PYTHONPATH']} "
            f'DATABASE_URI="{cluster.address.removesuffix(DATABASE)}${{DATABASE_URI##*/}}" '
            f"exec {shlex.join(map(str, server.command))}",
        }
        for name, line in scripts.items():
            (checkout / name).parent.mkdir(parents=True, exist_ok=True)
            (checkout / name).write_text(f"#!/bin/sh\n{line}\n")
            (checkout / name).chmod(0o755)
        postmaster = psutil.Process(int((cluster.folder / "postmaster.pid").read_text().split()[0]))
        before = sum(postmaster.cpu_times()[:4])
        right = run(cluster.environment | {"PATH": f"{checkout}:{os.environ['PATH']}"})
        totals["MCPMark"] += sum(postmaster.cpu_times()[:4]) - before
    return right


def reference(options, suite, attempts, model, folder, totals):
    checkout = furnish(options.checkout, options.attempts, attempts, folder)
    environment = {
        "OPENAI_BASE_URL": model.environment["SCRIPTED_BASE_URL"],
        "OPENAI_API_KEY": "none",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    attempts = [attempt | {"variant": f"openai/{attempt['variant']}"} for attempt in attempts]

    def run(more):
        return reference_run(options.reference, checkout, attempts, environment | more, totals)

    if suite.service == "postgres":
        return anyio.run(reference_postgres, options.reference, suite, checkout, run, totals)
    # So that its `npx` finds the pinned server, and asks no registry.
    (checkout / "node_modules").symlink_to(suite.services["filesystem"].install().parents[1])
    return run({"npm_config_offline": "true"})


def slow_model(attempts, model, work):
    """Eight tasks at once, and then the one with the most turns alone."""
    recorded = [a for a in attempts if (a["service"], a["variant"]) == ("filesystem", "recorded")]
    eight, script = sorted(recorded, key=lambda attempt: len(attempt["calls"]))[:8], model.script
    model.script = lambda request: (time.sleep(SLOW_TURN), script(request))[1]
    together, alone = jumar_run(eight, work / "eight"), jumar_run(eight[-1:], work / "slowest")
    print(f"At {SLOW_TURN} s a turn: eight tasks at once {together.seconds:.1f} s, the slowest {alone.seconds:.1f} s")


def report(name, count, totals, right):
    floor = totals["servers and verifiers"]
    sides = [f"{side} {right[side]} right, overhead {(totals[side] - floor) / count:.2f} s" for side in right]
    print(f"{name}: {count} tasks at {floor / count:.2f} s of their own; {'; '.join(sides)}", flush=True)


def main(options, work):
    (work / "cache/jumar").mkdir(parents=True)  # So that the user's own checkout stays the installed one.
    for name in ("servers", "packs"):
        (user_cache_path("jumar") / name).mkdir(parents=True, exist_ok=True)
        (work / "cache/jumar" / name).symlink_to(user_cache_path("jumar") / name)
    attempts = read_attempts(options.attempts)
    model = replaying(checkout := furnish(options.checkout, options.attempts, attempts, work / "checkout"), attempts)
    os.environ.update(model.environment, XDG_CACHE_HOME=str(work / "cache"))
    load_pack("mcpmark").install(checkout)
    groups = defaultdict(lambda: defaultdict(list))
    for attempt in attempts:
        groups[attempt["service"]][attempt["variant"]].append(attempt)
    all_totals, all_right = Counter(), Counter()
    for service, variants in groups.items():
        (suite := load_suite(f"mcpmark/{service}")).prepare(suite.tasks())
        for variant, group in variants.items():
            totals = Counter(Jumar=jumar_run(group, out := work / f"{service}-{variant}").cpu)
            scores = {attempt.task.id: grade.score for attempt, grade in regrade(out)[0][1]}
            right = Counter(Jumar=sum(scores[attempt["id"]] == attempt["passes"] for attempt in group))
            anyio.run(bare, suite, group, totals)
            if options.reference:
                right["MCPMark"] = reference(options, suite, group, model, out.with_suffix(".reference"), totals)
            report(f"{service}, {variant}", len(group), totals, right)
            all_totals.update(totals)
            all_right.update(right)
    report("all", len(attempts), all_totals, all_right)
    slow_model(attempts, model, work)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("attempts", type=Path)
    parser.add_argument("--reference", metavar="PYTHON", type=os.path.abspath)
    with TemporaryDirectory() as work:
        main(parser.parse_args(), Path(work))
