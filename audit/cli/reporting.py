"""From a command's options to loaded logs, and from its answer to a finished Report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from audit.cli.job import Job
from audit.cli.options import Filters, Inputs, ReportOptions
from audit.cli.output import FORMATS, Output
from audit.config import Config
from audit.errors import AuditError
from audit.ingest.files import find_files
from audit.ingest.loader import Loaded, Loader
from audit.model import Finding, Report, Source
from audit.reports.quality import input_findings, source_findings
from audit.store.archive import Archive
from audit.store.database import Database, Resources
from audit.store.logs import Context, Logs, Scope
from audit.times import EARLIEST, LATEST, TypedTime, parse_bound, parse_time

_CHARTED = ("baseline", "changes", "caps", "review")
_SEVERITIES = ("alert", "warning", "note")
# Among alerts: a rise now, then what no table or reason shows, then the rest by size.
_FIRST = ("recent_rise", "rate_rose", "rose_at_time", "rate_above_max", "hidden_cuts", "unmapped_value")


def answer(
    options: ReportOptions,
    question: Callable[[Logs], Report],
    *,
    formats: Sequence[str] = FORMATS,
    default_format: str = "table",
    only: Sequence[str] | None = None,
    positions: bool = True,
) -> int:
    """``only`` and ``positions`` say what the question needs of a file, so that the rest is not kept."""
    inputs, settings = options.inputs, options.settings
    output = Output(settings, formats, default_format, keep=(*(inputs.paths or ()), inputs.db, settings.config))
    context = context_of(options, output)

    def report() -> Report:
        if inputs.db:
            logs = stored_logs(job, inputs, context)
        else:
            database = new_database(job, inputs)
            loader = Loader(database, context.config.reading, job.progress, only=only, positions=positions)
            loaded = loader.load(find_files(inputs.paths or (), job.scratch))
            loaded.require_logs()
            loaded.require_everything(inputs.strict)
            logs = loaded_logs(job, database, loaded, context)
        refuse_if_strict(inputs, logs.sources)
        logs.narrow(_scope(logs, options.filters))
        found = question(logs)
        if output.format == "html" and found.command in _CHARTED:
            from audit.reports.charts import route_charts

            found.charts = route_charts(logs, finished(found, context.config))
        return finished(found, context.config, input_findings(logs))

    with Job() as job:
        return output.deliver(job, report)


def context_of(options: ReportOptions, output: Output) -> Context:
    inputs, filters, settings = options.inputs, options.filters, options.settings
    if bool(inputs.paths) == bool(inputs.db):
        both = "give paths or --db, not both; add files to a store with `audit ingest`"
        raise AuditError(both if inputs.db else "name the logs to read (files, folders or -), or a store with --db")
    if inputs.db and (inputs.field or inputs.input_format):
        raise AuditError("--field and --input-format apply when files are read; give them to `audit ingest --replace`")
    now = datetime.now(UTC)
    for option, text in (("--since", filters.since), ("--until", filters.until)):
        if text is not None:
            parse_time(option, text, output.zone, now)
    paths = inputs.paths or []
    same_logs = _words(
        {
            "--db": [inputs.db],
            "--config": [settings.config],
            "--field": inputs.field,
            "--input-format": [inputs.input_format],
            "--tz": [settings.tz if settings.tz != "UTC" else None],
        }
    )
    same_filters = _words({"--since": [filters.since], "--until": [filters.until], "--model": filters.model})
    return Context(
        inputs.laid_over(settings.load_config()),
        output.zone,
        now,
        (*(paths if len(paths) <= 8 else ["PATH..."]), *same_logs),
        (*same_filters, *["--exclude-probes"] * filters.exclude_probes),
        tuple(filters.route or ()),
    )


def _words(options: dict[str, Sequence[str | None] | None]) -> list[str]:
    return [word for option, values in options.items() for value in values or () if value for word in (option, value)]


def resources(job: Job, inputs: Inputs) -> Resources:
    return Resources(job.scratch, inputs.threads, inputs.memory_limit)


def new_database(job: Job, inputs: Inputs) -> Database:
    database = Database(resources(job, inputs))
    job.closing.callback(database.close)
    if job.progress.wanted:
        database.track_progress()
        job.progress.share_of_running = database.progress
    return database


def loaded_logs(job: Job, database: Database, loaded: Loaded, context: Context) -> Logs:
    job.progress.begin("Counting")
    return Logs(database, loaded.sources, context, settled=False, findings=loaded.findings())


def stored_logs(job: Job, inputs: Inputs, context: Context) -> Logs:
    job.progress.begin("Counting")
    archive = Archive(inputs.db or "", resources(job, inputs))
    job.closing.callback(archive.close)
    archive.prepare_to_report()
    message = "the last ingest did not finish, so some files may be missing; run it again"
    findings = [] if archive.is_settled else [Finding("unfinished_ingest", "warning", message)]
    return Logs(archive.database, archive.sources, context, settled=archive.is_settled, findings=findings)


def refuse_if_strict(inputs: Inputs, sources: Sequence[Source]) -> None:
    if inputs.strict and (broken := [source for source in sources if source.unreadable]):
        raise AuditError(f"--strict: {source_findings(broken)[0].message}")


def typed_time(logs: Logs, option: str, text: str) -> TypedTime:
    typed = parse_time(option, text, logs.context.zone, logs.newest() or logs.context.now)
    if not EARLIEST <= typed.moment <= LATEST:
        raise AuditError(f"{option} {text!r} is outside the years {EARLIEST.year} to {LATEST.year - 1}")
    return typed


def finished(report: Report, config: Config, more: Sequence[Finding] = ()) -> Report:
    """With every finding given its owner and its rank."""

    def rank(finding: Finding) -> tuple[int, int, float]:
        kind = _FIRST.index(finding.id) if finding.id in _FIRST else len(_FIRST)
        return _SEVERITIES.index(finding.severity), kind, -finding.affected

    owned = [
        replace(finding, owner=finding.owner or config.route(finding.route_id).owner) if finding.route_id else finding
        for finding in (*more, *report.findings)
    ]
    return replace(report, findings=sorted(owned, key=rank))


def _scope(logs: Logs, filters: Filters) -> Scope:
    since, until = (
        None if text is None else parse_bound(option, text, logs.context.zone, logs.newest() or logs.context.now)
        for option, text in (("--since", filters.since), ("--until", filters.until))
    )
    if since and until and since >= until:
        raise AuditError("--since must be earlier than --until, which is exclusive")
    return Scope(since, until, tuple(filters.route or ()), tuple(filters.model or ()), filters.exclude_probes)
