"""One complaint, answered: what happened to this request, and who else was hit?"""

from audit.core.phrases import counted, sentences
from audit.core.rows import Row
from audit.core.times import spoken
from audit.detection.calls.listings import Complaint
from audit.detection.incidents.analysis import Analysis
from audit.detection.incidents.measures import by_id, row_ids_of
from audit.endings.states import FINISHED, INTERRUPTED, UNKNOWN
from audit.render.report import Report
from audit.reports import incidents, records
from audit.reports.changes import incident_cards
from audit.store.scoped import ScopedLogs


def explain(complaint: Complaint, analysis: Analysis) -> Report:
    logs, calls, made, unknown = analysis.logs, complaint.calls, complaint.made, complaint.unknown
    groups = [
        group for group in by_id(analysis.incidents) if not complaint.row_ids.isdisjoint(row_ids_of(group).tolist())
    ]
    own_incidents = [item for group in groups for item in group]
    cards = incident_cards(analysis, own_incidents)
    bad = [call for call in calls if call["cause"] not in FINISHED or call["suspected"]]
    if not made:
        verdict = sentences(
            len(calls) > 1 and f"This request had {counted(len(calls), 'call')}.",
            _ending(logs, (bad or calls)[-1], len(calls)),
            bad and calls[-1] is not bad[-1] and "A later call finished.",
        )
    else:
        were = "was" if len(calls) == 1 else "were"
        verdict = sentences(
            f"This user made {counted(made, 'call')}.",
            (calls or not unknown) and f"{len(calls):,} {were} truncated or interrupted.",
            unknown and f"Cannot judge {counted(unknown, 'response')} with no recognized stop reason.",
        )
    if len(cards.rows) > 1:
        verdict += f" They are part of {len(cards.rows)} incidents, shown below."
    elif cards.rows:
        verdict += f" That is part of an incident, which hit {cards.rows[0]['impact']}"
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
        incidents.drift_section(own_incidents, logs.zone),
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
