"""One complaint, answered: what happened to this request, and who else was hit?"""

from audit.core.errors import AuditError
from audit.core.phrases import counted, sentences
from audit.core.rows import Row
from audit.core.times import Event, spoken
from audit.detection.analysis import analyse
from audit.detection.incidents import by_id, row_ids_of
from audit.detection.metrics import metrics_named
from audit.endings.states import FINISHED, INTERRUPTED, UNKNOWN
from audit.render.report import Report
from audit.reports import incidents, records
from audit.store.filters import parse_conditions
from audit.store.scoped import ScopedLogs


def explain(logs: ScopedLogs, id: str, events: list[Event]) -> Report:
    wanted, made = records.Wanted(action=id.strip(), request=id.strip()), 0
    calls = logs.rows("named_calls", wanted=wanted.bound())
    if not calls:
        own = logs.within(conditions=(*logs.scope.conditions, *parse_conditions(logs, "ID", [f"user={id}"])))
        if not id.strip() or not (made := own.size):
            raise AuditError(
                f"no call in these logs has the id {id!r}, as a request, response, action, trace or user id; "
                "if it is in a field that audit does not know, map that with --field request_id=PATH"
            )
        calls = own.rows("troubled_calls_of_scope")
    analysis, row_ids = analyse(logs, metrics_named(), events=events), [call.pop("row_id") for call in calls]
    own_incidents = [
        item for group in by_id(analysis.incidents) if {*row_ids} & {*row_ids_of(group).tolist()} for item in group
    ]
    cards = incidents.incident_cards(logs, own_incidents)
    bad = [call for call in calls if call["cause"] not in FINISHED or call["suspected"]]
    if not made:
        verdict = sentences(
            len(calls) > 1 and f"This request had {counted(len(calls), 'call')}.",
            _ending(logs, (bad or calls)[-1], len(calls)),
            bad and calls[-1] is not bad[-1] and "A later call finished.",
        )
    else:
        were = "was" if len(calls) == 1 else "were"
        unknown = sum(row["records"] for row in own.rows("causes_in_scope") if row["cause"] in UNKNOWN)
        verdict = sentences(
            f"This user made {counted(made, 'call')}.",
            (calls or not unknown) and f"{len(calls):,} {were} truncated or interrupted.",
            unknown and f"Cannot judge {counted(unknown, 'response')} with no recognized stop reason.",
        )
    if len(cards.rows) > 1:
        verdict += f" They are part of {len(cards.rows)} incidents, shown below."
    elif cards.rows:
        verdict += f" That is part of an incident, which hit {cards.rows[0]['_impact']}"
    elif any(call["cause"] not in UNKNOWN or call["suspected"] for call in bad):
        verdict += " That is part of a small rise, shown below." if own_incidents else " That is part of no incident."
    command = (
        logs.command("changes")
        if own_incidents
        else logs.command("caps", "--route", bad[-1]["route_id"])
        if bad and (bad[-1]["state"] == "incomplete_limit" or bad[-1]["suspected"])
        else None
    )
    sections = [
        records.attempts("calls", calls),
        incidents.incident_rows(own_incidents),
        cards,
        incidents.drift_section(own_incidents),
    ]
    return Report("explain", verdict, sections, [], logs.coverage(), command)


def _ending(logs: ScopedLogs, call: Row, calls: int) -> str:
    time = f" on {spoken(call['timestamp'], logs.zone)}" if call["timestamp"] else ""
    tokens = "" if call["output_units"] is None else f" after {counted(call['output_units'], 'token')}"
    cap = f", with a cap of {call['max_output_units']:,}" if call["max_output_units"] else ""
    if call["state"] == "incomplete_limit":
        how = f"was truncated{tokens}{cap}"
    elif call["suspected"]:
        how = f"was not logged as truncated, but probably was: it stopped at a limit{tokens}{cap}"
    elif call["cause"] in FINISHED:
        how = f"finished normally{tokens}"
    elif (call["http_status"] or 0) >= 400:
        return f"{'A' if calls > 1 else 'The'} call on {call['route_id']}{time} failed with HTTP {call['http_status']}."
    elif call["cause"] in UNKNOWN:
        how = "has no recognized stop reason, so it may or may not have been truncated"
    else:
        how = f"was interrupted{tokens}" if call["cause"] in INTERRUPTED else f"ended with the cause {call['cause']}"
    return f"{'A' if calls > 1 else 'The'} response on {call['route_id']}{time} {how}."
