"""Events among calls."""

from dataclasses import dataclass

_LEAST_GAP, _LEAST_RATIO, _LARGE_GAP = 0.0005, 1.2, 0.05  # between two rates, for a change to matter


@dataclass(frozen=True)
class Count:
    events: int
    calls: int

    @property
    def rate(self) -> float:
        return self.events / max(self.calls, 1)


def is_material(before: float, after: float) -> bool:
    low, high = sorted((before, after))
    return high - low >= _LARGE_GAP or (high >= _LEAST_RATIO * low and high - low >= _LEAST_GAP)
