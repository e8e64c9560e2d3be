"""The period under review, and what came, went or fell silent in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated

from audit.core import findings
from audit.core.findings import Finding
from audit.core.times import EARLIEST
from audit.detection.counts.blind_spots import stale_routes
from audit.store.scoped import ScopedLogs

WEEK, PAST = timedelta(days=7), timedelta(weeks=4)
_FEWEST_MISSED = 10  # a stop reason is gone when its old share predicts this many, and there is none


@dataclass(frozen=True)
class Period:
    since: datetime
    until: datetime
    newest: datetime

    @property
    def seconds(self) -> tuple[float, float]:
        return self.since.timestamp(), self.until.timestamp()

    @property
    def is_week(self) -> bool:
        return abs(self.until - self.since - WEEK) <= timedelta(hours=1)

    def before(self, logs: ScopedLogs) -> "Period":
        length = min(self.until - self.since, self.since - EARLIEST)
        return Period(_week_before(logs, self.since) if self.is_week else self.since - length, self.since, self.since)

    def of(self, logs: ScopedLogs) -> ScopedLogs:
        return logs.within(since=self.since, until=self.until)

    def with_past(self, logs: ScopedLogs) -> ScopedLogs:
        return logs.within(since=self.since - PAST, until=self.until)


@dataclass(frozen=True)
class Totals:
    """A row of `period_totals`."""

    responses: int
    truncated: int
    all_users: int
    users: int | None
    cost_usd: float | None


@dataclass(frozen=True)
class RawValue:
    provider_family: Annotated[str | None, "The provider that sent it."]
    native_reason: Annotated[str, "The value, as logged."]
    cause: Annotated[str, "What it counts as."]
    count: Annotated[int, "Its calls in the period."]
    past_count: Annotated[int, "Its calls in the four weeks before."]
    change: Annotated[str, "`new` or `vanished`."]
    expected: Annotated[float, "The calls that its old share predicts."]
    routes: Annotated[list[str], "Its routes."]


def period_asked(logs: ScopedLogs) -> Period | None:
    """None if no timed record is in scope."""
    asked = logs.scope
    newest = logs.rows("newest_before", moment=asked.until)[0]["newest"] if asked.until else logs.end.newest
    if newest is None:
        return None
    until = asked.until or newest.replace(microsecond=0) + timedelta(seconds=1)
    return Period(asked.since or _week_before(logs, until), until, newest)


def _week_before(logs: ScopedLogs, moment: datetime) -> datetime:
    """A week goes by the wall clock, so that one review starts where the last one ended."""
    return (moment.astimezone(logs.zone) - WEEK).astimezone(UTC)


def raw_values_in(logs: ScopedLogs, period: Period) -> list[RawValue]:
    return period.with_past(logs).typed(RawValue, "raw_values", since=period.since, fewest_missed=_FEWEST_MISSED)


def value_findings(raw_values: Sequence[RawValue]) -> Iterator[Finding]:
    for row in raw_values:
        if row.change == "vanished":
            yield findings.VALUE_VANISHED.about(None, row.expected, value=row)
        elif row.cause != "unmapped":
            yield findings.VALUE_NEW.about(None, row.count, value=row)


def silence_findings(logs: ScopedLogs, period: Period, renamed: list[str]) -> Iterator[Finding]:
    until = logs.scope.until
    for route, newest in stale_routes(logs, renamed).items():
        days, end = ((until or logs.now) - newest).days, "--until" if until else "now"
        yield findings.STALE_LOGS.about(route, float("inf"), newest=newest, days=days, end=end)
    for row in period.with_past(logs).rows("silent_routes", since=period.since):
        if row["route_id"] not in renamed:
            yield findings.ROUTE_SILENT.about(row["route_id"], row["records"], since=row["last_seen"])
