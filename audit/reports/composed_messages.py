"""The findings' messages that have optional parts, and so fit no template in `messages.py`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from audit.core.counts import Count
from audit.core.phrases import counted, listed, percent
from audit.core.rows import Row
from audit.core.times import from_epoch, spoken
from audit.detection.counts.suspects import Suspects
from audit.detection.counts.unmapped import Unmapped
from audit.render.names import event_word

if TYPE_CHECKING:  # every report needs this module, and these are slow to import
    from audit.detection.caps.advice import Growth
    from audit.detection.gateway.violations import Outcome, RuleTally


def _hidden_cuts(_: ZoneInfo, found: Suspects) -> str:
    top, tool_calls = found.limits[0], sum(item.tool_calls for item in found.limits)
    limit = {
        "logged": f"used the whole cap of {top.cap:,} tokens",
        "inferred": f"stopped at {top.cap:,} tokens, a limit that is not in the log",
        "window": f"stopped where input plus output fills a context window of {top.cap:,} tokens",
    }[top.kind]
    parts = (
        f"{counted(found.count, 'response was', 'responses were')} probably truncated, but not logged as such",
        f"{'They' if found.count == top.suspected > 1 else f'{top.suspected:,}'} {limit}",
        top.is_below_the_request and f"The calls asked for {top.requested:,}",
        f'The stop reason is "{top.reason}"' if top.reason else "No stop reason is logged",
        tool_calls and counted(tool_calls, "is a tool call", "are tool calls"),
    )
    return ". ".join(part for part in parts if isinstance(part, str))


def _unmapped_value(_: ZoneInfo, value: Unmapped) -> str:
    message = (
        f"{counted(value.count, 'response')} ended with a stop reason that audit does not recognize: "
        f'"{value.native_reason}"'
    )
    message += f" ({value.provider_family})" if value.provider_family else ""
    message += f", on {listed(value.routes)}" if len(value.routes) > 1 else ""
    return message + (f". The gateway accepted {accepted:,}" if (accepted := value.actions.get("accept")) else "")


def _rule_violated(_: ZoneInfo, tallies: Sequence[RuleTally], meaning: str) -> str:
    worst, *others = tallies
    elsewhere = sum(tally.actions for tally in others)
    where = f", and {elsewhere:,} on {listed([tally.route_id for tally in others], 3)}" if others else ""
    return f"the gateway mishandled {counted(worst.actions, 'request')}{where}: {meaning}"


def _spike(zone: ZoneInfo, metric: str, spikes: Mapping[float, Count]) -> str:
    shown = [f"{spoken(from_epoch(start), zone)} ({it.events:,} of {it.calls:,})" for start, it in spikes.items()]
    return f"many responses were {event_word(metric)} in {counted(len(spikes), 'short spike')}: {listed(shown, 4)}"


def _nearing_cap(zone: ZoneInfo, growth: Growth) -> str:
    day, cap = growth.passes_target, f"the cap of {growth.cap:,} tokens"
    message = f"responses have grown by about {percent(growth.per_day)} a day for {growth.days} days. "
    if not day:
        return f"{message}The longest now reach {cap}"
    share = percent(growth.target)
    return f"{message}At this pace, {cap} will truncate over {share} of them from about {day.astimezone(zone):%a %F}"


def _possible_overlap(_: ZoneInfo, pairs: Sequence[Row]) -> str:
    parts = [
        f"{row['one']} and {row['other']} "
        + (
            f"are in different formats and cover the same model in {counted(row['count'], 'hour')}"
            if row["basis"] == "formats"
            else f"share {counted(row['count'], 'call')} with no id but the same time and counts"
        )
        for row in pairs
    ]
    return f"{'; '.join(parts)}; if they log the same calls, those count twice"


def rules_summary(rows: Sequence[Outcome]) -> str:
    failed, passed, unchecked = (
        [row for row in rows if row.status == status] for status in ("fail", "pass", "not_checkable")
    )
    if not failed and not passed:
        return "Cannot judge: no rule could be checked, since these logs do not record the gateway's decisions."
    rest = f"{len(passed)} passed" + (f"; {len(unchecked)} could not be checked." if unchecked else ".")
    if not failed:
        return f"No rule was broken: {rest}"
    times = counted(sum(row.violations for row in failed), "violation")
    return f"{counted(len(failed), 'rule')} failed, with {times}. {rest}"


COMPOSED: dict[str, Callable[..., str]] = {
    "hidden_cuts": _hidden_cuts,
    "unmapped_value": _unmapped_value,
    "rule_violated": _rule_violated,
    "spike": _spike,
    "nearing_cap": _nearing_cap,
    "possible_overlap": _possible_overlap,
    "rules_summary": lambda _, outcomes: f"The gateway's retries and fallbacks: {rules_summary(outcomes)}",
}
