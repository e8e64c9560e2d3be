"""The message and the next command of each finding that `detection` makes."""

import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from string import Formatter
from typing import Any
from zoneinfo import ZoneInfo

from audit.core.findings import Finding
from audit.core.phrases import counted, listed, percent
from audit.core.times import from_epoch, spoken
from audit.render.names import event_word, slice_words, where_options
from audit.reports.composed_messages import COMPOSED
from audit.store.scoped import ScopedLogs

_WRONG_TYPE = "{source.name}: {count:value} of {field} had the wrong type and {count:is} left out, first in row {row:,}"
_MOVED = (
    "the overall rate went from {before:rate} to {after:rate} %s because traffic moved between routes: "
    "{moved.value} went from {moved.share_before:rate} to {moved.share_after:rate} of it"
)
_HIGH = "{count.rate:rate} of this period's responses{who} were truncated ({count.events:,} of {count.calls:,})"
# By a finding's id, and its variant if it has one. `_Words` explains the formats.
_MESSAGES = {
    "rate_above_max": (
        "{group.rate:rate} of this period's responses were truncated "
        "({group.traffic.events:,} of {group.traffic.calls:,}), which is above its max_rate of {limit:rate}"
    ),
    "high_rate": _HIGH,
    "high_rate new": _HIGH + ", and the route is new",
    "max_rate_unverified": (
        "too many stop reasons are unknown to show that the rate is within its max_rate of {limit:rate}"
    ),
    "length_spike": (
        "{affected:,} responses stop at {cap:,} tokens, though many others are longer. "
        "That may be a template, or one caller's cap: map a label for the caller to tell"
    ),
    "cannot_judge": "{affected:response} {affected:has} no recognized stop reason, so there is no rate",
    "missing_reasons": "{share:rate} of responses have no stop reason, so the true rate may be higher",
    "missing_reasons scores": "{affected:sample} {affected:has} no recognized stop reason, and may be truncated",
    "no_successful_ending": "none of {affected:call} finished normally, so this log may hold only failures",
    "silent_backend": "its streams never end with a reason, so a dropped stream cannot be told from a finished one",
    "placeholder_records": (
        "there is one empty call for each real stream: probably placeholders, and not dropped streams"
    ),
    "health_probes": (
        "{affected:call} with a one-token cap, probably health probes; leave them out with --exclude-probes"
    ),
    "known_loss": "{loss.what} ({affected:call} here); {loss.cure}",
    "rewritten_reasons": (
        "every reason on {names:list} is LiteLLM's rewrite, which turns unknown endings and several errors into stop; "
        "its logging payloads keep the provider's own word, where it differs"
    ),
    "model_as_route": (
        "the logs name no route (the feature that made a call), so the model stands in. `audit init` can find one"
    ),
    "sampled": (
        "these logs are a sample: on average a row stands for {times:,.1f} calls. Rates and impacts are weighted "
        "estimates; the counts in tables and lists are rows"
    ),
    "unscored_samples": "left out {affected:sample} with no score, {truncated:,} of them truncated",
    "runs_unclear files": (
        "several files answer the same questions and do not name both a task and a model, so each is shown apart; "
        "to name them yourself, give --field 'model=$file' or --field 'route=$file'"
    ),
    "runs_unclear pooled": (
        "several files are taken as one run; if one is a re-run, map the samples' ids with --field custom_id=PATH, "
        "and if each is one model's, give --field 'model=$file'"
    ),
    "cap_too_short": (
        "the truncated samples of {model} score almost nothing, so the cap may leave it no room to answer; "
        "to have this task judged, set capped_by_design = false"
    ),
    "logging_changed": "{step:step}",
    "rate_fell": "{step:step}",
    "trivial_change": "{step:step}, which is too little to matter",
    "route_renamed": "it began as {old} ended, with the same traffic, so it is judged against {old}",
    "short_history": "with under two weeks of logs, a weekly or daily cycle can pass for a change",
    "logging_began": "stop reasons are logged only from {since:time}, so earlier calls are left out",
    "reasons_lost": (
        "the logging changed on {since:time}: the {affected:,} responses since then have no recognized stop reason"
    ),
    "possible_cycle": (
        "the share {metric:event} differs from {since:time} to {until:time}. "
        "That may be a weekly cycle, which a second week would show"
    ),
    "gap_in_logs": (
        "the logs have no calls for {gap.hours:hour} from {gap.start:time}, where about {affected:,.0f} were expected"
    ),
    "stale_logs": "the logs are stale: the newest call is from {newest:time}, {days:day} before {end}",
    "route_silent": "it has logged no call since {since:time}, after {affected:,} before that",
    "value_vanished": (
        "the stop reason {value:reason} no longer appears, though about {affected:,.0f} were expected. "
        "Something may be rewriting it"
    ),
    "value_new": "the stop reason {value:reason} is new ({affected:call})",
    "traffic_moved": _MOVED % "only",
    "traffic_moved mostly": _MOVED % "mostly",
    "unknown_action": (
        "the logged action {names:list} is not one that audit knows; map it under [actions] in audit.toml"
    ),
    "waiver_expired": "the waiver of {waiver.rule} expired on {waiver.expires} ({waiver.reason})",
    "unreadable_lines": "{source.name}: {source.damage}",
    "unread_reasons": (
        "{source.name}: {source.unread_reasons:line} (first on line {source.first_unread_reason:,}) may hold a stop "
        "reason that was not counted, so the rates may be too low; "
        "map it with --field native_reason=PATH, or log each call as one JSON object"
    ),
    "wrong_type": _WRONG_TYPE,
    "wrong_type time": (
        _WRONG_TYPE + "; for an ambiguous time, such as 01/02/2026 or one in BST, "
        'set time_format (like "%d/%m/%Y %H:%M") '
        "and log_tz in audit.toml"
    ),
    "mixed_formats": (
        "{source.name} holds {formats:list} rows, and all were read; "
        "a call that is in two of them with no shared id counts twice"
    ),
    "mixed_formats unread": (
        "{source.name} was read as {source.format} but also holds {source.other_formats:list} rows; split it"
    ),
    "mended_rows": "{source.name}: {source.mended:row} had broken Unicode or framing, and were repaired and counted",
    "file_passed_over": "not read: {file.reason}",
    "unmatched_path": "the mapped path {path} has no value in any file; check it with `audit inspect`",
    "read_differently": (
        "{names:list} went into the store under other [fields] or [labels], so the present ones do not apply to "
        "those calls; give the files to `audit ingest --replace` to read them again"
    ),
    "untimed_records": "the time filter left out {affected:call} with no timestamp",
    "stray_times": (
        "the logs end before {affected:call} dated in the future or far past the rest; check the clock that wrote them"
    ),
    "doubtful_copies": (
        "{affected:call} with no time and no token counts were taken for copies on their id and reason alone; "
        "if calls share ids, map a time or a unique id with --field"
    ),
    "filter_matches_nothing": "{option} {names:list} matches no call; the logs have {known:long_list}",
    "filter_matches_nothing where": "--where: no call has {name}={value}",
    "config_unmatched": "{config}: routes.{name} matches no route, but the logs have {near}",
    "config_unmatched provider": "{config}: reasons.{name} matches no known or logged provider",
    "config_unmatched accept": "{config}: accept lists {name}, which is no state, cause or known reason",
}
_NOUNS = ("call", "response", "value", "line", "row", "hour", "day", "sample")


class _Words(Formatter):
    """Formats for a rate, a time, a list and so on. A noun as a format counts it: `{n:call}` gives "2 calls"."""

    def __init__(self, zone: ZoneInfo) -> None:
        self._formats: dict[str, Callable[[Any], str]] = {
            "rate": percent,
            "list": listed,
            "long_list": lambda names: listed(names, 12),
            "time": lambda time: spoken(time if isinstance(time, datetime) else from_epoch(time), zone),
            "event": event_word,
            "step": lambda step: _step_words(zone, step),
            "reason": lambda it: (
                f'"{it.native_reason}"' + (f" from {it.provider_family}" if it.provider_family else "")
            ),
            "is": lambda count: "is" if count == 1 else "are",
            "has": lambda count: "has" if count == 1 else "have",
        }

    def format_field(self, value: Any, format_spec: str) -> Any:
        if format_spec in self._formats:
            return self._formats[format_spec](value)
        return counted(value, format_spec) if format_spec in _NOUNS else format(value, format_spec)


def worded(logs: ScopedLogs, found: Iterable[Finding]) -> list[Finding]:
    """Those that have a message already stay as they are."""
    return [item if item.message else _worded(logs, item) for item in found]


def about_files(found: Iterable[Finding]) -> list[Finding]:
    """For findings that need no logs to be open."""
    return [replace(item, message=_templated(item, ZoneInfo("UTC"))) for item in found]


def remark(finding: Finding) -> str | None:
    """Why its waiver does not hold."""
    if isinstance(term := finding.unmet_term, str):
        return f"its waiver names {term}, which these logs lack"
    return None if term is None else f"its waiver holds only up to {percent(term)}"


def with_remarks(found: Iterable[Finding]) -> list[Finding]:
    remarks = ((item, f"waived {item.waived}" if item.waived else remark(item)) for item in found)
    return [replace(item, message=f"{item.message} ({text})") if text else item for item, text in remarks]


def _worded(logs: ScopedLogs, finding: Finding) -> Finding:
    if incident := finding.figures.get("incident"):
        from audit.reports.incidents import message, next_command  # slow to import, and `baseline` has no incidents

        command = next_command(logs, incident) if incident.is_serious else None
        return replace(finding, message=message(logs, incident), next_command=command)
    return replace(finding, message=_message(logs, finding), next_command=_command(logs, finding))


def _step_words(zone: ZoneInfo, step: Any) -> str:
    from audit.reports.incidents import step_words

    return step_words(zone, step)


def _message(logs: ScopedLogs, finding: Finding) -> str:
    if finding.id in COMPOSED:
        return COMPOSED[finding.id](logs.zone, **finding.figures)
    return _templated(finding, logs.zone, config=logs.config.path)


def _templated(finding: Finding, zone: ZoneInfo, **more: object) -> str:
    figures = finding.figures
    text = _MESSAGES[" ".join(filter(None, (finding.id, figures.get("variant"))))]
    who = f" for {slice_words(dict(finding.where))}" if finding.where else ""
    text = _Words(zone).format(text, **figures, affected=finding.affected, who=who, **more)
    return f"{text}; and {figures['more']:,} more like it, which `audit inspect` lists" if figures.get("more") else text


def _command(logs: ScopedLogs, finding: Finding) -> str | None:
    figures, route = finding.figures, ("--route", finding.route_id or "")
    match finding.id:
        case "rate_above_max":
            return logs.command("changes" if figures["group"].trend else "caps", *route)
        case "high_rate" | "nearing_cap":
            return logs.command("caps", *route, *where_options(dict(finding.where)))
        case "hidden_cuts":
            return logs.command("records", *route, "--suspected")
        case "unmapped_value":
            return logs.command("unmapped")
        case "cannot_judge" | "missing_reasons":
            return logs.command("inspect")
        case "rule_violated":
            worst = figures["tallies"][0]
            return logs.command("records", *((worst.option, worst.examples[0]) if worst.option else route))
        case "file_passed_over" if figures["store"]:
            return shlex.join(["audit", "ingest", "--db", figures["store"], "--remove", figures["file"].name])
    return None
