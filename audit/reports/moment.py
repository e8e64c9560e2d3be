"""The answer to `changes --at`."""

from dataclasses import replace

from audit.core import findings
from audit.core.phrases import counted, listed, percent
from audit.core.rows import as_row, meanings
from audit.core.times import HOUR, TypedTime, spoken
from audit.detection.incidents.analysis import Analysis
from audit.detection.incidents.at_a_time import NO, UNSURE, YES, MomentTest, judge_moment, meant_by
from audit.detection.incidents.timeline import RELABELLED
from audit.render.content import Column, Section
from audit.render.names import event_word
from audit.render.report import Report
from audit.reports import incidents
from audit.reports.changes import changes, incident_cards
from audit.reports.incidents import step_words, when
from audit.store.scoped import ScopedLogs

_COLUMNS = (
    Column("route_id", "Route", "name"),
    Column("metric", "Counted"),
    Column("answer", "Changed?"),
    Column("detail", "Why"),
)
_OF_OTHER_TIMES = (findings.HIDDEN_CUTS.id, findings.RATE_FELL.id, findings.SPIKE.id, findings.TRIVIAL_CHANGE.id)


def at_moment(analysis: Analysis, at: TypedTime) -> Report:
    logs, report, tests, meant = analysis.logs, changes(analysis), judge_moment(analysis, at), meant_by(at)
    rows, answer = (
        [as_row(test) | {"detail": _detail(logs, test)} for test in tests],
        tests[0].answer if tests else UNSURE,
    )
    rises = [
        findings.ROSE_AT_TIME(
            f"more responses were {event_word(test.metric)} from the time given. {_detail(logs, test)}", test.route_id
        )
        for test in tests
        if test.answer == YES and test.rose and not test.step
    ]
    bearing = [
        item
        for item in analysis.incidents
        if item.episode.onset.earliest <= meant.latest and item.episode.stop >= meant.earliest - HOUR
    ]
    shown = [
        row
        for row in rows
        if row["metric"] == analysis.series[0].metric.name or row["rate_before"] or row["rate_after"]
    ]
    return replace(
        report,
        verdict=_verdict(logs, at, answer, tests),
        sections=[
            Section("at", "", rows, header=[*meanings(MomentTest), "detail"]),
            Section(None, "At that time", shown, _COLUMNS),
            *(section for section in report.sections if section.key),
            incident_cards(analysis, bearing),
            incidents.drift_section(bearing, logs.zone),
        ],
        findings=[*(item for item in report.findings if item.id not in _OF_OTHER_TIMES), *rises],
        next_command=incidents.next_command(logs, bearing[0]) if bearing else logs.command("changes"),
        details={"at_time": at.moment, "answer": answer},
        judged=answer != UNSURE,
    )


def _detail(logs: ScopedLogs, test: MomentTest) -> str:
    step, fits = test.step, test.fits
    if test.rate_before is None or test.rate_after is None:
        parts = ["There are no stop reasons on one side of that time."]
    elif step and fits:
        parts = [f"T{step_words(logs.zone, step)[1:]}."]
    else:
        parts = [f"The rate was {percent(test.rate_before)} before, and {percent(test.rate_after)} after."]
    if test.needed:
        parts.append(f"It takes about {counted(test.needed, 'more response')} to tell whether it is fixed.")
    elif step and not fits:
        parts.append(f"The nearest change was on {spoken(step.onset, logs.zone)}.")
    elif fits and not step and test.answer == NO:
        parts.append(f"A change on {when(logs, fits.best)} fits better.")
    elif fits and fits.width > 2 * HOUR:
        parts.append(f"Any moment from {when(logs, fits.earliest)} to {when(logs, fits.latest)} fits as well.")
    elif test.answer == UNSURE and test.rate_after is not None:
        parts.append("A rise cannot be ruled out.")
    return " ".join(parts)


def _verdict(logs: ScopedLogs, at: TypedTime, answer: str, tests: list[MomentTest]) -> str:
    time = f"on {at.moment.astimezone(logs.zone):%A %Y-%m-%d}" if at.whole_day else f"on {spoken(at.moment, logs.zone)}"
    relabelled = listed(
        [test.route_id for test in tests if test.step and test.fits and test.step.explanation == RELABELLED]
    )
    logging = f" On {relabelled}, the logging changed then, which fixes nothing." if relabelled else ""
    if answer == YES:
        moved = [
            f"the share {event_word(test.metric)} {'rose' if test.rose else 'fell'} on {test.route_id}"
            for test in tests
            if test.answer == YES
        ]
        return f"Yes: {time}, {listed(moved, 3)}.{logging}"
    if answer == NO:
        caveat = ", where there is enough data to tell" if any(test.answer == UNSURE for test in tests) else ""
        return f"No: the rate did not change {time}{caveat}.{logging}"
    return f"Too little data to say whether the rate changed {time}."
