"""Events among calls."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Count:
    events: int
    calls: int

    @property
    def rate(self) -> float:
        return self.events / max(self.calls, 1)
