from dataclasses import dataclass


@dataclass(frozen=True)
class Spend:
    calls: int = 0
    tokens: int = 0
    usd: float = 0.0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.calls + other.calls, self.tokens + other.tokens, self.usd + other.usd)

    def __sub__(self, other: "Spend") -> "Spend":
        return Spend(self.calls - other.calls, self.tokens - other.tokens, self.usd - other.usd)

    def __str__(self) -> str:
        return f"{self.calls:,} calls, {self.tokens:,} tokens, ${self.usd:,.2f}"


@dataclass(frozen=True)
class Budget:
    """The most that one bundle may spend, over all its resumes. None is no limit."""

    usd: float | None = None
    tokens: int | None = None
    calls: int | None = None
    minutes: float | None = None

    @property
    def stated(self) -> bool:
        return self != Budget()

    def passed_by(self, spend: Spend) -> str | None:
        """The limit that `spend` is over, in words."""
        for unit, amount in vars(spend).items():
            if (limit := getattr(self, unit)) is not None and amount > limit:
                return f"{unit}={limit}"
        return None
