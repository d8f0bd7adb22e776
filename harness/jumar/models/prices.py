"""What a call costs, from litellm's bundled table. Importing litellm for it would take seconds."""

import json
import re
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from jumar.core.settings import Price

MILLION = 1e6
# Inspect's providers that litellm names differently.
LITELLM_NAMES = {"google": "gemini", "grok": "xai", "together": "together_ai", "fireworks": "fireworks_ai"}
_FIELDS = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}


@dataclass(frozen=True)
class Tariff:
    """`long` replaces `usual` for a prompt of more than `long_from` tokens."""

    usual: Price
    long: Price | None = None
    long_from: int = 0

    def cost(self, fresh: int, written: int, cache_read: int = 0, cache_write: int = 0) -> float:
        price = self.long if self.long and fresh + cache_read + cache_write > self.long_from else self.usual
        read, write = (price.input if rate is None else rate for rate in (price.cache_read, price.cache_write))
        return (fresh * price.input + written * price.output + cache_read * read + cache_write * write) / MILLION

    def most(self, prompt: int, written: int) -> float:
        return max(self.cost(prompt, written), self.cost(0, written, cache_write=prompt))


FREE = Tariff(Price(input=0, output=0))


def listed_tariff(model: str) -> Tariff | None:
    """The price of an Inspect model string at its own provider."""
    provider, _, name = model.removeprefix("openai-api/").removeprefix("litellm/").partition("/")
    provider = LITELLM_NAMES.get(provider, provider)
    entry = _table().get(f"{provider}/{name}") or _table().get(name, {})
    entry = _table().get(entry.get("alias_of", ""), entry)
    if not str(entry.get("litellm_provider")).startswith(provider) or "input_cost_per_token" not in entry:
        return None
    tier = next(filter(None, (re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key) for key in entry)), None)
    return Tariff(_price(entry), _price(entry, tier[1]), int(tier[2]) * 1000) if tier else Tariff(_price(entry))


def _price(entry: dict[str, Any], tier: str = "") -> Price:
    rates = {ours: entry.get(theirs + tier, entry.get(theirs)) for ours, theirs in _FIELDS.items()}
    return Price.model_validate({"output": 0} | {k: rate * MILLION for k, rate in rates.items() if rate is not None})


@cache
def _table() -> dict[str, dict[str, Any]]:
    path = distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")
    table: dict[str, dict[str, Any]] = json.loads(Path(str(path)).read_bytes())
    return table
