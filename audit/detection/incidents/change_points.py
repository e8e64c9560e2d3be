"""The one detector: when did the rate of a yes-or-no series change? Times are seconds since 1970."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from audit.core.counts import is_material
from audit.core.times import DAY, HOUR
from audit.detection.calls.arrays import Calls, Numbers
from audit.stats.arrays import dense
from audit.stats.changepoints import Detection, detect, discoveries, refine_onset
from audit.stats.stretches import SURE, Flags, rise, strongest_stretch

_BUCKETS = ((3 * HOUR, 60), (12 * HOUR, 300), (2 * DAY, 900), (120 * DAY, HOUR), (730 * DAY, 3 * HOUR))
_WORTH_A_SEARCH = 14  # below this deviance the detector finds nothing, so it is not run
_RECENT_ALPHA = 0.001
_SHARP_BUCKETS = 12
_FEW_CALLS = 100  # in a quiet series, a range of many buckets is still only so many calls wide


@dataclass(frozen=True)
class Moment:
    """A best estimate, and its 95% range."""

    best: float
    earliest: float
    latest: float

    @property
    def width(self) -> float:
        return self.latest - self.earliest

    def meets(self, other: "Moment", slack: float = 0) -> bool:
        return self.earliest <= other.latest + slack and other.earliest <= self.latest + slack


@dataclass(frozen=True)
class Change:
    """The old rate held from ``since``. The new one holds from ``settled``, later than the onset only for a ramp."""

    direction: int
    onset: Moment
    since: float
    settled: float
    until: float = math.inf


@dataclass(frozen=True)
class Scan:
    changes: tuple[Change, ...] = ()
    p_value: float = 1.0
    recent: Change | None = None  # a rise in the last two buckets, too young for the main search
    recent_p_value: float = 1.0
    dispersion: float = 1.0
    spikes: tuple[tuple[float, float], ...] = ()  # each with its start and its end
    possible_cycles: tuple[tuple[float, float], ...] = ()


def bucket_width(span: float) -> int:
    return next((width for longest, width in _BUCKETS if span <= longest), 12 * HOUR)


def bucketed(seconds: Numbers, events: Flags, start: float, width: float) -> tuple[Numbers, Numbers]:
    """The calls and the events in each bucket."""
    place = ((seconds - start) // width).astype(np.int64)
    return np.bincount(place), dense(place, events)


def scan(seconds: Numbers, events: Flags, newest: float) -> Scan:
    """``newest`` is when the logs end, so that "the last two hours" are the same for every series."""
    if not events.any() or events.all() or strongest_stretch(events) < _WORTH_A_SEARCH:
        return Scan()
    width = bucket_width(seconds[-1] - seconds[0])
    start, found = _detected(seconds, events, width)

    def time(index: int) -> float:
        return start + index * width

    # A change in the middle of a bucket shows at that bucket or the next.
    changes = [
        Change(
            item.direction, Moment(time(item.index), time(item.earliest - 1), time(item.latest + 1)), 0, time(item.end)
        )
        for item in found.changes
    ]
    lately, step = seconds > newest - 28 * DAY, min(width, HOUR)
    origin, latest = (
        _detected(seconds[lately], events[lately], step) if width > HOUR and lately.any() else (start, found)
    )
    began = origin + latest.recent_start * step
    return Scan(
        tuple(changes),
        found.p_value,
        Change(1, Moment(began, began - step, began + 2 * step), 0, began),
        latest.recent_p_value if seconds[-1] > newest - 2 * HOUR else 1.0,
        max(found.dispersion, 1),
        tuple((time(i), time(i + 1)) for i in found.spikes),
        tuple((time(first), time(last)) for first, last in found.possible_cycles),
    )


def significant(scans: Sequence[Scan], untested: int = 0) -> list[Scan]:
    """Each scan with only the changes that stand out among all these series, and ``untested`` plainly steady ones."""
    changed = discoveries([item.p_value for item in scans] + [1.0] * untested)
    rising = discoveries([item.recent_p_value for item in scans] + [1.0] * untested)
    kept = []
    for item, has_changed, is_rising in zip(scans, changed, rising, strict=False):
        changes = list(item.changes) if has_changed else []
        if (recent := item.recent) and is_rising and item.recent_p_value < _RECENT_ALPHA:
            last = changes[-1] if changes else None
            if not (
                last
                and last.direction > 0
                and max(last.onset.latest, last.settled) >= recent.onset.best - recent.onset.width
            ):
                changes = [*(change for change in changes if change.onset.best < recent.onset.best), recent]
        kept.append(replace(item, changes=tuple(changes)))
    return kept


def dated(found: Scan, seconds: Numbers, events: Flags) -> list[Change]:
    """A scan's changes, with each sharp one dated from the calls around it."""
    kept: list[Change] = []
    for change in _bounded(found.changes, seconds) if found.changes else ():
        change, last = refined(change, seconds, events, found.dispersion), kept[-1] if kept else None
        # A large change inside a bucket can show at both its edges. Once dated finely, the two are one.
        if not (last and last.direction == change.direction and last.onset.meets(change.onset)):
            kept.append(change)
    return _bounded(kept, seconds)


def changes_in(seconds: Numbers, events: Flags) -> list[Change]:
    """For a series that is judged by itself."""
    (found,) = significant([scan(seconds, events, math.inf)])
    return dated(found, seconds, events)


def present_start(calls: Calls, members: Flags, since: float, edges: Sequence[float]) -> float:
    """From when the members' present rate has held: ``since``, or a later time at which it clearly changed.

    ``edges`` are the times at which other problems began or ended. The last week is tried too, in case it has drifted.
    """
    times = sorted({since, *(time for time in (*edges, calls.seconds[-1] // DAY * DAY - 6 * DAY) if time > since)})
    for earlier, time in reversed(list(pairwise(times))):
        before, after = (calls.count(members & calls.between(*span)) for span in ((earlier, time), (time, math.inf)))
        if abs(rise(before.events, before.calls, after.events, after.calls)) >= SURE and is_material(
            before.rate, after.rate
        ):
            return float(time)
    return since


def refined(change: Change, seconds: Numbers, events: Flags, dispersion: float) -> Change:
    onset = change.onset
    first, earliest, latest, last = np.searchsorted(seconds, [change.since, onset.earliest, onset.latest, change.until])
    is_sharp = onset.width <= _SHARP_BUCKETS * bucket_width(seconds[-1] - seconds[0]) or latest - earliest <= _FEW_CALLS
    if not is_sharp or change.settled != onset.best:
        return change
    margin = max(4 * (latest - earliest), 3 * _FEW_CALLS)
    near = slice(max(earliest - margin, first), min(latest + margin, last))
    seconds, events = seconds[near], events[near]
    best, earliest, latest = refine_onset(events, dispersion)
    if not best or change.direction * (events[best:].mean() - events[:best].mean()) <= 0:
        return change
    moment = Moment(float(seconds[best]), float(seconds[earliest - 1]), float(seconds[latest]))
    return replace(change, onset=moment, settled=moment.best) if moment.meets(onset) else change


def _detected(seconds: Numbers, events: Flags, width: int) -> tuple[float, Detection]:
    """With very few events, the search takes even a clipped burst for a change. Those are made spikes."""
    start = float(seconds[0] // width * width)
    n, k = bucketed(seconds, events, start, width)
    found = detect(n, k, bucket_hours=width / HOUR)
    changes, spikes = list(found.changes), set(found.spikes)
    for up, fall in pairwise(found.changes):
        counts = k[up.index : fall.index]
        pairs = counts[1:] + counts[:-1]
        if up.direction > 0 > fall.direction and len(counts) > 2 and pairs.max() >= 0.9 * counts.sum():
            changes = [change for change in changes if change not in (up, fall)]
            first = up.index + int(pairs.argmax())
            spikes.update(i for i in (first, first + 1) if k[i] >= 0.2 * pairs.max())
    return start, replace(found, changes=tuple(changes), spikes=tuple(sorted(spikes)))


def _bounded(changes: Sequence[Change], seconds: Numbers) -> list[Change]:
    """End each change's two sides where its neighbours begin. A ramp that still climbs is judged by its last part."""
    bounded, since = [], 0.0
    for change, until in zip(changes, [*(later.onset.best for later in changes[1:]), math.inf], strict=False):
        stop = min(until, float(seconds[-1]))
        settled = max(min(change.settled, stop - 0.15 * (stop - change.onset.best)), change.onset.best)
        bounded.append(replace(change, since=since, settled=settled, until=until))
        since = settled
    return bounded
