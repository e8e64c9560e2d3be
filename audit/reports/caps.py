"""What cap do I need?"""

from collections.abc import Iterator, Sequence

from audit.core import findings
from audit.core.phrases import counted, dollars, duration, percent
from audit.core.rows import Row, as_row, meanings
from audit.core.times import DAY
from audit.detection.calls.arrays import as_where
from audit.detection.caps.advice import CapAdvice, advise, growing_routes
from audit.detection.caps.sizing import NOTHING_TO_DO
from audit.detection.charts import route_charts
from audit.detection.incidents.analysis import Analysis
from audit.detection.incidents.causes import Remedy
from audit.render.content import Column, Section
from audit.render.names import slice_words
from audit.render.report import Report
from audit.reports.remedies import cause_words, range_words, remedy_words

_SUMMARY_COLUMNS = (
    Column("route_id", "Route", "name"),
    Column("cap", "Cap now", "cap"),
    Column("cut_rate", "Truncated now", "rate"),
    Column("headroom", "Room above p99", "rate"),
    Column("suggested_cap", "Change it to", "suggestion"),
)
_ADVICE_COLUMNS = (
    Column("route_id", "Route"),
    Column("advice", "Advice"),
    Column("rates_at_caps", "Rate at other caps", "curve"),
)
_DRIFT = (
    "responses change over time, so check again in a week. In tests on other companies' traffic, about 4 in 5 "
    "suggested caps still met the target by then"
)


def caps(analysis: Analysis, target: float) -> Report:
    logs, advised = analysis.logs, advise(analysis, target)
    table = Section("caps", "", cap_rows(advised, target), header=[*meanings(CapAdvice), "advice"])
    found = [
        findings.CAP_MISSES_TARGET(
            (
                f"{percent(row['cut_rate'])} of recent responses are truncated, "
                f"against a target of {percent(target)}. {row['advice']}"
            ),
            row["route_id"],
            command=logs.command("records", "--route", row["route_id"], "--unrecovered"),
            affected=row["_sizing"].now.events,
            is_in_a_section=True,
        )
        for row in table.rows
        if row["misses_target"]
    ]
    command = found[0].next_command if found else logs.command("baseline")
    found += [findings.NEARING_CAP.about(it.route_id, growth=it) for it in growing_routes(analysis, target)]
    if any(row.basis == "observed" or row.sizing.remedy.action == "try" for row in advised):
        found.append(findings.CAPS_DRIFT(_DRIFT))
    shown = [
        row for row in table.rows if not row["_has_room"] or row["_sizing"].remedy.other_limit or len(advised) == 1
    ]
    title = f"Output caps, for a truncation rate of at most {percent(target)}"
    return Report(
        "caps",
        _verdict(advised, target),
        [
            table,
            Section(None, title, table.rows, _SUMMARY_COLUMNS),
            Section(None, "Advice", shown, _ADVICE_COLUMNS, "cards"),
        ],
        found,
        logs.coverage(),
        command,
        any(row.basis == "observed" or row.misses_target for row in advised),
        {"target": target},
        draw_charts=lambda: route_charts(analysis, found),
    )


def cap_rows(advised: Sequence[CapAdvice], target: float) -> list[Row]:
    return [
        as_row(row) | {"advice": " ".join(_advice(row, target)), "_has_room": row.sizing.remedy.action in NOTHING_TO_DO}
        for row in advised
    ]


def _advice(row: CapAdvice, target: float) -> Iterator[str]:
    sizing, remedy, needed = row.sizing, row.sizing.remedy, row.sample_needed
    other = remedy.other_limit
    if other and other.action == remedy.action:
        yield cause_words(other)
    yield remedy_words(remedy)
    if other and other.action != remedy.action:
        who = f"Responses for {slice_words(as_where(remedy.other_slice))}" if remedy.other_slice else "Some responses"
        yield f"{who} are stopped by something else. {cause_words(other)}"
        yield remedy_words(Remedy(other.action, parameter=remedy.parameter)).replace(
            "will not help", "will not help those"
        )
    if row.hotspot:
        where, share, rate = row.hotspot
        only = ", so only that traffic needs the change" if share > 0.95 and remedy.cap and not remedy.slice else ""
        yield f"{percent(share)} of the recent truncations are for {slice_words(as_where(where))}{only}."
        yield f"The rate is {percent(rate)} there, and {percent(row.cut_rate or 0)} on the whole route."
    if sizing.share < 1:
        yield f"{percent(sizing.share)} of the calls ask for {row.cap:,} tokens, and most truncations are theirs."
    if remedy.action == "go_back":
        yield f"It was lowered to {row.cap:,}."
    if remedy.action == "try":
        need = (
            f"A cap of {range_words(remedy.need)} tokens would probably just meet the target"
            if remedy.need and not other
            else ""
        )
        need += ". " if remedy.basis == "model_limit" and need else "; the suggestion has a margin. " if need else ""
        wait = f", which is about {duration(needed / row.per_day * DAY)} of traffic" if row.per_day else ""
        yield (
            f"The full length of a truncated response is unknown. {need}"
            f"To confirm it, run `audit caps` again after {needed:,} responses at the new cap{wait}."
        )
    if remedy.action in ("keep", "too_few") or (remedy.action, remedy.basis) == ("no_cap", "extrapolated"):
        yield (
            f"{sizing.now.events:,} of {counted(sizing.now.calls, 'recent response')} were truncated, "
            f"which is too little data to confirm a rate under {percent(target)}."
        )
        if sizing.now.calls < needed:
            yield f"That takes at least {needed:,} responses."
    if (row.reasoning_share or 0) >= 0.25 and row.misses_target:
        yield f"Reasoning takes {percent(row.reasoning_share or 0)} of the output."
    if row.cap and (remedy.cap or 0) > row.cap:
        cost = f", or {dollars(row.extra_cost_usd_per_day)} a day" if row.extra_cost_usd_per_day else ""
        yield f"The larger cap would add an estimated {percent(max(row.extra_output, 0))} to the output tokens{cost}."


def _verdict(rows: list[CapAdvice], target: float) -> str:
    if not rows:
        return "Cannot judge: these calls generated no response."
    advice, missing = (
        f"{rows[0].route_id}: {remedy_words(rows[0].sizing.remedy)}",
        sum(row.misses_target for row in rows),
    )
    if len(rows) == 1:
        return advice
    verdict = (
        f"{missing:,} of {counted(len(rows), 'route')} {'is' if missing == 1 else 'are'} truncated more often than "
        f"the target of {percent(target)}."
    )
    return verdict + (f" The most harmed is {advice}" if missing else "")
