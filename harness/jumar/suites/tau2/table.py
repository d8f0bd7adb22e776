"""A large table that every episode shares, and one episode's view of it."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from pydantic import BaseModel


class Table:
    """Rows as the database file has them. A row becomes a model only when it is asked for."""

    def __init__(self, model: type[BaseModel], rows: Mapping[str, Any]) -> None:
        self.model, self.rows = model, rows

    def fresh(self, key: str) -> BaseModel:
        return self.model.model_validate(self.rows[key])

    @cached_property
    def shared(self) -> dict[str, BaseModel]:
        return {key: self.fresh(key) for key in self.rows}


class View:
    """The part of `dict` that the tools use.

    A row fetched by key is the episode's own copy, so only `touched` can differ from the table.
    A scan sees shared rows, which is safe because no tool writes to a row that it found by scanning.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        self.touched: dict[str, BaseModel] = {}

    def __contains__(self, key: str) -> bool:
        return key in self.table.rows or key in self.touched

    def __getitem__(self, key: str) -> BaseModel:
        if key not in self.touched:
            self.touched[key] = self.table.fresh(key)
        return self.touched[key]

    def __setitem__(self, key: str, row: BaseModel) -> None:
        self.touched[key] = row

    def items(self) -> Iterator[tuple[str, BaseModel]]:
        return iter((self.table.shared | self.touched).items())

    def values(self) -> Iterator[BaseModel]:
        return iter((self.table.shared | self.touched).values())
