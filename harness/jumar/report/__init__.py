"""Results in words. Everything here is derived from a ledger."""

from jumar.report.breeding import Breeding
from jumar.report.lineage import Lineage
from jumar.report.page import page
from jumar.report.tally import Tally

__all__ = ["Breeding", "Lineage", "Tally", "page"]
