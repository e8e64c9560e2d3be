"""The token counts' second opinion: which answers used their whole cap, whatever their reason says."""

from dataclasses import asdict

from audit.model import Finding, Row
from audit.phrases import counted
from audit.reports.arrays import runs
from audit.stats.ceilings import SMALLEST_CEILING, find_piles, is_excess, roundness, shortest_telling_run
from audit.store.database import as_json
from audit.store.logs import Logs

FOREVER = 2**62
_STRAY_LONGER = 0.03  # this many longer answers, for each in a pile, still leave it a ceiling


def infer_caps(logs: Logs) -> list[Row]:
    """Find the unlogged caps, once and over unfiltered data, and register them for the `judged` view.

    Returns every pile; its `periods` are the times at which nothing longer got through.
    """
    if logs.ceilings is not None:
        return logs.ceilings
    logs.need("tally_lengths")
    database = logs.database
    database.run("reports/exact_caps")
    piles: list[Row] = []
    for route_model, tally in runs(database.arrays("reports/lengths_by_model"), "route_model"):
        for pile in find_piles(tally["length"], tally["finished"], tally["cut"]):
            size, longer = (pile.finished + pile.cut, int(tally["records"][tally["length"] > pile.highest].sum()))
            row: Row = {**asdict(pile), "pile": len(piles), "route_model": route_model, "periods": [], "run": None}
            piles.append(row)
            is_cap = pile.cut > 0 or roundness(pile.cap) > 0
            if pile.cap < SMALLEST_CEILING:
                continue
            # Callers with different caps can share a route, but then the pile must stand far above chance.
            shared = pile.has_excess and (pile.cut > 1 or (roundness(pile.cap) >= 2 and pile.cap >= 200))
            row["otherwise"] = [(-FOREVER, FOREVER)] if shared else []
            if longer <= _STRAY_LONGER * size:
                row["periods"] = [(-FOREVER, FOREVER)]
            elif is_cap:
                row["run"] = shortest_telling_run(size, longer)
    if timed := [pile for pile in piles if pile["run"]]:
        for period in database.rows("reports/ceiling_periods", piles=as_json(timed), forever=FOREVER):
            piles[period["pile"]]["periods"].append((period["since_us"], period["until_us"]))
            piles[period["pile"]]["in_periods"] = period["in_periods"]
    for row in timed:
        left_over = row["finished"] + row["cut"] - row.get("in_periods", 0)
        if row["otherwise"] and (not row["periods"] or left_over > 10 * row["expected"] + 10):
            row["periods"] = row["otherwise"]
    ceilings = [{**pile, "since_us": since, "until_us": until} for pile in piles for since, until in pile["periods"]]
    database.run("reports/register_ceilings", ceilings=as_json(ceilings))
    logs.ceilings = piles
    return piles


def suspects(logs: Logs) -> list[Row]:
    """The hidden cuts in scope, by route and cap."""
    is_possible = any(pile["periods"] for pile in infer_caps(logs)) or logs.database.rows("reports/finished_at_cap")
    return logs.once_per_scope("suspects", lambda: logs.database.rows("reports/suspects") if is_possible else [])


def hidden_cut_findings(logs: Logs) -> list[Finding]:
    """One finding per route."""
    ever_limited = {kind.route_id for kind in logs.kinds if kind.state == "incomplete_limit"}
    by_route: dict[str, list[Row]] = {}
    for row in suspects(logs):
        if row["suspected"]:
            by_route.setdefault(row["route_id"], []).append(row)
    findings = []
    for route, rows in by_route.items():
        count = sum(row["suspected"] for row in rows)
        # Some answers do end at the cap by chance: about as many as end at each length just below it.
        chance = sum(_chance(row) for row in rows)
        is_sure = is_excess(count, chance) or any(is_excess(row["suspected"], _chance(row)) for row in rows)
        if is_sure or chance < 0.1 or not any(row["near"] for row in rows):
            findings.append(
                Finding(
                    "hidden_cuts",
                    "alert" if is_sure else "warning",
                    _message(rows, count, route in ever_limited),
                    route,
                    next_command=logs.context.command("records", "--route", route, "--unrecovered"),
                    affected=count,
                )
            )
    return findings


def _chance(row: Row) -> float:
    return float((row["near"] + 0.5) * row["width"] / max(0.1 * row["cap"], 1))


def _message(rows: list[Row], count: int, has_logged_a_limit: bool) -> str:
    top = max(rows, key=lambda row: row["suspected"])
    exact = top["shortest"] == top["longest"]
    where = f"exactly {top['longest']:,}" if exact else f"{top['shortest']:,}-{top['longest']:,}"
    message = f"{counted(top['suspected'], 'reply says', 'replies say')} {top['reason']} at {where} tokens"
    message += f", an inferred cap of {top['cap']:,}" if top["inferred"] else ", the whole cap"
    if top["inferred"] and (top["requested"] or 0) > 1.05 * top["cap"]:
        message += f" although {top['requested']:,} was requested"
    if count > top["suspected"]:
        message += f", and {count - top['suspected']:,} more end at other caps"
    if tool_calls := sum(row["tool_calls"] for row in rows):
        message += f"; {counted(tool_calls, 'is a tool call', 'are tool calls')}"
    return message + ("" if has_logged_a_limit else "; this route has never logged a limit")
