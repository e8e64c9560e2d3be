"""Any problem as a card: the first draft of its postmortem."""

from collections.abc import Sequence

import tomlkit

from audit.config import Waiver
from audit.core import findings
from audit.core.phrases import counted, percent, sentences
from audit.core.times import HOUR, spoken
from audit.detection.calls.arrays import as_where
from audit.detection.findings.rules import rules
from audit.detection.incidents.measures import Incident
from audit.detection.problems.problem import ENDED, NEW, Problem
from audit.render.content import Card
from audit.render.names import event_word, slice_words
from audit.reports import incidents
from audit.reports.incidents import named, when
from audit.reports.messages import remark, worded
from audit.reports.remedies import remedy_words
from audit.store.scoped import ScopedLogs

_MOST_ROUTES = 8
_TRENDS = {"worse": ", and getting worse", "better": ", but less often than before"}
_FIXES = {
    "unmapped": "Run `audit unmapped`, and paste its suggestion into audit.toml.",
    "suspected": "Have the stop reason logged as the provider sent it.",
}
_BY_ENDING = {"suspected": "suspected of truncation", "unmapped": "ending with an unrecognized stop reason"}


def card(logs: ScopedLogs, problem: Problem, *, with_waivers: bool = False) -> Card:
    group = [] if problem.has_lapsed else problem.incidents
    shown, rest = group[:_MOST_ROUTES], group[_MOST_ROUTES:]
    rates = [f"{item.route_id}: from {percent(item.rate_before)} to {percent(item.rate)}" for item in shown]
    return Card(
        title=_title(logs, problem) + _TRENDS.get(problem.trend or "", ""),
        badge="waived" if problem.waived else "ended" if problem.status == ENDED else problem.severity,
        route_id=problem.route_id,
        since=_since(logs, problem),
        timeline=_timeline(logs, group) if group else (),
        routes=[*rates, *([f"and {len(rest):,} more"] if rest else [])] if group[1:] else (),
        cause=_cause(problem),
        impact=_impact(problem),
        fix=_fix(problem),
        status=incidents.status(logs, group[0]) if group else _lapse(logs, problem),
        also=_also(logs, problem),
        waived=problem.waived,
        owner=", ".join(dict.fromkeys(filter(None, (logs.config.route(route).owner for route in problem.routes)))),
        command=_command(logs, problem),
        waiver=waiver_text(problem.offers).split("\n") if with_waivers and problem.offers else (),
    )


def owner_hint(logs: ScopedLogs, problems: Sequence[Problem]) -> str | None:
    route = next((it.route_id for it in problems if it.route_id and not logs.config.route(it.route_id).owner), None)
    return route and f"Owner not set; add one under [routes.{tomlkit.key(route).as_string()}] in audit.toml."


def waiver_text(offers: Sequence[Waiver]) -> str:
    blocks = []
    for offer in offers:
        keys = {"rule": offer.rule, "route": offer.route, "where": next(iter(offer.where), None)}
        lines = ["[[waivers]]", *(f"{key} = {tomlkit.string(text).as_string()}" for key, text in keys.items() if text)]
        lines += [f"up_to = {offer.up_to:f}".rstrip("0")] if offer.up_to else []
        blocks.append("\n".join([*lines, f'reason = "{offer.reason}"', f"expires = {offer.expires}"]))
    return "\n\n".join(blocks)


def _span(problem: Problem) -> str:
    return "week" if problem.period and problem.period.is_week else "period"


def _title(logs: ScopedLogs, problem: Problem) -> str:
    lead, rate = problem.evidence[0], problem.shown
    if problem.has_lapsed and not problem.metric:
        return f"{problem.route_id}: the gateway broke the rule {lead.rule} in the {_span(problem)} before"
    who = f" for {slice_words(problem.where)}" if problem.where else ""
    if problem.has_lapsed:
        what = _BY_ENDING.get(problem.metric or "") or event_word(problem.metric or "")
        return f"{problem.route_id}: too many responses{who} were {what} in the {_span(problem)} before"
    if problem.incidents:
        return incidents.title(problem.incidents, logs.zone)
    if problem.metric != "truncated" or not rate:
        return f"{problem.route_id}: {worded(logs, [lead])[0].message}"
    text = f"{problem.route_id}: {percent(rate.count.rate)} of responses{who} are truncated"
    text += f", against a max_rate of {percent(lead.figures['limit'])}" if lead.id == findings.RATE_ABOVE_MAX.id else ""
    text += ", and the route is new" if lead.figures.get("variant") == "new" else ""
    return f"{text} ({incidents.window_words(logs.zone, rate)})"


def _since(logs: ScopedLogs, problem: Problem) -> str | None:
    if problem.is_from_the_start:
        return "The logs show no start."
    if problem.incidents and not problem.has_lapsed:
        text = incidents.since_words(logs, problem.incidents[0])
    elif problem.onset:
        text = spoken(problem.onset, logs.zone)
    else:
        return None
    return f"{text}; new this {_span(problem)}" if problem.status == NEW else text


def _cause(problem: Problem) -> str | None:
    if problem.incidents and not problem.has_lapsed:
        lead = problem.incidents[0]
        return sentences(problem.incidents[1:] and f"On {lead.route_id}:", incidents.evidence(lead))
    where, share = problem.hotspot or ((), 0)
    return f"{percent(share)} of them are for {slice_words(as_where(where))}." if where else None


def _impact(problem: Problem) -> str | None:
    span = _span(problem)
    before = problem.previous is not None and f"The {span} before, it hit {counted(problem.previous, 'response')}."
    if problem.has_lapsed or problem.evidence[0].rule:
        return (problem.metric and before) or None
    return sentences(
        incidents.impact_words(problem.impact, f" this {span}" if problem.period else ""),
        problem.elsewhere and f"Another {problem.elsewhere:,} on the same traffic count under other problems.",
        problem.elsewhere
        and problem.is_estimate
        and "That split is an estimate, from the rates before they overlapped.",
        problem.route_rate is not None and f"The whole route's rate in that time is {percent(problem.route_rate)}.",
        before,
    )


def _fix(problem: Problem) -> list[str]:
    if problem.has_lapsed:
        return []
    if fixes := {item.route_id: incidents.remedy(item) for item in problem.incidents[:_MOST_ROUTES]}:
        return (
            [*{*fixes.values()}] if len({*fixes.values()}) == 1 else [f"{name}: {fix}" for name, fix in fixes.items()]
        )
    own = (remedy_words(problem.remedy) if problem.remedy else None, _FIXES.get(problem.metric or ""))
    return [*(rule.fix for rule in rules() if rule.name == problem.evidence[0].rule), *filter(None, own)]


def _lapse(logs: ScopedLogs, problem: Problem) -> str | None:
    if not problem.has_lapsed:
        return None
    rate = problem.shown
    now = (
        rate
        and rate.count.calls
        and f"The rate is now {percent(rate.count.rate)} ({incidents.window_words(logs.zone, rate)})."
    )
    if problem.is_absorbed:
        return sentences(now, "This now counts under another problem in this review.")
    if not rate:
        return f"It did not happen this {_span(problem)}."
    return (
        sentences(now, "That no longer stands out.") if now else f"That traffic had no response this {_span(problem)}."
    )


def _also(logs: ScopedLogs, problem: Problem) -> list[str]:
    """A high rate only repeats the title."""
    if problem.has_lapsed:
        return []
    others = [item for item in problem.evidence[len(problem.incidents) or 1 :] if item.id != findings.HIGH_RATE.id]
    remarks = dict.fromkeys(filter(None, (remark(item) for item in problem.evidence if not item.waived)))
    return [*(item.message for item in worded(logs, others)), *remarks]


def _command(logs: ScopedLogs, problem: Problem) -> str | None:
    """In a review, it lists exactly the responses of the card's Impact."""
    group, period = problem.incidents, problem.period
    if period is None:
        return incidents.listing_command(logs, group)
    if problem.has_lapsed or not problem.metric:
        return None if problem.has_lapsed else worded(logs, problem.evidence[:1])[0].next_command
    if not problem.is_plain:
        return logs.command("records", *incidents.time_options((period.since, period.until)), "--problem", problem.id)
    routes = [name for item in group for name in (item.route_id, *item.former_names)] or problem.routes
    span = (
        (max(group[0].onset, period.since), group[0].ended or period.until) if group else (period.since, period.until)
    )
    return incidents.records_command(logs, routes, problem.where, problem.metric, span) if span[0] < span[1] else None


def _timeline(logs: ScopedLogs, group: Sequence[Incident]) -> list[str]:
    episode = group[0].episode
    caps = (*episode.cap.earlier, episode.cap.new)[1:] if episode.cap else ()
    steps = [step for step in episode.later_steps if step != episode.eased]
    lines = [
        (step.best, f"the cap went to {caps[i]:,}" if len(caps) == len(steps) else "got worse")
        for i, step in enumerate(steps)
    ]
    if episode.eased:
        lines.append((episode.eased.best, f"ended, except for {slice_words(as_where(episode.remains))}"))
    lines += [(episode.bursts[-1][0], f"the latest of {len(episode.bursts)} bursts began")] if episode.bursts else []
    ends = [(item.episode.stop, f"ended on {item.route_id}") for item in group if item.ended]
    is_one_end = len(ends) == len(group) and max(ends)[0] - min(ends)[0] < HOUR
    lines += [(max(ends)[0], "ended")] if is_one_end else ends[:_MOST_ROUTES]
    came = named(group[0].versions, group[0].events)
    lines.append((episode.onset.best, f"began, with {came}" if came else "began"))
    return [f"{when(logs, time)}: {what}" for time, what in sorted(lines)] if len(lines) > 1 or len(group) > 1 else []
