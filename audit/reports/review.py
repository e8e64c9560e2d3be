"""What needs attention this week?"""

from collections.abc import Iterator, Sequence

from audit.core import findings
from audit.core.findings import Finding
from audit.core.phrases import counted, dollars, listed, percent, sentences
from audit.core.rows import LazyRows, Row, as_row, meanings
from audit.core.times import brief
from audit.detection.caps.advice import advise
from audit.detection.caps.sizing import DEFAULT_TARGET
from audit.detection.charts import route_charts
from audit.detection.counts.groups import Group
from audit.detection.gateway.violations import Outcome
from audit.detection.problems.period import PAST, RawValue
from audit.detection.problems.problem import ENDED, NEW, Problem
from audit.detection.problems.review import Review, ReviewedRoute
from audit.render.content import Card, Column, Section
from audit.render.report import Report
from audit.reports import baseline, caps, incidents, unmapped, violations
from audit.reports.cards import card, owner_hint, waiver_text
from audit.reports.messages import worded
from audit.store.scoped import ScopedLogs

_KEYS = ("routes", "changes", "values", "caps", "rules", "violations", "incidents", "attention", "raw_values")
_MISSING_CALLS = (findings.GAP_IN_LOGS.id, findings.ROUTE_SILENT.id, findings.VALUE_VANISHED.id)
_VALUE_COLUMNS = (
    Column("native_reason", "Stop reason", "name"),
    Column("provider_family", "Provider", "name"),
    Column("change", "Change", "word"),
    Column("cause", "Counts as", "word"),
    Column("count", "Now", "count"),
    Column("past_count", "Before", "count"),
)


def nothing_to_review(logs: ScopedLogs) -> Report:
    message = "no call in scope has a timestamp, so there is nothing to review; map one with --field timestamp=PATH"
    found = [findings.NOTHING_TO_REVIEW(message, command=logs.command("inspect"))]
    sections, details = (
        [Section(key, "", []) for key in _KEYS],
        dict.fromkeys(("since", "until", "past_since", "newest")),
    )
    return Report(
        "review", f"Cannot judge: {message}.", sections, found, logs.coverage(), judged=False, details=details
    )


def present_review(review: Review, *, waivers: bool) -> Report:
    logs, period, analysis, problems = review.logs, review.period, review.analysis, review.problems
    cards, found = {it: card(logs, it, with_waivers=waivers) for it in problems}, worded(logs, review.findings)
    can_waive = not waivers and any(problem.offers for problem in problems)
    return Report(
        "review",
        " ".join(_opening(review, cards, found)),
        [
            Section.of_cards("Needs attention", [cards[it] for it in problems if it.status != ENDED and not it.waived]),
            Section.of_cards("Ended", [cards[it] for it in problems if it.status == ENDED and not it.waived]),
            Section.of_cards("Waived", [cards[it] for it in problems if it.waived]),
            _routes(review),
            Section("attention", "", [_row(*pair) for pair in cards.items()], header=[*meanings(Problem), *IN_WORDS]),
            incidents.incident_rows(analysis.incidents),
            incidents.drift_section(review.small_rises, logs.zone),
            incidents.step_rows(analysis.steps),
            Section.of("raw_values", "Stop reasons that came or went", RawValue, review.raw_values, _VALUE_COLUMNS),
            unmapped.value_rows(review.unmapped),
            Section("caps", "", LazyRows(lambda: caps.cap_rows(advise(analysis), DEFAULT_TARGET))),
            Section.of("rules", "", Outcome, review.violations.outcomes),
            violations.violation_list(review.violations),
        ],
        found,
        logs.coverage(),
        judged=review.can_judge and not review.doubts,
        details={
            "since": period.since,
            "until": period.until,
            "past_since": period.since - PAST,
            "newest": period.newest,
        },
        is_digest=True,
        footnote=sentences(
            owner_hint(logs, problems),
            can_waive
            and "To accept a problem for a while, add --waivers: it shows the lines to paste into audit.toml.",
        ),
        draw_charts=lambda: route_charts(analysis, found, (period.since, period.until)),
    )


IN_WORDS = {
    "title": "The problem, in one sentence.",
    "remedy": "What to do.",
    "waiver": "The TOML that would waive it.",
}


def _row(problem: Problem, own: Card) -> Row:
    remedy = None if problem.status == ENDED else " ".join(own.fix) or None
    return as_row(problem) | {"title": own.title, "remedy": remedy, "waiver": waiver_text(problem.offers) or None}


def _routes(review: Review) -> Section:
    span, has_suspects = "week" if review.period.is_week else "period", any(it.now.suspected for it in review.routes)
    columns = (
        Column("route_id", "Route", "name"),
        Column("generations", "Responses", "count"),
        Column("truncated", "Truncated", "count"),
        *([Column("suspected", "Suspected", "count")] if has_suspects else []),
        Column("_rate", "Rate", "judged_rate"),
        Column("_previous", f"{span.capitalize()} before", "rate"),
        Column("_note", "", "word"),
    )
    rows = [
        it.now.row()
        | as_row(it.against_past)
        | {"_rate": it.rate, "_previous": it.previous_rate, "_note": _note(review, it)}
        for it in review.routes
    ]
    title = f"Each route over the whole {span}" + (", with suspected truncations in the rates" if has_suspects else "")
    return Section("routes", title, rows, columns)


def _note(review: Review, route: ReviewedRoute) -> str | None:
    own = [problem for problem in review.problems if route.now.route_id in problem.routes and not problem.has_lapsed]
    if own:
        return "waived" if own[0].waived else "ended" if own[0].status == ENDED else "see above"
    if route.now.capped_by_design:
        return "by design"
    has_past = any(other.against_past.past_generations for other in review.routes)
    words = {"higher": "above usual", "lower": "below usual", "new": "new" if has_past else None}
    return words.get(route.against_past.against_past or "")


def _opening(review: Review, cards: dict[Problem, Card], found: Sequence[Finding]) -> Iterator[str]:
    """A few sentences that can be forwarded: what truncations cost, what changed, and what to do."""
    period, zone, routes = review.period, review.logs.zone, [route.now for route in review.routes]
    span = f"{brief(period.since, zone)} to {brief(period.until, zone)} {period.until.astimezone(zone):%Z}"
    has_rates, live = any(it.rate is not None for it in routes), [it for it in review.problems if not it.waived]
    doubt = review.doubts and _with_route(worded(review.logs, review.doubts)[0])
    if doubt and has_rates and not live:
        yield f"Cannot judge: {doubt}."
    judged = [route for route in routes if route.rate is not None and not route.capped_by_design]
    yield f"From {span}, {_totals(review, judged)}" if judged else f"{baseline.summary(routes)} The period is {span}."
    if has_rates and (suspected := sum(round(item.affected) for item in found if item.id == findings.HIDDEN_CUTS.id)):
        yield f"Another {suspected:,} hit a limit, but were not logged as truncated."
    if missing := [item for item in found if item.id in _MISSING_CALLS and not item.waived]:
        yield f"Some may be missing: {_with_route(max(missing, key=lambda item: item.affected))}."
    if live:
        yield from _problems(live, cards[live[0]])
        yield from [f"Cannot judge whether that is all: {doubt}."] if doubt else []
    elif has_rates and not doubt:
        blind, waived = [it.route_id for it in routes if it.rate is None and it.generations], len(review.problems)
        yield f"Nothing needs attention{', apart from ' + counted(waived, 'waived problem') if waived else ''}."
        yield f"Checked on {counted(len(routes) - len(blind), 'route')}: {', '.join(_checked(review))}."
        yield from [f"Not checked, for lack of stop reasons: {listed(blind)}."] if blind else []


def _checked(review: Review) -> Iterator[str]:
    yield "rises and high rates" if review.analysis.is_judged else "high rates"
    yield "unrecognized stop reasons"
    if any(route.now.suspected is not None for route in review.routes):
        yield "suspected truncations"
    checkable = sum(item.status != "not_checkable" for item in review.violations.outcomes)
    if checkable and review.logs.dataset.actions:
        yield counted(checkable, "gateway rule")


def _with_route(finding: Finding) -> str:
    return (f"on {finding.route_id}, " if finding.route_id else "") + finding.message


def _totals(review: Review, judged: Sequence[Group]) -> str:
    before, now = review.totals
    text = baseline.share_truncated(judged, is_lower_bound=any(route.rate_is_lower_bound for route in judged))
    if before.responses:
        earlier = "the week before" if review.period.is_week else "in the period before"
        text += f", against {before.truncated:,} ({percent(before.truncated / before.responses)}) {earlier}"
    users = f"went to {now.users:,} of {counted(now.all_users, 'user')}" if now.users else None
    cost = f"cost {dollars(now.cost_usd)} to generate" if now.cost_usd else None
    harm = ", and ".join(filter(None, (users, cost)))
    return sentences(
        f"{text}.",
        harm and f"{'It' if now.truncated == 1 else 'They'} {harm}.",
        baseline.left_out([it.now for it in review.routes]),
    )


def _problems(problems: list[Problem], top: Card) -> Iterator[str]:
    ongoing = [item for item in problems if item.status != ENDED]
    if not ongoing:
        reruns = sum(item.impact.unrecovered or 0 for item in problems)
        yield f"{counted(len(problems), 'problem has', 'problems have')} ended."
        yield "Nothing is left to fix" + (f", but {counted(reruns, 'request')} may need a re-run." if reruns else ".")
        return
    counts = {
        "new": sum(it.status == NEW for it in ongoing),
        "getting worse": sum(it.trend == "worse" for it in ongoing),
    }
    kinds, ended = ", ".join(f"{count} {what}" for what, count in counts.items() if count), len(problems) - len(ongoing)
    needs = f"{counted(len(ongoing), 'problem needs', 'problems need')} attention" + (f" ({kinds})" if kinds else "")
    yield f"{needs}, and {counted(ended, 'other has', 'others have')} ended." if ended else f"{needs}."
    yield f"{'The most harmful is' if ongoing[1:] else 'It is'} on {top.title}."
    yield from (f"What to do about it: {fix}" for fix in top.fix[:1])
