import fcntl
import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, get_args

import jsonlines
from pydantic import BaseModel, TypeAdapter

from jumar.core.budget import Spend
from jumar.core.errors import BadInput, InvalidEvidence
from jumar.ledger.events import FORMAT, Event, Reserve, Settle, Start

KINDS: dict[str, type[Event]] = {kind.__name__.lower(): kind for kind in get_args(Event)}
OPENING = b'{"kind":"start"'  # A first line that does not start so is somebody else's, not a torn one.
Kind = TypeVar("Kind", bound=Event)


class Ledger:
    """A JSON Lines file in which each line carries the SHA-256 of the line before it."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.head = ""
        self._by_kind: dict[type, list[Any]] = defaultdict(list)
        self._writer: jsonlines.Writer | None = None

    @classmethod
    def read(cls, path: Path) -> "Ledger":
        ledger = cls()
        with path.open("rb") as file:
            ledger._load(file)
        return ledger

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["Ledger"]:
        """The ledger, locked for appending. A last line that a crash cut short is dropped."""
        ledger = cls()
        with path.open("a+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise BadInput(f"another process is writing {path.parent}") from error
            file.truncate(ledger._load(file))
            ledger._writer = jsonlines.Writer(file, dumps=ledger._link, flush=True)
            try:
                yield ledger
            finally:
                os.fsync(file.fileno())

    def append(self, event: Event) -> None:
        assert self._writer, "the ledger was opened for reading"
        self._writer.write({"kind": type(event).__name__.lower(), "previous": self.head, "data": event})
        self._keep(event)

    def all(self, kind: type[Kind]) -> list[Kind]:
        return self._by_kind[kind]

    @property
    def start(self) -> Start:
        return self.all(Start)[0]

    @property
    def spend(self) -> Spend:
        calls = {reserve.call: reserve.spend for reserve in self.all(Reserve)}
        return sum((calls | {settle.call: settle.spend for settle in self.all(Settle)}).values(), Spend())

    def _keep(self, event: Event) -> None:
        self.events.append(event)
        self._by_kind[type(event)].append(event)

    def _link(self, line: dict[str, Any]) -> str:
        text = json.dumps(line, separators=(",", ":"), default=_fields)
        if line:  # jsonlines tries its encoder once, on an empty object.
            self.head = hashlib.sha256(text.encode()).hexdigest()
        return text

    def _load(self, file: BinaryIO) -> int:
        """Read the whole lines, checking the chain, and return their size in bytes."""
        file.seek(0)
        size = 0
        for number, raw in enumerate(file, 1):
            if not raw.endswith(b"\n") and (size or OPENING.startswith(raw[: len(OPENING)])):
                break
            try:
                line = json.loads(raw)
                if number == 1 and line["data"]["format"] != FORMAT:
                    raise BadInput(f"this ledger has format {line['data']['format']}, which needs a newer Jumar")
                chained = line["previous"] == self.head
                self._keep(_parser(line["kind"]).validate_python(line["data"]))
            except BadInput:
                raise
            except (ValueError, LookupError, TypeError, RecursionError) as error:
                raise InvalidEvidence(f"ledger.jsonl: line {number} is not a ledger event") from error
            if not chained:
                raise InvalidEvidence(f"ledger.jsonl: the line before line {number} was changed or dropped")
            self.head = hashlib.sha256(raw[:-1]).hexdigest()
            size += len(raw)
        return size


def _fields(value: object) -> dict[str, Any]:
    return value.model_dump() if isinstance(value, BaseModel) else vars(value)


@cache
def _parser(kind: str) -> TypeAdapter[Event]:
    return TypeAdapter(KINDS[kind])
