"""What is counted over time: which endings are events, among which calls."""

from collections.abc import Sequence
from dataclasses import dataclass

from audit.core.errors import AuditError, not_one_of
from audit.endings.states import CAUSES, CAUSES_OF, GENERATED, INTERRUPTED, STATES

_EVENTS = {
    "truncated": CAUSES_OF["incomplete_limit"],
    "interrupted": INTERRUPTED,
    "no_reason": ("not_logged",),
    "suspected": (),
    **{cause: (cause,) for cause in CAUSES},
    **{state: CAUSES_OF[state] for state in STATES},
}


@dataclass(frozen=True)
class Metric:
    name: str

    def __post_init__(self) -> None:
        if self.name not in _EVENTS:
            raise AuditError(f"--metric: {not_one_of('metric', self.name, _EVENTS)}")

    @property
    def events(self) -> tuple[str, ...]:
        return _EVENTS[self.name]

    @property
    def totals(self) -> tuple[str, ...]:
        """Calls that generated nothing are in the total only when they are what is being counted."""
        return GENERATED if {*self.events} <= {*GENERATED} else CAUSES

    @property
    def is_about_limits(self) -> bool:
        return {*self.events} <= {*CAUSES_OF["incomplete_limit"]}


TRUNCATED = Metric("truncated")


def metrics_named(names: Sequence[str] = ()) -> list[Metric]:
    return [Metric(name) for name in dict.fromkeys(names or ("truncated", "interrupted"))]
