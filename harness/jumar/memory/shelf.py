"""A bundle's stores. An episode's changes are in its own ledger line, so a store can always be derived again."""

from collections.abc import Iterator
from pathlib import Path

from jumar.bundle import Bundle
from jumar.core.episode import Changes, Slot
from jumar.core.errors import InvalidEvidence
from jumar.memory import database
from jumar.memory.contents import Contents
from jumar.memory.interface import Memory
from jumar.memory.orders import orders
from jumar.memory.store import MemoryStore
from jumar.packs import file_hash
from jumar.player import latest_episodes

FOLDER, FROZEN = "memory", "frozen"


def store_path(bundle: Bundle, name: str) -> Path:
    return bundle.folder / FOLDER / f"{name}.sqlite"


def read_store(path: Path) -> Contents:
    with database.transaction(path) as file:
        return database.read(file, path)[1]


def open_stores(bundle: Bundle, memory: Memory, frozen: bytes | None) -> dict[str, MemoryStore]:
    """Each store by name, brought up to the ledger: a crash may have come between a ledger line and its commit."""
    if frozen:
        if not (path := store_path(bundle, FROZEN)).exists():
            database.place(path, frozen)
        return {FROZEN: memory.open(path, frozen=True)}
    stores = {}
    for name, history in _histories(bundle):
        stores[name] = store = memory.open(store_path(bundle, name))
        for slot, changes in history[store.episodes :]:
            store.commit(changes, str(slot))
    return stores


def check_stores(bundle: Bundle, whole: bool = True) -> None:
    """Each store must be what the ledger gives. Unless `whole`, it may be behind the ledger, or absent."""
    frozen, path = bundle.ledger.start.frozen, store_path(bundle, FROZEN)
    if frozen and (file_hash(path) != frozen if path.exists() else whole):
        raise InvalidEvidence(f"the memory store {path} is not the one that the run started with")
    for name, history in _histories(bundle):
        if not (path := store_path(bundle, name)).exists():
            if whole and history:
                raise InvalidEvidence(f"the memory store {path} is missing")
            continue
        try:
            stored, derived = read_store(path), Contents()
            for slot, changes in history if whole else history[: stored.episodes]:
                derived.advance(derived.effect(changes, str(slot)), changes.time)
            if stored != derived:
                raise InvalidEvidence(f"the memory store {path} does not match the ledger")
        except InvalidEvidence as error:
            if bundle.sealed:
                raise
            raise InvalidEvidence(f"{error}; move it away, and resuming rebuilds it from the ledger") from error


def _histories(bundle: Bundle) -> Iterator[tuple[str, list[tuple[Slot, Changes]]]]:
    """What each store has committed, in order."""
    latest = latest_episodes(bundle.ledger)
    for order in orders(bundle.ledger.start) if bundle.ledger.start.learns else ():
        played = [latest[slot] for slot in order.slots if slot in latest]
        history = [(e.slot, e.learning.changes) for e in played if e.learning and e.learnt]
        if tuple(e.slot for e in played) != order.slots[: len(played)] or not all(e.learnt for e in played[:-1]):
            raise InvalidEvidence(f"ledger.jsonl: the sequence {order.name} went on past a task that it had not learnt")
        yield order.name, history
