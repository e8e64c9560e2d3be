"""A route's calls as arrays in order of time, and the slices that they fall into. Times are seconds since 1970."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from audit.core.counts import Count
from audit.core.times import DAY
from audit.detection.calls.metrics import Metric
from audit.endings.states import CAUSES, GENERATED, UNKNOWN
from audit.stats.sampling import evened, thinned
from audit.stats.stretches import Flags

Numbers = NDArray[Any]
BACKENDS = ("model_alias", "provider_family")
ATTEMPT, RELEASE, TENANT = "fallback_attempt", "release", "tenant"
USER, HOUR_OF_DAY = "user_key", "hour_of_day"


@dataclass(frozen=True)
class Condition:
    dimension: Annotated[str, "`model_alias`, `provider_family`, `fallback_attempt` or a label's name."]
    value: Annotated[str, "Its value."]


Slice = tuple[Condition, ...]  # the most telling condition comes first; with none, it is the whole route


@dataclass(frozen=True)
class Dimension:
    values: list[str]
    codes: NDArray[np.int32]  # by row id: the value's place in the list, from 1, or 0 for no value

    @cached_property
    def code_of(self) -> dict[str, int]:
        return {value: code for code, value in enumerate(self.values, 1)}


@dataclass(frozen=True, eq=False)
class Calls:
    route_id: str
    dimensions: dict[str, Dimension]
    row_ids: Numbers
    seconds: Numbers  # 0 where not logged
    causes: Numbers  # places in CAUSES
    statuses: Numbers
    lengths: Numbers  # the tokens that count against the cap; here and below, 0 where not logged
    caps: Numbers
    inputs: Numbers
    reasoning: Numbers
    latencies: Numbers
    windows: Numbers  # the context window of its model
    weights: Numbers  # the calls that each stands for
    is_retry: Flags
    is_unreported: Flags  # it hit a limit, though its stop reason does not say so
    events: Flags  # set by `counted`
    _codes: dict[str, Numbers] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.seconds)

    def take(self, which: Flags | Numbers | slice) -> "Calls":
        which = np.flatnonzero(which) if isinstance(which, np.ndarray) and which.dtype == np.bool_ else which
        return replace(self, _codes={}, **{name: getattr(self, name)[which] for name in _ARRAYS})

    def has_cause(self, causes: Sequence[str]) -> Flags:
        is_wanted: Flags = np.array([cause in causes for cause in CAUSES]).take(self.causes)
        return is_wanted

    def counted(self, metric: Metric, *, as_logged: bool = False) -> "Calls":
        """The calls in a metric's total, with its events. A truncation is one however it was logged.

        A sampled log is made an even sample, in which a row with no event may come several times.
        """
        calls = self._responses if metric.totals == GENERATED else self
        events = calls.has_cause(metric.events)
        if metric.name in ("truncated", "suspected") and not as_logged:
            events |= calls.is_unreported
        calls = replace(calls, events=events)
        if not len(calls) or not np.ptp(calls.weights):
            return calls
        places, weights = evened(calls.weights, events, calls.seconds // DAY)
        return replace(calls.take(places), weights=weights)

    def for_searching(self) -> "Calls":
        """Of counted calls: few enough that the repeats in an even sample cannot look like a change."""
        is_repeat = np.concatenate([[False], self.row_ids[1:] == self.row_ids[:-1]])
        return self.take(thinned(is_repeat, self.events, self.seconds // DAY)) if is_repeat.any() else self

    def stand_for(self, row_ids: Numbers) -> int:
        """How many calls these events stand for."""
        return round(float(self.weights[self.events & np.isin(self.row_ids, row_ids)].sum(dtype=np.float64)))

    @cached_property
    def _responses(self) -> "Calls":
        is_response = self.has_cause(GENERATED)
        return replace(self) if is_response.all() else self.take(is_response)

    @cached_property
    def is_unknown(self) -> Flags:
        return self.has_cause(UNKNOWN)

    @property
    def is_known(self) -> Flags:
        """Whether the logs show if it is an event."""
        return self.events | ~self.is_unknown

    @property
    def fills_window(self) -> Flags:
        fills: Flags = (self.windows > 0) & (self.lengths > 0) & (self.inputs + self.lengths >= self.windows - 2)
        return fills

    def codes(self, dimension: str) -> Numbers:
        if dimension not in self._codes:
            self._codes[dimension] = self.dimensions[dimension].codes[self.row_ids]
        return self._codes[dimension]

    def condition(self, dimension: str, code: int) -> Condition:
        return Condition(dimension, self.dimensions[dimension].values[code - 1])

    def members(self, slice: Slice) -> Flags:
        found = np.ones(len(self), np.bool_)
        for condition in slice:
            found &= self.codes(condition.dimension) == self.dimensions[condition.dimension].code_of[condition.value]
        return found

    def span(self, since: float, until: float) -> slice:
        return slice(*np.searchsorted(self.seconds, [since, until]).tolist())

    def between(self, since: float, until: float) -> Flags:
        found = np.zeros(len(self), np.bool_)
        found[self.span(since, until)] = True
        return found

    def count(self, among: Flags) -> "Count":
        return Count(int(np.count_nonzero(self.events & among)), int(np.count_nonzero(among)))


@dataclass(frozen=True)
class Rate:
    """A count with its window, since no rate is shown without one."""

    count: Count
    since: float
    until: float


_ARRAYS = [item.name for item in fields(Calls)][2:-1]


def joined(routes: Sequence[Calls]) -> Calls:
    """Several routes' calls as one series, under the last one's name."""
    order = np.argsort(np.concatenate([calls.seconds for calls in routes]), kind="stable")
    arrays = {name: np.concatenate([getattr(calls, name) for calls in routes])[order] for name in _ARRAYS}
    return replace(routes[-1], _codes={}, **arrays)  # type: ignore[arg-type]


def commonest(values: Numbers) -> int:
    """0 if there are none."""
    found, counts = np.unique(values, return_counts=True)
    return int(found[counts.argmax()]) if len(found) else 0


def as_where(slice: Sequence[Condition]) -> dict[str, str]:
    return {condition.dimension: condition.value for condition in slice}
