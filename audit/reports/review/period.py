"""One period, set against the weeks before it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated

from audit.core.phrases import counted, percent
from audit.core.times import EARLIEST, spoken
from audit.detection.analysis import Analysis
from audit.detection.blind_spots import stale_routes
from audit.detection.groups import Group
from audit.detection.periods import high_rates, traffic_shift
from audit.render.content import Finding
from audit.reports import findings
from audit.reports.remedies import slice_words, where_options
from audit.store.scoped import ScopedLogs

WEEK, PAST = timedelta(days=7), timedelta(weeks=4)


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

    @property
    def before(self) -> "Period":
        return Period(self.since - min(self.until - self.since, self.since - EARLIEST), self.since, self.since)

    def of(self, logs: ScopedLogs) -> ScopedLogs:
        return logs.within(since=self.since, until=self.until)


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
    # A week goes by the wall clock, so that one review starts where the last one ended.
    return Period(asked.since or (until.astimezone(logs.zone) - WEEK).astimezone(UTC), until, newest)


def high_rate_findings(
    analysis: Analysis, period: Period, routes: Sequence[Group], past: dict[str, Group]
) -> Iterator[Finding]:
    logs = period.of(analysis.logs)
    for route in routes:
        name, calls = route.route_id, analysis.routes.get(route.route_id)
        in_period = calls and calls.take(calls.span(*period.seconds))
        high = high_rates(route, in_period, logs.config.route(name).max_rate)
        for slice, count in high.items():
            where = {condition.dimension: condition.value for condition in slice}
            is_new = not where and bool(past) and name not in past  # with no past at all, nobody can tell
            who, new = f" for {slice_words(where)}" if where else "", ", and the route is new" if is_new else ""
            yield findings.HIGH_RATE(
                f"{percent(count.rate)} of responses{who} were truncated ({count.events:,} of {count.calls:,}){new}",
                name,
                command=logs.command("caps", "--route", name, *where_options(where)),
                affected=count.events,
                severity="alert" if is_new else None,
                rate=count.rate,
                where=tuple(where.items()),
            )


def silence_findings(logs: ScopedLogs, since: datetime, renamed: Sequence[str]) -> Iterator[Finding]:
    for row in logs.rows("silent_routes", since=since):
        message = (
            f"it has logged no call since {spoken(row['last_seen'], logs.zone)}, after {row['records']:,} before that"
        )
        if row["route_id"] not in renamed:
            yield findings.ROUTE_SILENT(message, row["route_id"], affected=row["records"])


def value_findings(raw_values: list[RawValue]) -> Iterator[Finding]:
    for row in raw_values:
        value = f'"{row.native_reason}"' + (f" from {row.provider_family}" if row.provider_family else "")
        if row.change == "vanished":
            message = (
                f"the stop reason {value} no longer appears, though about {row.expected:,.0f} were expected. "
                "Something may be rewriting it"
            )
            yield findings.VALUE_VANISHED(message, affected=row.expected)
        elif row.cause != "unmapped":
            message = f"the stop reason {value} is new ({counted(row.count, 'call')})"
            yield findings.VALUE_NEW(message, affected=row.count)


def mix_findings(routes: list[Group], past: dict[str, Group]) -> Iterator[Finding]:
    if shift := traffic_shift(routes, past):
        moved = shift.moved
        message = (
            f"the overall rate went from {percent(shift.rate_before)} to {percent(shift.rate_after)} "
            f"{'only' if shift.is_the_only_cause else 'mostly'} because traffic moved between routes: "
            f"{moved.value} went from {percent(moved.share_before)} to {percent(moved.share_after)} of it"
        )
        yield findings.TRAFFIC_MOVED(message, affected=shift.truncated)


def stale_findings(logs: ScopedLogs, renamed: list[str]) -> Iterator[Finding]:
    until = logs.scope.until
    for route, newest in stale_routes(logs, renamed).items():
        message = (
            f"the logs are stale: the newest call is from {spoken(newest, logs.zone)}, "
            f"{counted(((until or logs.now) - newest).days, 'day')} before {'--until' if until else 'now'}"
        )
        yield findings.STALE_LOGS(message, route, affected=float("inf"))
