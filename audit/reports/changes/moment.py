"""Did the rate change at a moment that the user names, such as a deploy?"""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Annotated

from audit.model import Column, Report, Section
from audit.phrases import listed, percent
from audit.reports import findings
from audit.reports.changes.report import Changes, present_changes
from audit.reports.changes.series import Timeline, bucket_width, bucketed_series
from audit.reports.changes.steps import Step, is_material
from audit.reports.quality import time_findings
from audit.stats.changepoints import discoveries, step_at
from audit.stats.intervals import wilson
from audit.store.scoped import ScopedLogs
from audit.times import HOUR, TypedTime, brief, spoken

YES, NO, UNSURE = "yes", "no", "too little data"
_COLUMNS = (
    Column("route_id", "Route", "name"),
    Column("metric", "Metric"),
    Column("answer", "Answer"),
    Column("detail", "Why"),
)


@dataclass(frozen=True)
class MomentTest:
    route_id: Annotated[str, "The route."]
    metric: Annotated[str, "What was counted."]
    answer: Annotated[str, "`yes`, `no` or `too little data`; the first row's is also at the top."]
    rate_before: Annotated[float | None, "The rate in the stretch before the moment."]
    rate_after: Annotated[float | None, "The rate in the stretch after it."]
    p_value: Annotated[float, "The chance of such a difference with no change."]
    detail: Annotated[str, "Why, in words."]
    is_unseen: bool = False  # only naming the moment showed it

    @property
    def rose(self) -> bool:
        return (self.rate_after or 0) > (self.rate_before or 0)


def measure_moment(logs: ScopedLogs, at: TypedTime, changes: Changes) -> list[MomentTest]:
    tests = []
    for metric in changes.metrics:
        spans = {item.series.route_id: item.series for item in changes.histories if item.metric == metric}
        if not spans:
            continue
        width = min(HOUR, *(bucket_width(len(series.n) * series.width) for series in spans.values()))
        for route, series in bucketed_series(logs, metric, spans, width, int(at.moment.timestamp())).items():
            known = [step for step in changes.steps if (step.route_id, step.metric) == (route, metric.name)]
            tests.append(MomentTest(route, metric.name, *_tested(logs, series, at, known)))
    for i, (test, is_real) in enumerate(zip(tests, discoveries([test.p_value for test in tests]), strict=True)):
        matters = is_material(test.rate_before or 0, test.rate_after or 0)
        if test.answer != YES and is_real and test.p_value < 0.01 and matters:
            tests[i] = replace(test, answer=YES, is_unseen=True)
    return sorted(tests, key=lambda test: ((YES, NO, UNSURE).index(test.answer), test.p_value, test.route_id))


def present_moment(logs: ScopedLogs, at: TypedTime, changes: Changes, tests: list[MomentTest]) -> Report:
    report, answer = present_changes(logs, changes), tests[0].answer if tests else UNSURE
    telling = [test for test in tests if test.metric == changes.metrics[0].name or test.rate_before or test.rate_after]
    rises = [
        findings.ROSE_AT_TIME(f"{test.metric} rose at the time given: {test.detail}", test.route_id)
        for test in tests
        if test.is_unseen and test.rose
    ]
    sections = [
        Section.of("at", "", MomentTest, tests),
        Section.of(None, "At that time", MomentTest, telling, _COLUMNS),
    ]
    return replace(
        report,
        verdict=_verdict(logs, at, answer, tests),
        sections=[*sections, *report.sections[:-1]],
        findings=[
            *(item for item in report.findings if item.id != findings.HIDDEN_CUTS.id),
            *rises,
            *time_findings(logs),
        ],
        details={"at_time": at.moment, "answer": answer},
        judged=answer != UNSURE,
    )


def _tested(
    logs: ScopedLogs, series: Timeline, at: TypedTime, known: list[Step]
) -> tuple[str, float | None, float | None, float, str]:
    # A named day is any time in it; a named time is give or take a bucket.
    slack = timedelta(seconds=0 if at.whole_day else series.width)
    first, last = at.moment - slack, at.moment + (timedelta(days=1) if at.whole_day else slack)
    for change in known:
        if change.material and change.onset_earliest < last and change.onset_latest >= first:
            rates = change.rate_before, change.rate_after
            detail = f"{_rates(rates)}, from {brief(change.onset, logs.zone)}"
            return YES, *rates, 0.0, detail

    # Other changes bound the comparison, or it would see them instead.
    cut = series.index(at.moment.timestamp())
    onsets = [series.index(change.onset.timestamp()) for change in known]
    start = max((onset + 1 for onset in onsets if onset < cut), default=0)
    stop = min((onset for onset in onsets if onset >= cut), default=len(series.n))
    elsewhere = [brief(change.onset, logs.zone) for change in known if change.material]
    instead = f"; it changed {listed(elsewhere, 2)} instead" if elsewhere else ""
    sides = [slice(start, max(cut, 0)), slice(max(cut, 0), stop)]
    totals, events = ([int(counts[side].sum()) for side in sides] for counts in (series.n, series.k))
    if not all(totals):
        detail = f"no stop reasons {'after' if totals[0] else 'before'} that time{instead}"
        return UNSURE, None, None, 1.0, detail
    test = step_at(series.n[start:stop], series.k[start:stop], cut - start, bucket_hours=series.hours)
    rates = events[0] / totals[0], events[1] / totals[1]
    stays_tiny = all(wilson(k, n)[1] < 0.005 for k, n in zip(events, totals, strict=True))
    is_clear = stays_tiny or bool(elsewhere) or test.ratio_high < 2
    detail = _rates(rates) + (instead or ("" if is_clear or test.p_value < 0.01 else "; a rise cannot be ruled out"))
    return NO if is_clear else UNSURE, *rates, test.p_value, detail


def _rates(rates: tuple[float, float]) -> str:
    return f"{percent(rates[0])} before, {percent(rates[1])} after"


def _verdict(logs: ScopedLogs, at: TypedTime, answer: str, rows: list[MomentTest]) -> str:
    zone = logs.zone
    when = f"on {at.moment.astimezone(zone):%A %Y-%m-%d}" if at.whole_day else f"at {spoken(at.moment, zone)}"
    if answer == YES:
        moved = [
            f"{row.metric} {'rose' if row.rose else 'fell'} on {row.route_id}" for row in rows if row.answer == YES
        ]
        return f"Yes: {when}, {listed(moved, 3)}."
    if answer == NO:
        caveat = ", where there is enough data to tell" if any(row.answer == UNSURE for row in rows) else ""
        return f"No: the rate did not change {when}{caveat}."
    return f"Too little data to say whether the rate changed {when}."
