"""What a page draws for a route, and the local calendar that its counts and its axes share."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from audit.core.times import DAY, HOUR

Period = tuple[datetime, datetime]


@dataclass(frozen=True)
class RatePoint:
    start: datetime
    end: datetime
    events: int
    responses: int
    unlogged: int  # further responses, which give no reason
    low: float
    high: float

    @property
    def rate(self) -> float:
        return self.events / self.responses if self.responses else 0


@dataclass(frozen=True)
class OnsetMark:
    moment: datetime
    earliest: datetime
    latest: datetime
    ended: datetime | None
    is_serious: bool
    where: Mapping[str, str]
    rate_before: float
    rate: float
    rate_since: datetime


@dataclass(frozen=True)
class RateSeries:
    metric: str
    width: int  # seconds per point; a point is split where an incident begins or ends
    points: list[RatePoint]
    onsets: list[OnsetMark]  # the one that matters most comes first


@dataclass(frozen=True)
class RouteChart:
    route_id: str
    stands_out: bool  # it has an alert or an incident
    series: list[RateSeries]
    reviewed: Period | None  # what the endings and lengths cover, where the series reach further back
    endings: dict[str, int]  # responses by state, with "suspected" and "interrupted" taken out of theirs
    failed: int
    bin_width: int
    lengths: list[tuple[int, int]]  # finished and truncated responses in each bin; the last has no upper end
    caps: dict[str, int]  # by what each is called; the one that truncated comes first


@dataclass(frozen=True)
class ScoreCurve:
    points: list[tuple[float, float]]  # each cap, and the score under it
    cap: int | None  # at which samples were truncated


@dataclass(frozen=True)
class ModelScore:
    name: str
    score: float
    low: float
    high: float
    estimate: float | None
    curve: ScoreCurve | None


@dataclass(frozen=True)
class TaskChart:
    name: str
    scale: tuple[float, float]  # the worst score and the best
    models: list[ModelScore]


def local_edges(start: datetime, end: datetime, width: int, zone: ZoneInfo) -> list[datetime]:
    """Round local times, ``width`` seconds apart, that enclose ``start`` and ``end``. Weeks begin on Monday."""
    day = start.astimezone(zone).date()
    edge = datetime.combine(day - timedelta(day.weekday() if width >= 7 * DAY else 0), time(), zone)
    # Days follow the wall clock through a change to summer time. Hours do not, or one would count double.
    edge = edge.astimezone(UTC) if width <= HOUR else edge
    edges = [edge.astimezone(UTC)]
    while edges[-1] < end:
        edge += timedelta(seconds=width)
        edges.append(edge.astimezone(UTC))
    return edges[sum(moment <= start for moment in edges) - 1 :]
