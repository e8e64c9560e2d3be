"""What cap do I need?"""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Annotated

from audit.model import Column, Report, Section
from audit.phrases import counted, percent
from audit.reports import findings
from audit.reports.charts import route_charts
from audit.stats.arrays import runs
from audit.stats.intervals import wilson
from audit.stats.signatures import Quartiles, bunch, is_runaway, is_timer
from audit.stats.survival import Survival, sample_needed
from audit.store.ceilings import FOREVER
from audit.store.scoped import ScopedLogs

DEFAULT_TARGET = 0.001
_LATEST = 50  # the answers that show which cap is in force
_OTHER_CAPS = (0.5, 0.75, 1, 1.5, 2, 4)
SUMMARY_COLUMNS = (
    Column("route_id", "Route", "name"),
    Column("cap", "Cap", "cap"),
    Column("cut_rate", "Cut now", "rate"),
    Column("headroom", "Headroom", "rate"),
    Column("reasoning_share", "Reasoning", "rate"),
    Column("recommended_cap", "Needs", "count"),
    Column("extra_output_share", "Output", "change"),
)
ADVICE_COLUMNS = (
    Column("route_id", "Route"),
    Column("advice", "Advice"),
    Column("rates_at_caps", "At other caps", "curve"),
)


@dataclass(frozen=True)
class Facts:
    """What one route's first attempts show: a row of `cap_facts`."""

    route_id: str
    generations: int
    can_judge: bool
    reasoning_share: float | None
    cap_cuts: int
    context_cuts: int
    stopped: int
    finished: int
    longest_finished: int | None
    cut_lengths: Quartiles
    cut_totals: Quartiles
    stop_lengths: Quartiles
    stop_latencies: Quartiles
    finished_latencies: Quartiles
    recent_caps: list[int | None]  # the newest first
    recent_cuts: list[int | None]


@dataclass(frozen=True)
class RateAtCap:
    cap: Annotated[int, "A cap."]
    rate: Annotated[float | None, "The share that it would cut; null beyond the longest cut."]


@dataclass(frozen=True)
class CapAdvice:
    route_id: Annotated[str, "The route."]
    cap: Annotated[int | None, "The cap in force; where callers differ, the one behind most cuts."]
    cap_inferred: Annotated[bool, "Whether it was inferred from the lengths."]
    recommended_cap: Annotated[int | None, "The smallest cap seen to meet the target, at 99% confidence."]
    advice: Annotated[str, "What to do, in words."]
    generations: Annotated[int, "The first attempts that the advice rests on."]
    cut_rate: Annotated[float | None, "The share of the latest answers that were cut or suspected."]
    misses_target: Annotated[bool, "Whether that is surely above the target."]
    reasoning_share: Annotated[float | None, "The share of output spent on reasoning."]
    headroom: Annotated[float | None, "The share of the cap that the 99th percentile leaves unused."] = None
    extra_output_units: Annotated[int | None, "The tokens that the new cap would have added."] = None
    extra_output_share: Annotated[float | None, "The same, as a share of the output."] = None
    rates_at_caps: Annotated[list[RateAtCap], "`cap` and `rate`, for other caps."] = field(default_factory=list)


def measure_caps(logs: ScopedLogs, target: float = DEFAULT_TARGET) -> list[CapAdvice]:
    ceilings = _ceilings_in_force(logs)
    curves = {
        logs.dataset.routes[index]: Survival(tally["length"], tally["ended"], tally["censored"])
        for index, tally in runs(logs.arrays("cap_lengths"), "route_index")
    }
    rows = [
        _row(facts, curves.get(facts.route_id), ceilings.get(facts.route_id), target)
        for facts in logs.typed(Facts, "cap_facts")
    ]
    return sorted(rows, key=lambda row: (not row.misses_target, -(row.cut_rate or 0), row.route_id))


def present_caps(logs: ScopedLogs, rows: list[CapAdvice], target: float) -> Report:
    found = [
        findings.CAP_MISSES_TARGET(
            f"{percent(row.cut_rate)} of recent answers are cut, against a target of {percent(target)}. {row.advice}",
            row.route_id,
            command=logs.command("records", "--route", row.route_id, "--unrecovered"),
            affected=row.cut_rate * row.generations,
        )
        for row in rows
        if row.misses_target and row.cut_rate
    ]
    return Report(
        "caps",
        _verdict(rows, target),
        [caps_section(rows, target), Section.of(None, "Advice", CapAdvice, rows, ADVICE_COLUMNS).as_cards()],
        found,
        logs.coverage(),
        found[0].next_command if found else logs.command("baseline"),
        any(row.recommended_cap for row in rows),
        {"target": target},
        draw_charts=lambda: route_charts(logs, found, [row.route_id for row in rows], caps=caps_by_route(rows)),
    )


def caps_section(rows: list[CapAdvice], target: float) -> Section:
    return Section.of("caps", f"Caps, for a cut rate of at most {percent(target)}", CapAdvice, rows, SUMMARY_COLUMNS)


def caps_by_route(rows: list[CapAdvice]) -> dict[str, int | None]:
    return {row.route_id: row.cap for row in rows}


def _ceilings_in_force(logs: ScopedLogs) -> dict[str, int]:
    """For each route, the inferred cap with the largest pile among those that nothing has passed since."""
    routes = {kind.logged.route_model: kind.route_id for kind in logs.kinds}
    end = logs.scope.until.timestamp() * 1e6 if logs.scope.until else FOREVER
    in_force = [
        ceiling
        for ceiling in logs.dataset.ceilings.found
        if ceiling.route_model in routes and any(since < end <= until for since, until in ceiling.periods)
    ]
    # A cap lowered of late has a smaller pile than the one that it replaced.
    in_force.sort(key=lambda ceiling: (ceiling.periods[-1][0], ceiling.pile.finished + ceiling.pile.cut))
    return {routes[ceiling.route_model]: ceiling.pile.cap for ceiling in in_force}


def _usual_cap(latest: list[int | None]) -> int | None:
    """The commonest of the latest caps or, where each request has its own, the middle one."""
    cap, count = Counter(latest).most_common(1)[0]
    logged = sorted(filter(None, latest))
    return cap if 4 * count >= len(latest) else logged[len(logged) // 2]


def _since_in_force(facts: Facts, cap: int | None) -> list[tuple[int | None, int]]:
    """The cap and the cut (1 or 0) of each recent answer with a reason, back to the first that asked for ``cap``."""
    answers = list(zip(facts.recent_caps, facts.recent_cuts, strict=True))
    span = len(answers) - facts.recent_caps[::-1].index(cap)
    return [(cap, cut) for cap, cut in answers[: max(span, _LATEST // 2)] if cut is not None]


def _still_cuts(facts: Facts, recent: list[tuple[int | None, int]]) -> bool:
    """False once answers have gone uncut for far longer than the old rate allows."""
    uncut = next((i for i, (_, cut) in enumerate(recent) if cut), len(recent))
    return bool(
        uncut * facts.cap_cuts / facts.generations < 7 and (uncut < len(recent) or facts.recent_caps[-1] is None)
    )


def _row(facts: Facts, curve: Survival | None, ceiling: int | None, target: float) -> CapAdvice:
    usual = logged = _usual_cap(facts.recent_caps[:_LATEST])
    answers = _since_in_force(facts, usual)
    recent = [cut for _, cut in answers]
    floor = wilson(sum(recent), len(recent))[0] if recent and facts.can_judge else 0.0
    # Callers can ask for different caps. The one to size is the one that cuts.
    share = 1.0
    for other, cuts in Counter(cap for cap, cut in answers if cut).most_common(1):
        if floor > target and other not in (usual, None) and 2 * cuts > sum(recent):
            logged, share = other, sum(cap == other for cap, _ in answers) / len(answers)
    if (
        ceiling is None
        and not logged
        and facts.cut_lengths
        and bunch(facts.cut_lengths)
        and _still_cuts(facts, answers)
    ):
        ceiling = int(facts.cut_lengths[1])
    is_inferred = ceiling is not None and (not logged or ceiling < 0.98 * logged)
    cap = ceiling if is_inferred else logged
    recommended, advice = _advice(facts, curve, cap, floor, target)
    if logged != usual:
        advice = f"{percent(share)} of requests ask for {logged:,} tokens, and most cuts are theirs. {advice}"
    if is_inferred and logged and floor > target:
        advice = (
            f"A ceiling of {cap:,} acts below the requested {logged:,}: "
            f"find it in the gateway or the model's settings. {advice}"
        )
    cut_rate = sum(recent) / len(recent) if recent and facts.can_judge else None
    row = CapAdvice(
        facts.route_id,
        cap,
        is_inferred,
        recommended,
        advice,
        facts.generations,
        cut_rate,
        floor > target,
        facts.reasoning_share,
    )
    if curve and cap and facts.can_judge:
        p99 = curve.smallest_cap(0.01, surely=False)
        options = sorted({round(cap * factor) for factor in _OTHER_CAPS} - {0})
        rates = [RateAtCap(option, curve.cut_rate(option)) for option in options]
        row = replace(row, headroom=max(1 - p99 / cap, 0.0) if p99 is not None else 0.0, rates_at_caps=rates)
        if recommended:
            extra = share * (curve.mean_length(recommended) - curve.mean_length(cap))
            extra_share = extra / max(curve.mean_length(cap), 1)
            row = replace(row, extra_output_units=round(extra * facts.generations), extra_output_share=extra_share)
    return row


def _advice(
    facts: Facts, curve: Survival | None, cap: int | None, floor: float, target: float
) -> tuple[int | None, str]:
    """``floor`` is the least that the recent cut rate can be."""
    if wrong_fix := _wrong_fix(facts, target):
        return None, wrong_fix
    if not facts.can_judge:
        return None, "Log the stop reason: without it, a cut answer cannot be told from a finished one."
    if curve is None:
        return None, "Log output token counts: a cap cannot be sized without them."
    needed = sample_needed(target)
    at_cap = curve.cut_rate(cap) if cap else curve.cut_rate(int(curve.lengths[-1]))
    experiment = (
        f"run 5% of traffic at {8 * (cap or int(curve.lengths[-1])):,} tokens until it has {counted(needed, 'answer')}"
    )
    if (
        floor > target
        and cap
        and facts.cut_lengths
        and facts.cut_lengths[2] < 0.9 * cap
        and floor > 1.5 * (at_cap or 0)
    ):
        return None, "Answers are cut short of the cap, so a larger cap is the wrong fix: look for another limit."
    if floor > target and floor > 1.5 * (at_cap or 0):
        return None, f"More answers are cut of late than their logged lengths predict. To find the cap, {experiment}."
    if (smallest := curve.smallest_cap(target)) is None:
        if curve.smallest_cap(target, surely=False) is not None:
            return None, (
                f"Too few answers ran free of the cap to vouch for {percent(target)}. "
                f"Collect {counted(needed, 'answer')} or more with no cut, or {experiment}."
            )
        return (None, f"The logs cannot say how long the cut answers would have run. To find out, {experiment}.")
    step = 2 ** max(int(math.log2(max(smallest, 1))) - 5, 0)
    recommended = max(math.ceil(smallest / step) * step, 1)
    if cap is None:
        return (
            recommended,
            f"No cap is logged or seen to act. One of {recommended:,} tokens or more would meet the target.",
        )
    if smallest <= cap:
        return min(recommended, cap), f"The cap meets the target, as would any from {min(recommended, cap):,} tokens."
    return recommended, f"Raise the cap from {cap:,} to {recommended:,} tokens."


def _wrong_fix(facts: Facts, target: float) -> str | None:
    enough = target * facts.generations
    # Some servers log a full window as a plain cut: then input and output always add up to one figure.
    totals, lengths = facts.cut_totals, facts.cut_lengths
    fills_window = (
        facts.cap_cuts >= max(enough, 5)
        and totals
        and lengths
        and 10 * (totals[2] - totals[0]) < lengths[2] - lengths[0]
    )
    if fills_window or facts.context_cuts > max(enough, facts.cap_cuts):
        return "The context window is full, so a larger cap is the wrong fix: shorten the input, or use a larger model."
    stopped = facts.stopped
    if (
        stopped > enough
        and facts.stop_latencies
        and is_timer(stopped, facts.stop_latencies, facts.stop_lengths, facts.finished_latencies)
    ):
        seconds = facts.stop_latencies[1] / 1000
        return f"A timer ends these answers at {seconds:,.1f} s, so a larger cap is the wrong fix: raise that timeout."
    if (
        facts.cap_cuts > enough
        and facts.cut_lengths
        and is_runaway(facts.cap_cuts, facts.cut_lengths, facts.finished, facts.longest_finished)
    ):
        return (
            f"Cut answers run to {facts.cut_lengths[1]:,.0f} tokens while finished ones stay under "
            f"{facts.longest_finished:,.0f}: probably a loop, so a larger cap is the wrong fix and only costs more."
        )
    return None


def _verdict(rows: list[CapAdvice], target: float) -> str:
    if not rows:
        return "Cannot judge: no answer was generated in these records."
    if len(rows) == 1:
        return f"{rows[0].route_id}: {rows[0].advice}"
    missing = sum(row.misses_target for row in rows)
    unknown = sum(row.recommended_cap is None for row in rows)
    verdict = (
        f"{missing:,} of {counted(len(rows), 'route')} surely {'misses' if missing == 1 else 'miss'} "
        f"the target of {percent(target)}."
    )
    return verdict + (f" For {counted(unknown, 'route')}, the logs cannot name a cap." if unknown else "")
