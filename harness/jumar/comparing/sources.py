"""Read a run from a bundle, an Inspect log, the results of tau2, BFCL or MCPMark, or a table."""

import gzip
import re
from dataclasses import replace
from pathlib import Path

from jumar.comparing.bfcl import from_bfcl
from jumar.comparing.mcpmark import read_mcpmark, run_folders
from jumar.comparing.runs import Run, choose, from_episodes, in_orders, priced
from jumar.comparing.tables import read_table
from jumar.core.episode import episode_prices
from jumar.core.errors import BadInput
from jumar.core.hashing import digest
from jumar.core.settings import NO_MEMORY
from jumar.core.strict import explained
from jumar.core.task import HELDOUT, Task
from jumar.paired import tally
from jumar.suites.bfcl.results import holds_results


def read_run(source: str | Path) -> Run:
    """`PATH@NAME` picks a system of a table, a scaffold of a campaign, or a scorer of an Inspect log."""
    path, pick = Path(source), None
    cuts = [(str(source)[: at.start()], str(source)[at.end() :]) for at in re.finditer("@", str(source))]
    if not path.exists():
        path, pick = next(((Path(file), name) for file, name in cuts if file and Path(file).exists()), (path, None))
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".json", ".jsonl") and not _is_inspect_log(path):
        if holds_results(path):
            return from_bfcl(path, pick)
        if suffix == ".json":
            return _from_tau2(path)
    if path.is_dir() and run_folders(path):
        return read_mcpmark(path, pick)
    if path.is_dir() or suffix == ".zip":
        return _from_bundle(path, pick)
    with explained(path):
        _refuse_part_of_a_sequence(path)
        if suffix in (".xlsx", ".xls", ".ods", ".jsonl"):
            raise BadInput("a table is CSV or Parquet; save it as one of those")
        return _from_inspect(path, pick) if suffix in (".eval", ".json") else read_table(path, pick)


def _refuse_part_of_a_sequence(path: Path) -> None:
    """A bundle's table and logs do not say which episodes a memory tied together."""
    folder = path.absolute().parent.parent if path.suffix == ".eval" else path.absolute().parent
    if (path.suffix == ".eval" or path.name == "episodes.parquet") and any(folder.glob("memory/*.*.sqlite")):
        raise BadInput(f"a memory ties its episodes together, which only the whole bundle shows; name {folder}")


def _is_inspect_log(path: Path) -> bool:
    with explained(path), (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        try:
            return bool(re.search(rb'"eval"\s*:\s*\{', file.read(400)))
        except EOFError:
            return False


def _from_bundle(path: Path, pick: str | None) -> Run:
    from jumar.bundle import Bundle
    from jumar.ledger.events import Opened, suite_versions
    from jumar.player import latest_episodes
    from jumar.report import Lineage

    with Bundle.read(path) as bundle, explained(path):
        ledger, start = bundle.ledger, bundle.ledger.start
    tasks, episodes, system = ledger.all(Task), list(latest_episodes(ledger).values()), start.scaffolds[0]
    if start.command not in ("run", "evolve"):
        what = "itself a comparison" if start.command == "compare" else "not a run or a campaign"
        raise BadInput(f"{path} is {what}; its report.html has its result")
    if start.command == "evolve":  # Its other episodes were chosen as it went, so only these are a fair sample.
        systems = {"start": system, "champion": Lineage(ledger).champion}
        system = systems[choose("system", pick or "champion", systems)]
        tasks = [task for task in tasks if HELDOUT in task.splits]
        episodes = [e for e in episodes if (e.slot.stage, e.slot.scaffold) == (HELDOUT, system)]
    run, opened = from_episodes(f"{path.name}@{pick}" if pick else path.name, episodes), ledger.all(Opened)[-1]
    settings = opened.settings
    return replace(
        in_orders(run, start, episodes),
        scores=run.scores.expecting([task.id for task in tasks], start.trials),
        prices=episode_prices(episodes),
        clusters={task.id: task.cluster for task in tasks if task.cluster},
        versions={
            "suite": start.suite,
            "suite version": start.suite_version,
            **suite_versions(ledger.all(Opened)),
            **({"held-out set": digest(sorted(t.id for t in tasks))} if start.command == "evolve" else {}),
            **{f"task {t.id}": t.hash for t in tasks},
        },
        about={
            "model": settings.model,
            "agent": settings.agent,
            "memory": (settings.memory or NO_MEMORY) + (f", frozen as {start.frozen[:8]}" if start.frozen else ""),
            "scaffold": system[:8],
            "code": opened.provenance["code"][:8],
            **{f"{role} model": name for role, name in settings.roles.items()},
        },
    )


def _from_tau2(path: Path) -> Run:
    from jumar.suites.tau2.results import read_results

    results = read_results(path)
    rows, tasks, info = results.scores(), results.tasks_by_id(), results.info
    return Run(
        path.name,
        tally((row.task, row.score) for row in rows).evened().expecting(list(tasks), 1),
        priced({"usd": [(row.task, row.cost) for row in rows]}),
        versions={"suite": results.suite, **{f"tau2 task {id}": task.hash for id, task in tasks.items()}},
        about={"model": str(info.agent_info.llm), "user model": str(info.user_info.llm)},
    )


def _from_inspect(path: Path, scorer: str | None) -> Run:
    from jumar.run.logs import read_log

    log = read_log(path)
    scorer = choose("scorer", scorer, {name for sample in log.samples for name in sample.scores} or {""})
    scores = tally((sample.task, sample.score(scorer)) for sample in log.samples)
    return Run(
        path.name,
        scores.expecting(log.planned, log.epochs),
        priced({"tokens": [(sample.task, sample.tokens) for sample in log.samples]}),
        versions={"Inspect task version": log.version, **{f"sample {s.task}": s.hash for s in log.samples}},
        about={"model": log.model, "Inspect task": log.task, "scorer": scorer},
    )
