"""Each domain's tools and database, loaded once, and the cheap copy of them that an episode gets."""

import json
import re
import tomllib
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from types import MethodType, SimpleNamespace
from typing import Any, get_args

from jumar.core.transcript import Tool
from jumar.suites.tau2.modules import pack_module
from jumar.suites.tau2.pack import data_file
from jumar.suites.tau2.rubric import Side
from jumar.suites.tau2.table import Table, View

Functions = dict[str, Callable[..., Any]]
State = dict[str, Any]  # The rows that an episode may have changed, as plain data.


class Domain(ABC):
    """An `instance` is the pack's object that holds both sides' toolkits and keeps them in step."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.code = pack_module(f"tau2.domains.{name}.environment")
        # The tools store arguments unchecked, such as `2.0` in an int field, and then dump the row.
        warnings.filterwarnings("ignore", "Pydantic serializer warnings")

    @abstractmethod
    def instance(self) -> Any: ...

    @abstractmethod
    def state(self, instance: Any) -> State: ...

    def original(self, row: str) -> Any:
        """A row that a `State` leaves out, as it is in the database file."""
        return None

    @property
    @abstractmethod
    def policy(self) -> str: ...

    @cached_property
    def owners(self) -> dict[str, str]:
        """The customer that each record belongs to, both by `key_of`. A customer's own record is among them."""
        return {key_of(record): key_of(customer) for record, customer in self._ownership()}

    @abstractmethod
    def _ownership(self) -> Iterator[tuple[str, str]]: ...

    @cached_property
    def functions(self) -> dict[Side, Functions]:
        """Each side's tools, unbound, in the order that they are offered."""
        return {side: dict(toolkit._func_tools) for side, toolkit in toolkits(self.instance()).items()}

    @cached_property
    def writes(self) -> set[str]:
        return {name for side in self.functions.values() for name, tool in side.items() if _is_write(tool)}

    @cached_property
    def tools(self) -> dict[Side, tuple[Tool, ...]]:
        describe = pack_module("tau2.environment.tool").as_tool
        return {
            side: tuple(
                Tool(**describe(MethodType(tool, self)).openai_schema["function"], writes=_is_write(tool))
                for tool in tools.values()
            )
            for side, tools in self.functions.items()
        }


class Tabular(Domain):
    """Thousands of rows by key, of which an episode touches a few."""

    def __init__(self, name: str, toolkit: str, database: str) -> None:
        super().__init__(name)
        self.toolkit = getattr(self.code, toolkit)
        rows = json.loads(data_file(f"domains/{name}/db.json").read_bytes())
        fields = getattr(self.code, database).model_fields
        self.tables = {table: Table(get_args(field.annotation)[1], rows[table]) for table, field in fields.items()}

    def instance(self) -> Any:
        views = SimpleNamespace(**{name: View(table) for name, table in self.tables.items()})
        return self.code.Environment(self.name, "", self.toolkit(views))

    def state(self, instance: Any) -> State:
        return {
            f"{table}/{key}": row.model_dump(warnings=False)
            for table, view in vars(instance.tools.db).items()
            for key, row in view.touched.items()
        }

    def original(self, row: str) -> Any:
        table, key = row.split("/", 1)
        return self.tables[table].fresh(key).model_dump() if key in self.tables[table].rows else None

    @property
    def policy(self) -> str:
        return data_file(f"domains/{self.name}/policy.md").read_text(encoding="utf-8")

    def _ownership(self) -> Iterator[tuple[str, str]]:
        for table in self.tables.values():
            yield from ((key, row["user_id"]) for key, row in table.rows.items() if "user_id" in row)


class Retail(Tabular):
    """Adds `get_item_details`, which 1.0.1 has and the wheel lacks."""

    @cached_property
    def functions(self) -> dict[Side, Functions]:
        def get_item_details(self: Any, item_id: str) -> Any:
            for product in self.db.products.values():
                if item_id in product.variants:
                    return product.variants[item_id]
            raise ValueError("Item not found")

        tools = list(super().functions["assistant"].values())
        sibling = self.toolkit.get_product_details
        # 1.0.1 describes it in its sibling's words, with the two nouns exchanged.
        exchanged = {"a product": "an item", "product": "item", "item": "product"}
        get_item_details.__doc__ = re.sub("|".join(exchanged), lambda noun: exchanged[noun[0]], sibling.__doc__)
        get_item_details.__qualname__ = f"{self.toolkit.__name__}.get_item_details"  # Argument errors quote it.
        tools.insert(tools.index(sibling) + 1, get_item_details)
        return {"assistant": {tool.__name__: tool for tool in tools}}


class Telecom(Domain):
    """Two small databases, the carrier's and the phone's, which the tools scan. An episode gets its own."""

    def __init__(self) -> None:
        super().__init__("telecom")
        self.carrier = self.code.TelecomDB.model_validate(self._read("db.toml"))
        # No function writes to a plan or a device, so episodes share those.
        self.carrier_rows = self.carrier.model_dump() | {"plans": self.carrier.plans, "devices": self.carrier.devices}
        self.phone_rows = self._read("user_db.toml")
        # The tools assign hundreds of fields an episode, and pydantic's hook only notes which.
        pack_module("tau2.utils.pydantic_utils").BaseModelNoExtra.__setattr__ = object.__setattr__

    def instance(self) -> Any:
        phone = self.code.TelecomUserTools(self.code.TelecomUserDB.model_validate(self.phone_rows))
        # The class holds one VPN object, and breaking the VPN would break it for every later episode.
        phone.default_vpn_details = phone.default_vpn_details.model_copy()
        carrier = self.code.TelecomTools(self.code.TelecomDB.model_validate(self.carrier_rows))
        return self.code.TelecomEnvironment(self.name, "", carrier, phone)

    def state(self, instance: Any) -> State:
        # A customer changes only by gaining a bill, which shows among the bills.
        carrier = instance.tools.db
        return {
            "lines": [vars(line).copy() for line in carrier.lines],
            "bills": [vars(bill) | {"line_items": list(map(vars, bill.line_items))} for bill in carrier.bills],
            **instance.user_tools.db.model_dump(),
        }

    @property
    def policy(self) -> str:
        return str(self.code.get_environment(self.carrier, self.code.TelecomUserDB()).policy)

    def _ownership(self) -> Iterator[tuple[str, str]]:
        for customer in self.carrier.customers:
            for record in (customer.customer_id, *customer.line_ids, *customer.bill_ids):
                yield record, customer.customer_id

    def _read(self, file: str) -> dict[str, Any]:
        return tomllib.loads(data_file(f"domains/telecom/{file}").read_text(encoding="utf-8"))


@cache
def load_domain(name: str) -> Domain:
    if name == "telecom":
        return Telecom()
    return Retail(name, "RetailTools", "RetailDB") if name == "retail" else Tabular(name, "AirlineTools", "FlightDB")


def key_of(id: Any) -> str:
    """An id in the form in which it is looked for in speech."""
    return str(id).lower().lstrip("#")


def toolkits(instance: Any) -> dict[Side, Any]:
    if instance.user_tools:
        return {"assistant": instance.tools, "user": instance.user_tools}
    return {"assistant": instance.tools}


def _is_write(tool: Callable[..., Any]) -> bool:
    return getattr(tool, "__tool_type__", None) == "write"
