"""The append-only record from which a bundle's champion, spend and resume state are derived."""

from jumar.ledger.chain import Ledger

__all__ = ["Ledger"]
