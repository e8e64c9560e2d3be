"""What the command line and a notebook both call. Each report imports its module when it is asked for."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, Self

from audit.api.opening import Needs, Opened, open_dataset
from audit.config import Config, load_config, with_reading
from audit.core.errors import AuditError
from audit.core.findings import Finding
from audit.core.phrases import parse_rate
from audit.core.times import Event, zone_named
from audit.core.workspace import Workspace
from audit.detection.findings.quality import input_findings
from audit.detection.findings.ranking import doubts, ranked
from audit.detection.findings.waivers import expired, waived
from audit.render.report import Report
from audit.reports.messages import with_remarks, worded
from audit.store.filters import Time, moment_named, narrowed, texts
from audit.store.scope import Scope
from audit.store.scoped import ScopedLogs

if TYPE_CHECKING:
    from audit.detection.incidents.analysis import Analysis

Names = str | Iterable[str]
Sides = Mapping[str, Names] | Names
File = str | PathLike[str]
ConfigSource = Config | File | None
_JUDGE_RATES = ("baseline", "changes", "caps", "compare", "scores", "violations")
_MOST_PATHS_SHOWN = 8


def open_logs(
    *inputs: Any,
    db: str | PathLike[str] | None = None,
    config: ConfigSource = None,
    field: Mapping[str, Names] | Names = (),
    input_format: str | None = None,
    tz: str = "UTC",
    strict: bool = False,
    threads: int | None = None,
    memory_limit: str | None = None,
) -> Logs:
    """Read files, folders, or Polars, pandas or Arrow tables; or open the store ``db``.

    The keywords are the command line's options. ``audit.toml`` is read only if it is given as ``config``.
    """
    flat = [item for given in inputs for item in (given if isinstance(given, list | tuple) else [given])]
    settings = _config(config)
    request = Request(
        [fspath(item) if isinstance(item, PathLike) else item for item in flat],
        fspath(db) if db else None,
        settings,
        settings.path,
        _assignments(field),
        input_format,
        tz,
        strict,
    )
    workspace = Workspace(threads, memory_limit)
    try:
        logs = request.open(workspace, Needs(surveys=True), keeps_results=True)
    except BaseException:
        workspace.close()
        raise
    weakref.finalize(logs._opened, workspace.close)  # a notebook rarely calls close(), so clean up on collection
    return logs


@dataclass(frozen=True)
class Request:
    """Which logs to open, and how."""

    inputs: Sequence[Any]
    db: str | None
    config: Config
    config_path: str | None  # if the user named it
    fields: Sequence[str]
    input_format: str | None
    tz: str
    strict: bool

    def open(self, workspace: Workspace, needs: Needs, *, keeps_results: bool = False) -> Logs:
        if self.db and (self.fields or self.input_format):
            raise AuditError(
                "--field and --input-format apply when files are read; give them to `audit ingest --replace`"
            )
        zone, config = zone_named(self.tz), with_reading(self.config, self.fields, self.input_format)
        opened = open_dataset(workspace, self.inputs, self.db, config, self.strict, needs)
        opened.dataset.database.set_zone(zone.key)
        return Logs(
            ScopedLogs(opened.dataset, zone, datetime.now(UTC), self._words()), opened, workspace, keeps_results
        )

    def _words(self) -> tuple[str, ...]:
        can_show = len(self.inputs) <= _MOST_PATHS_SHOWN and all(isinstance(item, str) for item in self.inputs)
        options = [("--db", self.db), ("--config", self.config_path), *(("--field", text) for text in self.fields)]
        options += [("--input-format", self.input_format), ("--tz", None if self.tz == "UTC" else self.tz)]
        return *(self.inputs if can_show else ["PATH..."]), *(
            word for pair in options if pair[1] for word in pair if word
        )


@dataclass(frozen=True, repr=False)
class Logs:
    """Opened logs. They never change: ``where`` gives new ones, and no report affects another."""

    _logs: ScopedLogs
    _opened: Opened
    _workspace: Workspace
    _keeps_results: bool  # whether a report must outlive the connection, and not stream from it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        filters = " ".join(word for words in self._logs.filter_words for word in words)
        return f"<Logs of {len(self._logs.dataset.sources):,} sources{f', {filters}' if filters else ''}>"

    def close(self) -> None:
        """Release the store and the temporary files, for these logs and all that `where` made of them."""
        self._workspace.close()

    def where(
        self,
        *conditions: str,
        since: Time | None = None,
        until: Time | None = None,
        route: Names | None = None,
        model: Names | None = None,
        exclude_probes: bool = False,
        **values: object,
    ) -> Logs:
        """The records that also pass these filters: ``where("tenant!=test", route="chat", since="7d")``."""
        named = _assignments(values)
        routes, models = (texts(names) if names is not None else [] for names in (route, model))
        return replace(
            self, _logs=narrowed(self._logs, [*conditions, *named], since, until, routes, models, exclude_probes)
        )

    def baseline(self, by: Names = (), *, detail: bool = False) -> Report:
        """How often is each route truncated? ``detail`` shows people more tables; the data is the same."""
        from audit.reports.baseline import baseline

        return self._finished(baseline(self._logs, texts(by), detail=detail))

    def unmapped(self) -> Report:
        """Which stop reasons are not recognized?"""
        from audit.detection.counts.unmapped import measure_unmapped
        from audit.reports.unmapped import present_unmapped

        return self._finished(present_unmapped(self._logs, measure_unmapped(self._logs)))

    def changes(self, metric: Names = (), at: Time | None = None, by: Names = (), events: File | None = None) -> Report:
        """Did it start on Tuesday, and what changed with it? ``events`` is a table of deploys and flags."""
        from audit.reports.changes import changes
        from audit.reports.moment import at_moment

        moment = None if at is None else moment_named(self._logs, "--at", at)
        analysis = self._analysis(texts(metric), texts(by), events)
        return self._finished(changes(analysis) if moment is None else at_moment(analysis, moment))

    def caps(self, target: float | str = "0.1%") -> Report:
        """What cap do I need?"""
        from audit.detection.incidents.analysis import analyse
        from audit.reports.caps import caps

        rate = parse_rate("--target", str(target))
        return self._finished(caps(analyse(self._logs), rate))

    def compare(self, old: Sides, new: Sides, within: Names | None = None) -> Report:
        """Is the new model safe to roll out? Each side is ``"model=a"``, a list of those, or ``{"model": "a"}``."""
        from audit.reports.compare import compare

        strata = None if within is None else texts(within)
        return self._finished(compare(self._logs, _assignments(old), _assignments(new), strata))

    def scores(self) -> Report:
        """Did truncation change my eval's result?"""
        from audit.detection.evals.scores import measure_scores
        from audit.reports.scores import present_scores

        return self._finished(present_scores(self._logs, *measure_scores(self._logs)))

    def explain(self, id: str) -> Report:
        """What happened to one request, and is it part of an incident? ``id`` is any logged id, or a user's."""
        from audit.detection.calls.listings import find_complaint
        from audit.reports.explain import explain

        return self._finished(explain(find_complaint(self._logs, id), self._analysis()))

    def records(
        self,
        *,
        state: Names = (),
        cause: Names = (),
        suspected: bool = False,
        action: str | None = None,
        request: str | None = None,
        unrecovered: bool = False,
        problem: str | None = None,
    ) -> Report:
        """Which calls? What do I re-run? ``problem`` is an id from the review of the same logs."""
        from audit.detection.calls.listings import Wanted, measure_records
        from audit.detection.problems.review import responses_of
        from audit.reports.records import present_records

        row_ids = None if problem is None else responses_of(self._logs, problem, self._events(None))
        wanted = Wanted(texts(state), texts(cause), suspected, action, request, unrecovered, row_ids)
        return self._finished(present_records(self._logs, measure_records(self._logs, wanted)))

    def violations(self) -> Report:
        """Did the gateway act safely?"""
        from audit.detection.gateway.violations import measure_violations
        from audit.reports.violations import present_violations

        return self._finished(present_violations(self._logs, measure_violations(self._logs)))

    def review(self, owner: str | None = None, events: File | None = None, *, waivers: bool = False) -> Report:
        """What needs attention this week? ``waivers`` shows people the TOML that waives each problem."""
        from audit.detection.problems.review import review
        from audit.reports.review import nothing_to_review, present_review

        found = review(self._logs, self._input_findings(), self._events(events), owner)
        return self._finished(present_review(found, waivers=waivers) if found else nothing_to_review(self._logs))

    def inspect(self) -> Report:
        """What was read, and what is missing? Filters play no part."""
        from audit.reports.inspection import inspection

        whole = replace(self._logs, scope=Scope(), filter_words=())
        return replace(self, _logs=whole)._finished(inspection(whole, self._opened.surveys))

    def sql(self, query: str) -> Report:
        """One SELECT on the `decisions` view."""
        from audit.reports.own_query import own_query
        from audit.store.own_query import run_own_query

        return self._finished(own_query(self._logs, *run_own_query(self._logs, query)))

    def mapping_shadow(self, candidate: ConfigSource = None) -> Report:
        """Replay the logs through the table, or through a candidate configuration."""
        from audit.detection.gateway.shadow import measure_shadow
        from audit.reports.shadow import present_shadow

        proposed = None if candidate is None else _config(candidate)
        return self._finished(present_shadow(self._logs, measure_shadow(self._logs, proposed)))

    def mapping_fixtures(self, provider: Names = ()) -> Report:
        """The fixture matrix for the logged providers, and for any others named."""
        from audit.reports.mapping import fixtures

        logged = [
            (kind.logged.provider_family, kind.route_id, kind.logged.native_reason if kind.entry.word else None)
            for kind in self._logs.kinds
        ]
        report = fixtures(self._logs.config, [*((name, None, None) for name in texts(provider)), *logged])
        return self._finished(replace(report, coverage=self._logs.coverage()))

    def _analysis(self, metrics: Sequence[str] = (), by: Sequence[str] = (), events: File | None = None) -> Analysis:
        from audit.detection.calls.metrics import metrics_named
        from audit.detection.caps.remedies import with_remedies
        from audit.detection.incidents.analysis import analyse

        return with_remedies(analyse(self._logs, metrics_named(metrics), by, self._events(events)))

    def _events(self, file: File | None) -> list[Event]:
        from audit.ingest.events import read_events

        path = file or self._logs.config.events
        return (
            read_events(fspath(path), self._logs.config.reading, self._logs.zone.key, self._workspace.resources)
            if path
            else []
        )

    def _input_findings(self) -> list[Finding]:
        logs = self._logs
        return waived(logs, [*self._opened.findings, *input_findings(logs)]) + expired(logs)

    def _finished(self, report: Report) -> Report:
        logs = self._logs
        # The review has already applied the waivers to its own findings, within its period.
        own = report.findings if report.is_digest else waived(logs, report.findings)
        found = ranked(with_remarks(worded(logs, [*self._input_findings(), *own])), logs.config)
        is_in_doubt = report.command in _JUDGE_RATES and doubts(logs, found)
        report = replace(report, findings=found, zone=logs.zone, judged=report.judged and not is_in_doubt)
        if not self._keeps_results:
            return report
        charts = report.draw_charts()
        return replace(report, sections=[section.held() for section in report.sections], draw_charts=lambda: charts)


def _assignments(given: Mapping[str, object] | Names) -> list[str]:
    """A mapping or a list of names, as ``NAME=VALUE`` texts."""
    if isinstance(given, Mapping):
        return [f"{name}={text}" for name, value in given.items() for text in texts(value)]
    return texts(given)


def _config(source: ConfigSource) -> Config:
    return source if isinstance(source, Config) else Config() if source is None else load_config(source)
