"""One value as people read it. Every format for people shares these words."""

import json
import re
from collections.abc import Callable
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from audit.core.phrases import listed, percent, score_words
from audit.core.rows import Row
from audit.core.times import brief
from audit.endings.states import STATE_WORDS
from audit.render.content import Column

NOTHING = "-"
NUMERIC_STYLES = frozenset({"count", "rate", "judged_rate", "interval", "cap", "suggestion", "score"})
# Control characters, and the marks that reorder or hide the text around them.
UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"
_BARS = "▁▂▃▄▅▆▇█"
_QUIET_RATE = 0.02  # a trend's scale never ends below this, so that noise looks flat
_BASES = {"observed": "", "previous_cap": " (old cap)", "extrapolated": " estimated", "model_limit": " model's most"}
_MARKS = {"ran_tool": "ran a tool", "reached_user": "reached the user", "from_cache": "cached"}


def printable(text: str) -> str:
    return re.sub(UNPRINTABLE, lambda found: ascii(found[0])[1:-1], text)


def cell(column: Column, row: Row, zone: ZoneInfo) -> str:
    """Empty if there is nothing to show. Only a style can put a line break in it."""
    value = row.get(column.key)
    if column.style in _OF_ROW:
        lines = _OF_ROW[column.style](row, value, zone)
    elif value is None:
        return ""
    elif column.style == "time" or (column.style == "value" and isinstance(value, datetime)):
        lines = brief(value, zone) if column.style == "time" else value.isoformat(" ")
    else:
        lines = _OF_VALUE.get(column.style, _plain)(value)
    return printable(lines) if isinstance(lines, str) else "\n".join(map(printable, lines))


def state_word(state: str) -> str:
    return STATE_WORDS[state]


def _plain(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.0f}"
    return json.dumps(value, default=str, ensure_ascii=False) if isinstance(value, dict | list) else str(value)


def _spark(rates: list[float | None]) -> str:
    top = max([_QUIET_RATE, *filter(None, rates)])
    return "".join("·" if rate is None else _BARS[round(rate / top * (len(_BARS) - 1))] for rate in rates)


def _mix(counts: dict[str, int]) -> str:
    total = sum(counts.values())
    ranked = sorted(counts.items(), key=lambda item: -item[1])
    return ", ".join(f"{percent(count / total)} {state_word(state)}" for state, count in ranked if count)


def _judged_rate(row: Row, rate: float | None, zone: ZoneInfo) -> str:
    if rate is None:
        return "cannot judge"
    return ("≥" if row.get("rate_is_lower_bound") else "") + percent(rate)


def _interval(row: Row, low: float | None, zone: ZoneInfo) -> str:
    if low is None:
        return ""
    return f"{percent(low)} up" if row["rate_high"] is None else f"{percent(low)[:-1]}-{percent(row['rate_high'])}"


def _cap(row: Row, cap: int | None, zone: ZoneInfo) -> str:
    note = " inferred" if row["cap_inferred"] else " on some" if row["_sizing"].share < 1 else ""
    return "" if cap is None else f"{cap:,}{note}"


def _other_caps(row: Row, points: list[Row], zone: ZoneInfo) -> str:
    rates = [
        f"{percent(at['rate'])} at {at['cap']:,}" for at in points if at["rate"] is not None and at["cap"] != row["cap"]
    ]
    unknown = [f"not known for {at['cap']:,} or more" for at in points if at["rate"] is None]
    return "; ".join(rates + unknown[:1])


def _ending(row: Row, reason: str | None, zone: ZoneInfo) -> str:
    return f"{reason or 'no reason'} ({'suspected truncation' if row['suspected'] else row['cause']})"


def _tokens(row: Row, output: int | None, zone: ZoneInfo) -> str:
    counts = ((row["input_units"], "{:,} in"), (output, "{:,} out"), (row["max_output_units"], "cap {:,}"))
    return ", ".join(pattern.format(count) for count, pattern in counts if count is not None)


_OF_VALUE: dict[str, Callable[[Any], str | list[str]]] = {
    "count": "{:,}".format,
    "rate": percent,
    "score": score_words,
    "lines": list,
    "toml": list,
    "list": lambda items: listed(items, 8),
    "tally": lambda counts: listed([f"{name} ({count:,})" for name, count in counts.items()], 8),
    "spark": _spark,
    "mix": _mix,
    "status": lambda status: "FAIL" if status == "fail" else status.replace("_", " "),
    "roles": lambda fields: [
        f"{name:<17}{percent(role['filled']):>7}  {role['path'] or '(derived)'}" for name, role in fields.items()
    ],
}
_OF_ROW: dict[str, Callable[[Row, Any, ZoneInfo], str | list[str]]] = {
    "judged_rate": _judged_rate,
    "interval": _interval,
    "curve": _other_caps,
    "ending": _ending,
    "tokens": _tokens,
    "cap": _cap,
    "suggestion": lambda row, cap, _: "" if cap is None or row["_has_room"] else f"{cap:,}{_BASES[row['basis']]}",
    "identity": lambda row, action, _: action or row["custom_id"] or row["request_id"] or f"row {row['position']}",
    "marks": lambda row, *_: ", ".join(words for key, words in _MARKS.items() if row[key]),
    "route": lambda row, route, _: " / ".join(
        dict.fromkeys(filter(None, (route, row["provider_family"], row["model_alias"])))
    ),
    "place": lambda row, source, _: f"{source}, row {row['position']:,}",
}
