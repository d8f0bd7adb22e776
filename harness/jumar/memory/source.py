"""Find a store from its own file, a bundle, `BUNDLE@SEQUENCE`, or `BUNDLE@SEQUENCE.TRIAL`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jumar.bundle import Bundle
from jumar.core.errors import BadInput, InvalidEvidence, unknown
from jumar.ledger.events import Opened
from jumar.memory.orders import Order, orders
from jumar.memory.shelf import check_stores, read_store, store_path


def read_source(source: str) -> tuple[str | None, bytes]:
    """The memory that wrote a finished store, where known, and the store's bytes."""
    with found_store(source, finished=True) as (writer, path):
        return writer, path.read_bytes()


@contextmanager
def found_store(source: str, finished: bool) -> Iterator[tuple[str | None, Path]]:
    """The memory that wrote it, where known, and its file, checked."""
    cuts = [(source, ""), *((source[: at.start()], source[at.end() :]) for at in re.finditer("@", source))]
    path, pick = next(((Path(file), pick) for file, pick in cuts if Path(file).exists()), (Path(source), ""))
    if path.is_file() and path.suffix.lower() != ".zip":
        read_store(path)
        yield None, path
        return
    with Bundle.read(path) as bundle:
        order = _picked(bundle, path, pick)
        check_stores(bundle, whole=bundle.sealed)
        store = store_path(bundle, order.name)
        if not store.exists() or (finished and read_store(store).episodes < len(order.slots)):
            raise InvalidEvidence(f"{path} has not finished the sequence {order.name}; repeat its command to resume")
        yield bundle.ledger.all(Opened)[-1].settings.memory, store


def _picked(bundle: Bundle, path: Path, pick: str) -> Order:
    if not bundle.ledger.start.learns:
        raise BadInput(f"{path} has no memory of its own; run it with --memory")
    planned, names = orders(bundle.ledger.start), list(bundle.ledger.start.sequences)
    named = {order.name: order for order in planned} | {order.sequence: order for order in planned if order.trial == 1}
    if not pick and len(names) > 1:
        raise BadInput(f"{path} has a memory for each of {', '.join(names)}; pick one, as {path}@{names[0]}")
    if not (order := named.get(pick or names[0])):
        raise unknown(f"sequence of {path}", pick, named)
    return order
