"""The benchmarks. A family is a package with a `PACK` and a `load(name)`, imported when it is asked for."""

from importlib import import_module

from jumar.core.errors import unknown
from jumar.core.suite import Suite
from jumar.packs import Pack

FAMILIES = {
    "bfcl": ("requests", "multi_turn_base"),
    "crossep": ("filesystem", "vehicle", "trading", "travel", "all"),
    "tau2": ("airline", "retail", "telecom"),
}
NAMES = [f"{family}/{member}" for family, members in FAMILIES.items() for member in members]


def load_suite(name: str) -> Suite:
    if name not in NAMES:
        raise unknown("suite", name, NAMES)
    family, member = name.split("/")
    suite: Suite = import_module(f"jumar.suites.{family}").load(member)
    return suite


def load_pack(name: str) -> Pack:
    if name not in FAMILIES:
        raise unknown("pack", name, FAMILIES)
    pack: Pack = import_module(f"jumar.suites.{name}").PACK
    return pack
