"""The token counts' second opinion: which answers used their whole cap, whatever their reason says."""

from dataclasses import asdict

from audit.model import Finding, Row, Severity
from audit.phrases import counted
from audit.reports.arrays import runs
from audit.stats.ceilings import BEYOND_CHANCE, SMALLEST_CEILING, chance_of, find_piles, roundness, shortest_telling_run
from audit.store.database import as_json
from audit.store.logs import Logs

FOREVER = 2**62
_UNLIKELY = 0.1
_STRAY_LONGER = 0.03  # this many longer answers, for each in a pile, still leave it a ceiling
# A repeated prompt or a stock reply also makes a spike, often in one burst. So where longer answers get through
# and no cut is logged, a pile needs this many answers, and this share of the longer ones.
_MORE_THAN_REPEATS = 12
_TELLING_SHARE = 0.02
_LONGER_THAN_STOCK = 100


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
    tallies = list(runs(database.arrays("reports/lengths_by_model"), "route_model"))
    for route_model, tally in tallies:
        for pile in find_piles(tally["length"], tally["finished"], tally["cut"], len(tallies)):
            size, longer = (pile.finished + pile.cut, int(tally["records"][tally["length"] > pile.highest].sum()))
            row: Row = {**asdict(pile), "pile": len(piles), "route_model": route_model, "periods": [], "run": None}
            piles.append(row)
            if pile.cap < SMALLEST_CEILING:
                continue
            # Callers with different caps can share a route, but then the pile must stand far above chance.
            is_large = size >= max(_MORE_THAN_REPEATS, _TELLING_SHARE * longer)
            shared = pile.has_excess and (pile.cut > 1 or (is_large and roundness(pile.cap) >= 2 and pile.cap >= 200))
            row["otherwise"] = [(-FOREVER, FOREVER)] if shared else []
            if longer <= _STRAY_LONGER * size:
                row["periods"] = [(-FOREVER, FOREVER)]
            elif pile.cut:
                row["run"] = shortest_telling_run(size, longer)
            elif roundness(pile.cap) > 0 and (is_large or pile.cap >= _LONGER_THAN_STOCK):
                row["run"] = max(shortest_telling_run(size, longer), _MORE_THAN_REPEATS)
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
    caps_reached = _caps_reached(logs) if by_route else {}
    tested = sum(caps_reached.values())
    findings = []
    for route, rows in by_route.items():
        count = sum(row["suspected"] for row in rows)
        caps = sum(caps_reached.get(route_model, 1) for route_model in {row["route_model"] for row in rows})
        if severity := _severity(rows, caps, tested):
            findings.append(
                Finding(
                    "hidden_cuts",
                    severity,
                    _message(rows, count, route in ever_limited),
                    route,
                    next_command=logs.context.command("records", "--route", route, "--unrecovered"),
                    affected=count,
                )
            )
    return findings


def _caps_reached(logs: Logs) -> dict[int, int]:
    """For each route and model, about how many caps its answers ran into; at least one. Filters play no part."""
    return {
        route_model: max(int((tally["records"] > tally["finished"] + tally["cut"]).sum()), 1)
        for route_model, tally in runs(logs.database.arrays("reports/lengths_by_model"), "route_model")
    }


def _severity(rows: list[Row], caps: int, tested: int) -> Severity | None:
    """Judge one route, which has ``caps`` of the log's ``tested`` caps. Each of those is a chance of a fluke."""
    # The rows are only the caps that were hit, so the route's other caps add to what chance would give.
    expected = sum(map(_expected, rows)) * max(caps / len(rows), 1)
    together = chance_of(sum(row["suspected"] for row in rows), expected)
    chance = min(together, *(chance_of(row["suspected"], _expected(row)) for row in rows))
    if chance * max(tested, 1) < BEYOND_CHANCE:
        return "alert"
    stands_out = chance < BEYOND_CHANCE or expected < _UNLIKELY or not any(row["near"] for row in rows)
    return "warning" if stands_out and chance * (tested - 1) < _UNLIKELY else None


def _expected(row: Row) -> float:
    """Some answers do end at the cap by chance: about as many as end at each length just below it."""
    width = row["width"] if row["inferred"] else max(row["width"], row["cap"] - row["shortest"] + 1)
    return float((row["near"] + 0.5) * width / max(0.1 * row["cap"], 1))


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
