"""A measured figure beside the range that it should lie in."""

import math
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    name: str
    value: float  # NaN where there was nothing to measure, which meets no target
    low: float = 0.0
    high: float = 100.0

    @property
    def met(self) -> bool:
        return self.low <= self.value <= self.high

    def __str__(self) -> str:
        bound = f">= {self.low:g}" if self.low else f"<= {self.high:g}"
        value = "none" if math.isnan(self.value) else f"{self.value:.3g}"
        return f"{self.name:64}{value:>7}  {bound:9}{'met' if self.met else 'MISSED'}"


def percent(flags: Iterable[object]) -> float:
    outcomes = [bool(flag) for flag in flags]
    return 100 * sum(outcomes) / len(outcomes) if outcomes else math.nan
