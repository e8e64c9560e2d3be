"""Did the rate change at a moment that the user names, such as a deploy?"""

from datetime import timedelta

from audit.model import Column, Finding, Report, Row, Section
from audit.phrases import listed, percent
from audit.reports.change_rows import is_material
from audit.reports.changes import changes_report
from audit.reports.series import Metric, Series, bucket_width, bucketed_series
from audit.reports.shifts import histories
from audit.stats.changepoints import discoveries, step_at
from audit.stats.intervals import wilson
from audit.store.logs import Logs
from audit.times import HOUR, TypedTime, brief, spoken

YES, NO, UNSURE = "yes", "no", "too little data"
_COLUMNS = (
    Column("route_id", "Route", "name"),
    Column("metric", "Metric"),
    Column("answer", "Answer"),
    Column("detail", "Why"),
)


def changes_at(logs: Logs, at: TypedTime, metrics: list[Metric]) -> Report:
    found = histories(logs, metrics)
    report = changes_report(logs, found)
    moment = int(at.moment.timestamp())
    rows = []
    for metric in metrics:
        spans = {history.series.route_id: history.series for history in found if history.metric == metric}
        if not spans:
            continue
        metric.select(logs)
        width = min(bucket_width(len(series.n) * series.width) for series in spans.values())
        for route, series in bucketed_series(logs, metric, spans, min(width, HOUR), moment).items():
            known = [row for row in report.rows("changes") if (row["route_id"], row["metric"]) == (route, metric.name)]
            rows.append({"route_id": route, "metric": metric.name, **_tested(logs, series, at, known)})
    for row, is_real in zip(rows, discoveries([row["p_value"] for row in rows]), strict=True):
        if (
            row["answer"] != YES
            and is_real
            and row["p_value"] < 0.01
            and is_material(row["rate_before"], row["rate_after"])
        ):
            row["answer"] = YES
            if row["rate_after"] > row["rate_before"]:
                message = f"{row['metric']} rose at the time given: {row['detail']}"
                report.findings.append(Finding("rose_at_time", "alert", message, row["route_id"]))
    rows.sort(key=lambda row: ((YES, NO, UNSURE).index(row["answer"]), row["p_value"], row["route_id"]))

    answer = rows[0]["answer"] if rows else UNSURE
    telling = [row for row in rows if row["metric"] == metrics[0].name or row["rate_before"] or row["rate_after"]]
    report.sections = [Section("at", "", rows), Section(None, "At that time", telling, _COLUMNS), *report.sections[:-1]]
    report.verdict = _verdict(logs, at, answer, rows)
    report.details = {"at_time": at.moment, "answer": answer}
    report.judged = answer != UNSURE
    return report


def _tested(logs: Logs, series: Series, at: TypedTime, known: list[Row]) -> Row:
    # A named day is any time in it; a named time is give or take a bucket.
    slack = timedelta(seconds=0 if at.whole_day else series.width)
    first, last = at.moment - slack, at.moment + (timedelta(days=1) if at.whole_day else slack)
    for change in known:
        if change["material"] and change["onset_earliest"] < last and change["onset_latest"] >= first:
            rates = {key: change[key] for key in ("rate_before", "rate_after")}
            detail = f"{_rates(rates)}, from {brief(change['onset'], logs.context.zone)}"
            return {"answer": YES, **rates, "p_value": 0.0, "detail": detail}

    # Other changes bound the comparison, or it would see them instead.
    cut = series.index(at.moment.timestamp())
    onsets = [series.index(change["onset"].timestamp()) for change in known]
    start = max((onset + 1 for onset in onsets if onset < cut), default=0)
    stop = min((onset for onset in onsets if onset >= cut), default=len(series.n))
    elsewhere = [brief(change["onset"], logs.context.zone) for change in known if change["material"]]
    instead = f"; it changed {listed(elsewhere, 2)} instead" if elsewhere else ""
    sides = [slice(start, max(cut, 0)), slice(max(cut, 0), stop)]
    totals, events = ([int(counts[side].sum()) for side in sides] for counts in (series.n, series.k))
    if not all(totals):
        detail = f"no stop reasons {'after' if totals[0] else 'before'} that time{instead}"
        return {"answer": UNSURE, "rate_before": None, "rate_after": None, "p_value": 1.0, "detail": detail}
    test = step_at(series.n[start:stop], series.k[start:stop], cut - start, bucket_hours=series.hours)
    rates = {"rate_before": events[0] / totals[0], "rate_after": events[1] / totals[1]}
    stays_tiny = all(wilson(k, n)[1] < 0.005 for k, n in zip(events, totals, strict=True))
    is_clear = stays_tiny or bool(elsewhere) or test.ratio_high < 2
    detail = _rates(rates) + (instead or ("" if is_clear or test.p_value < 0.01 else "; a rise cannot be ruled out"))
    return {"answer": NO if is_clear else UNSURE, **rates, "p_value": test.p_value, "detail": detail}


def _rates(rates: Row) -> str:
    return f"{percent(rates['rate_before'])} before, {percent(rates['rate_after'])} after"


def _verdict(logs: Logs, at: TypedTime, answer: str, rows: list[Row]) -> str:
    zone = logs.context.zone
    when = f"on {at.moment.astimezone(zone):%A %Y-%m-%d}" if at.whole_day else f"at {spoken(at.moment, zone)}"
    if answer == YES:
        moved = [
            f"{row['metric']} {'rose' if row['rate_after'] > row['rate_before'] else 'fell'} on {row['route_id']}"
            for row in rows
            if row["answer"] == YES
        ]
        return f"Yes: {when}, {listed(moved, 3)}."
    if answer == NO:
        caveat = ", where there is enough data to tell" if any(row["answer"] == UNSURE for row in rows) else ""
        return f"No: the rate did not change {when}{caveat}."
    return f"Too little data to say whether the rate changed {when}."
