"""An incident in words: what happened, why, what to do, and whether it is over."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from audit.core.phrases import counted, dollars, duration, listed, percent, sentences
from audit.core.rows import as_row, meanings
from audit.core.times import HOUR, from_epoch, spoken
from audit.detection.calls.arrays import Condition, Rate, as_where
from audit.detection.calls.fetch import Impact
from audit.detection.incidents.causes import Remedy
from audit.detection.incidents.measures import Incident
from audit.detection.incidents.timeline import RELABELLED, Step
from audit.endings.states import CAUSES, STATES
from audit.render.content import Column, Section
from audit.render.names import event_word, slice_words, where_options
from audit.reports.remedies import cause_words, remedy_words
from audit.store.scoped import ScopedLogs

_DRIFT_COLUMNS = (
    Column("title", "What"),
    Column("onset", "From", "time"),
    Column("ended", "To", "time"),
    Column("evidence", "Cause"),
)
_LISTED_BY = {
    "truncated": ("--state", "incomplete_limit"),
    "interrupted": ("--cause", "aborted", "--cause", "stream_dropped"),
    "suspected": ("--suspected",),
    "no_reason": ("--cause", "not_logged"),
    **{name: ("--cause", name) for name in CAUSES},
    **{name: ("--state", name) for name in STATES},
}
_IN_WORDS = "evidence", "remedy"


def when(logs: ScopedLogs, seconds: float) -> str:
    return spoken(from_epoch(seconds), logs.zone)


def window_words(zone: ZoneInfo, rate: Rate) -> str:
    start, stop = (
        f"{from_epoch(time).astimezone(zone):%a %d %b %H:%M}" if time < math.inf else None
        for time in (rate.since, rate.until)
    )
    return f"{rate.count.events:,} of {rate.count.calls:,} " + (f"from {start} to {stop}" if stop else f"since {start}")


def what_happened(item: Incident, zone: ZoneInfo) -> str:
    who = f" for {slice_words(item.where)}" if item.where else ""
    text = f"{percent(item.rate)} of responses{who} {'are' if item.ongoing else 'were'} {event_word(item.metric)}"
    if item.rate > item.rate_before:
        before = percent(item.rate_before)
        text += f", against {before} on the route before" if item.is_new_slice else f", up from {before}"
    return f"{text}{', in bursts' if item.recurring else ''} ({window_words(zone, item.shown)})"


def title(group: Sequence[Incident], zone: ZoneInfo) -> str:
    """The first row of a group is the route most harmed."""
    lead, others = group[0], [item.route_id for item in group[1:]]
    return f"{lead.route_id}: {what_happened(lead, zone)}" + (f"; it also hit {listed(others, 3)}" if others else "")


def message(logs: ScopedLogs, item: Incident) -> str:
    began = f"It began on {spoken(item.onset, logs.zone)}."
    return sentences(f"{what_happened(item, logs.zone)}.", began, evidence(item), status(logs, item))


def evidence(item: Incident) -> str:
    cap, remains, came = item.episode.cap, item.episode.remains, named(item.versions, item.events)
    steps = ", and then to ".join(f"{tokens:,}" for tokens in (*cap.earlier, cap.new)[1:]) if cap else None
    return sentences(
        cause_words(item.cause),
        remains and f"It has been raised again, except for {slice_words(as_where(remains))}.",
        cap and cap.is_partial and f"About {cap.share_of_all:.0%} of the calls have that cap.",
        item.sole_tenant and f"Those calls are all for tenant {item.sole_tenant}.",
        came and f"It began with {came}.",
        steps and f"Later the cap went to {steps}.",
    )


def remedy(item: Incident) -> str:
    if item.ongoing and item.remedy:
        undo, old = item.remedy.roll_back, item.remedy.go_back_to
        ways = (
            (old and f"go back to {slice_words(as_where([old]))}")
            or (undo and f"roll back {slice_words(as_where([undo]))}"),
            item.cause.action == "less_reasoning" and "lower the reasoning effort",
        )
        alternative = ", or ".join(way for way in ways[0 if old or not ways[1] else 1 :] if isinstance(way, str))
        is_fallback = item.cause.action == "size_fallback"
        return sentences(
            remedy_words(item.remedy, alternative), is_fallback and "Find out why the first attempts fail, too."
        )
    came = item.recovery and named(item.recovery.versions, item.recovery.events)
    how = "the cap was raised again" if item.episode.cap else None
    how = f"calls for {slice_words(item.where)} stopped" if item.episode.has_left else how
    if item.cause.action == "raise_timeout":
        return "None is urgent. Unless the timeout was raised, it will happen again when the provider is slow."
    return sentences("None is needed now.", how and f"It ended when {how}.", came and f"The end came with {came}.")


def named(versions: Sequence[Condition], events: Sequence[str]) -> str:
    return " and ".join(
        [*(slice_words(as_where([version])) for version in versions), *(f'"{name}"' for name in events)]
    )


def status(logs: ScopedLogs, item: Incident) -> str | None:
    """None for an incident that simply goes on."""
    if item.hidden_since:
        return f"The logging changed on {when(logs, item.hidden_since.best)}, so it is not known whether this goes on."
    if item.ongoing and item.silent_since:
        return f"The route has logged no call since {when(logs, item.silent_since)}, so no fix has been seen."
    if (fix := item.recovery) is None:
        return None
    was_put_right = item.episode.cap or fix.versions or fix.events
    opening = "Fixed" if item.is_serious and was_put_right and not item.episode.has_left else "Ended"
    opening = opening if not fix.needed else "It may have been fixed" if item.ongoing else "The cap was raised"
    share = f"{fix.count.events:,} of {counted(fix.count.calls, 'response')} ({percent(fix.count.rate)})"
    return sentences(
        f"{opening} on {when(logs, fix.moment.best)}. Since then, {share} were {event_word(item.metric)}.",
        fix.needed and f"It takes about {counted(fix.needed, 'more response')} to be sure.",
    )


def since_words(logs: ScopedLogs, item: Incident) -> str:
    onset, stop = item.episode.onset, min(item.episode.stop, item.calls.seconds[-1])
    lasted = duration(stop - onset.best)
    lasted = f"{lasted} so far" if item.ongoing and not item.silent_since else f"it lasted {lasted}"
    text = f"{when(logs, onset.best)} ({lasted})"
    if item.episode.settled > onset.best:
        return f"about {text}, rising gradually"
    return f"{text}, give or take {duration(onset.width / 2)}" if onset.width > HOUR else text


def impact_words(impact: Impact, period: str = "") -> str:
    users = f" to {'at least ' * impact.is_estimate}{counted(impact.users, 'user')}" if impact.users else ""
    return sentences(
        f"{'About ' * impact.is_estimate}{counted(impact.answers, 'response')}{users}{period}.",
        impact.cost_usd and f"They cost {dollars(impact.cost_usd)} to generate.",
        impact.unrecovered and f"{counted(impact.unrecovered, 'request')} never got a complete response.",
    )


def step_words(zone: ZoneInfo, step: Step) -> str:
    moment = f"{'gradually from about' if step.gradual else 'on'} {spoken(step.onset, zone)}"
    who = f" for {slice_words(step.incident.where)}" if step.incident and step.incident.where else ""
    moved = (
        f"{'rose' if step.direction == 'up' else 'fell'} from {percent(step.rate_before)} to {percent(step.rate_after)}"
    )
    if step.explanation == RELABELLED:
        return f"the logging changed {moment}, so the share logged as {event_word(step.metric)}{who} {moved}"
    return f"the share of responses {event_word(step.metric)}{who} {moved} {moment}"


def records_command(
    logs: ScopedLogs,
    routes: Sequence[str],
    where: Mapping[str, str],
    metric: str | None,
    span: tuple[datetime, datetime | None],
) -> str:
    """With no metric it gives the re-run list, which has suspected truncations too."""
    words = [word for route in routes for word in ("--route", route)] + where_options(where)
    return logs.command("records", *words, *time_options(span), *(_LISTED_BY[metric] if metric else ["--unrecovered"]))


def time_options(span: tuple[datetime, datetime | None]) -> list[str]:
    times = {option: time for option, time in zip(("--since", "--until"), span, strict=True) if time}
    return [
        word
        for option, time in times.items()
        for word in (option, time.astimezone(UTC).isoformat().replace("+00:00", "Z"))
    ]


def listing_command(logs: ScopedLogs, group: Sequence[Incident]) -> str:
    """The re-run list, if the logs can give it; or else all that were hit."""
    lead, ends = group[0], [item.ended for item in group if item.ended]
    metric = None if lead.metric == "truncated" and any(item.has_suspects for item in group) else lead.metric
    routes = [name for item in group for name in (item.route_id, *item.former_names)]
    command = records_command(
        logs, routes, lead.where, metric, (lead.onset, max(ends) if len(ends) == len(group) else None)
    )
    return f"{command} --unrecovered" if metric and lead.impact.unrecovered else command


def next_command(logs: ScopedLogs, item: Incident) -> str:
    sizing = logs.command("caps", "--route", item.route_id, *where_options(item.where))
    return sizing if item.suggested_cap else listing_command(logs, [item])


def incident_rows(incidents: Sequence[Incident]) -> Section:
    rows = [as_row(item) | {"evidence": evidence(item), "remedy": remedy(item)} for item in incidents]
    return Section("incidents", "", rows, header=[*meanings(Incident), *_IN_WORDS])


def step_rows(steps: Sequence[Step]) -> Section:
    rows = [as_row(step) | dict(zip(_IN_WORDS, _step_in_words(step), strict=True)) for step in steps]
    return Section("changes", "", rows, header=[*meanings(Step), *_IN_WORDS])


def _step_in_words(step: Step) -> tuple[str, str]:
    if step.explanation == RELABELLED:
        return cause_words(step.cause), remedy_words(Remedy(step.cause.action))
    why = evidence(step.incident) if step.incident and step.direction == "up" else cause_words(step.cause)
    return why, remedy(step.incident) if step.incident else "None is needed."


def drift_section(incidents: Sequence[Incident], zone: ZoneInfo) -> Section:
    rows = [
        as_row(item) | {"title": title([item], zone), "evidence": evidence(item)}
        for item in incidents
        if not item.is_serious
    ]
    return Section(None, "Smaller rises, which raise no alert", rows, _DRIFT_COLUMNS)
