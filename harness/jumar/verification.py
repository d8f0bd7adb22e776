"""Recompute a bundle's hashes, grades and verdicts, with no model and no network."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet

from jumar.audit.live import decide_audit
from jumar.bundle import EPISODES, MANIFEST, TRAIL, Bundle
from jumar.core.episode import Episode, Slot
from jumar.core.errors import InvalidEvidence
from jumar.core.hashing import digest
from jumar.core.suite import Suite
from jumar.core.task import Task
from jumar.core.verdict import require_same
from jumar.evolve.duel import decide_between
from jumar.evolve.loop import Chain
from jumar.ledger.events import Decision, Milestone, Opened
from jumar.memory.shelf import check_stores
from jumar.player import Player
from jumar.seeds.trial import breed_and_measure
from jumar.suites import load_suite


@dataclass(frozen=True)
class Verified:
    episodes: int
    verdicts: int
    head: str


def verify(path: Path | str) -> Verified:
    """Raises InvalidEvidence, naming the first thing that differs."""
    with Bundle.read(Path(path)) as bundle:
        ledger = bundle.ledger
        if not bundle.sealed:
            raise InvalidEvidence(f"{MANIFEST} is missing; if the run was cut off, repeat its command to finish it")
        bundle.check_manifest()
        for hash in ledger.start.scaffolds:
            bundle.scaffold(hash)
        require_same("the hash of seeds/", ledger.start.seeds, digest(bundle.seeds()))
        planned = [task for task in ledger.all(Task) if task.splits]  # Traps are in no split.
        require_same("the hash of the tasks", ledger.start.tasks, digest(planned))
        suite = load_suite(ledger.start.suite, ledger.all(Opened)[0].provenance.get("suite"))
        _regrade(bundle, suite)
        _check_table(bundle)
        check_stores(bundle)
        if ledger.start.command == "evolve":
            Chain(bundle, Player(ledger), suite)
        elif ledger.start.command == "compare":
            for decision in ledger.all(Decision):
                require_same("the comparison", decision, decide_between(bundle, Player(ledger), suite))
        elif ledger.start.command == "seeds":
            breed_and_measure(bundle, Player(ledger), suite)
        else:
            for decision in ledger.all(Decision):
                require_same("the audit", decision, decide_audit(bundle, Player(ledger), suite))
        verdicts = sum(len(decision.verdicts) for decision in ledger.all(Decision)) + len(ledger.all(Milestone))
        return Verified(len(ledger.all(Episode)), verdicts, ledger.head)


def _regrade(bundle: Bundle, suite: Suite) -> None:
    tasks = {task.id: task for task in bundle.ledger.all(Task)}
    scored: dict[Slot, Episode] = {}
    for episode in bundle.ledger.all(Episode):
        if episode.slot.task not in tasks:
            raise InvalidEvidence(f"episode {episode.slot}: the ledger does not hold its task")
        earlier = scored.get(episode.slot)
        only_learnt = earlier and earlier.learning and not earlier.learnt and earlier.record == episode.record
        if earlier and not only_learnt:
            raise InvalidEvidence(f"episode {episode.slot} was played again after it had a score")
        if episode.score is not None:
            scored[episode.slot] = episode
        require_same(f"episode {episode.slot}", episode.grade, suite.grade(tasks[episode.slot.task], episode.record))


def _check_table(bundle: Bundle) -> None:
    try:
        rows = pyarrow.parquet.ParquetFile(bundle.folder / EPISODES).read().to_pylist()
    except (OSError, ValueError) as error:
        raise InvalidEvidence(f"{EPISODES} cannot be read: {error}") from error
    if rows != bundle.rows():
        raise InvalidEvidence(f"{EPISODES} does not match the ledger")
    if (trail := bundle.folder / TRAIL).exists() and trail.read_bytes() != bundle.trail().encode():
        raise InvalidEvidence(f"{TRAIL} does not match the ledger")
