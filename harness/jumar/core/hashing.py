import hashlib
import json
from typing import Any


def digest(value: Any) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys. Dataclasses count as their fields."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":"), default=vars).encode()).hexdigest()
