"""Is the new model safe to roll out?"""

from collections.abc import Sequence

from audit.core import findings
from audit.core.phrases import counted, listed, percent, sentences
from audit.core.rows import Row, as_row
from audit.detection import comparisons
from audit.detection.comparisons import ANSWERS, TIMES, UNSURE, WORSE, Comparison
from audit.render.content import Column, Section
from audit.render.report import Report
from audit.reports.incidents import step_words
from audit.reports.remedies import remedy_words
from audit.store.scope import Dimension
from audit.store.scoped import ScopedLogs

_COLUMNS = (
    Column("route_id", "Route"),
    Column("answer", "The new side is"),
    Column("_rates", "Truncated"),
    Column("_rollout", "At full rollout"),
    Column("_cap", "Cap for its traffic"),
    Column("detail", "Compared"),
)
_VERDICTS = dict(
    zip(
        ANSWERS,
        ("is worse than", "is better than", "is the same as", "has too little data to compare with"),
        strict=True,
    )
)
_OBSTACLES = {
    "no_old_side": "The old side has no responses on this route.",
    "unknown_reasons": "Too many responses have no stop reason, or an unrecognized one, and may be truncated.",
    "nothing_shared": "The sides share no traffic to compare like for like. Try another --within.",
}


def compare(logs: ScopedLogs, old: Sequence[str], new: Sequence[str], within: Sequence[str] | None) -> Report:
    measured, strata = comparisons.compare(logs, old, new, within)
    rows: list[Row] = [
        as_row(item)
        | _words(logs, item, strata)
        | {"suggested_cap": item.remedy.cap, "_cap": remedy_words(item.remedy)}
        for item in measured
    ]
    old_name, new_name, only_new = " ".join(old), " ".join(new), [word for text in new for word in ("--where", text)]
    found = [
        findings.NEW_SIDE_WORSE(
            f"{new_name} is truncated more often than {old_name}: {row['_rates']}",
            row["route_id"],
            command=logs.command("caps", "--route", row["route_id"], *only_new),
            affected=row["cuts_per_day"] or 0,
            is_in_a_section=True,
        )
        for row in rows
        if row["answer"] == WORSE
    ]
    verdict = " ".join(
        f"On {listed(routes)}, {new_name} {words} {old_name}."
        for answer, words in _VERDICTS.items()
        if (routes := [row["route_id"] for row in rows if row["answer"] == answer])
    )
    return Report(
        "compare",
        verdict or "Cannot judge: the new side generated no response.",
        [Section("comparisons", "Route by route", rows, _COLUMNS, "cards")],
        found,
        logs.coverage(),
        found[0].next_command if found else None,
        bool(rows) and (bool(found) or all(row["answer"] != UNSURE for row in rows)),
    )


def _words(logs: ScopedLogs, item: Comparison, strata: Sequence[Dimension]) -> Row:
    if item.rate_old is None or item.rate_new is None:
        return {"detail": _OBSTACLES[item.obstacle or ""]}
    names = " and ".join(dimension.name for dimension in strata if item.overlapped or dimension.name not in TIMES)
    detail = [
        f"{counted(item.sizes[1], 'new response')} with {item.sizes[0]:,} old"
        + (f", within each {names}" if names else "")
        + (", over the hours in which both ran." if item.overlapped else "."),
        item.took_turns
        and "The sides never ran together, so anything else that changed counts too, and the range is widened.",
        *(f"This did not come with the new side: {step_words(logs.zone, step)}." for step in item.steps[:3]),
        item.covered < 0.8 and f"That covers {percent(item.covered)} of their traffic; the rest ran on one side only.",
        _OBSTACLES.get(item.obstacle or ""),
    ]
    span = f"{item.ratio_low:.2f} to {item.ratio_high:.2f}" if item.ratio_high else f"at least {item.ratio_low:.2f}"
    ratio = f", which is {item.ratio:.2f} times as often (95% range: {span})" if item.ratio else ""
    daily = item.cuts_per_day
    return {
        "detail": sentences(*detail),
        "_rates": f"{percent(item.rate_new)} against {percent(item.rate_old)}{ratio}",
        "_rollout": None
        if daily is None
        else f"about {daily:,.0f} truncations a day, against {item.cuts_per_day_old:,.0f}",
    }
