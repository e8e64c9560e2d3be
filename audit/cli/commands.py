"""The commands. Each imports its report when it runs."""

from datetime import UTC, datetime
from typing import Annotated

import click

from audit.cli.declaring import Argument, Commands, Option, command_of
from audit.cli.mapping_commands import mapping
from audit.cli.options import DEFAULT_CONFIG, Filters, Inputs, ReportOptions, Settings
from audit.config import with_reading
from audit.core.phrases import parse_rate
from audit.core.times import parse_cutoff

Events = Annotated[
    str | None, Option(metavar="FILE", help="A table of deploys and flags: time, name and optionally route.")
]


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="truncation-audit", message="audit %(version)s", help="Show the version.")
def app() -> None:
    """Find the LLM responses that were truncated (stopped at a token limit before finishing), in exported logs.

    Start with: audit init LOGS, then audit baseline LOGS, then audit review LOGS
    """


@command_of(app)
def init(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Log files or folders.")],
    output: Annotated[str, Option(short="-o", metavar="FILE", help="The configuration to write.")] = DEFAULT_CONFIG,
    format: Annotated[str | None, Option(metavar="NAME", help="table, json, csv, markdown or html.")] = None,
) -> int:
    """Find the route, tenant, release, user and action in your logs, and write audit.toml."""
    from audit.api.setup import write_config
    from audit.cli.job import Job
    from audit.cli.output import Output

    shown = Output(Settings(format=format))
    with Job() as job:
        return shown.deliver(job, lambda: write_config(job.workspace, paths, output))


@command_of(app)
def baseline(
    options: ReportOptions,
    by: Annotated[
        list[str] | None,
        Option(metavar="FIELD", help="Group by model, provider, cause, source, day, a label or any field."),
    ] = None,
    detail: Annotated[bool, Option(help="Also show how calls ended, and output lengths.")] = False,
) -> int:
    """How often is each route truncated? Also writes prometheus."""
    from audit.api.opening import Needs
    from audit.cli.output import MONITORING_FORMATS
    from audit.cli.reporting import answer
    from audit.reports.baseline import FIELDS_NEEDED

    is_plain_table = not (detail or options.settings.format or options.settings.output)
    needs = Needs(None if by or options.filters.where else FIELDS_NEEDED, positions=False, actions=not is_plain_table)
    return answer(options, lambda logs: logs.baseline(by or (), detail=detail), needs, MONITORING_FORMATS)


@command_of(app)
def unmapped(options: ReportOptions) -> int:
    """Which stop reasons are not recognized?"""
    from audit.cli.reporting import WITHOUT_POSITIONS, answer

    return answer(options, lambda logs: logs.unmapped(), WITHOUT_POSITIONS)


@command_of(app)
def changes(
    options: ReportOptions,
    metric: Annotated[
        list[str] | None, Option(metavar="NAME", help="A count, state or cause. Default: truncated, interrupted.")
    ] = None,
    at: Annotated[str | None, Option(metavar="TIME", help='Test one moment: "2026-09-22 14:00", or tuesday.')] = None,
    by: Annotated[
        list[str] | None, Option(metavar="NAMES", help="The slices to watch. Default: model, provider and every label.")
    ] = None,
    events: Events = None,
) -> int:
    """Did it start on Tuesday, and what changed with it? Also writes slack."""
    from audit.cli.output import FORMATS
    from audit.cli.reporting import WITHOUT_POSITIONS, answer

    return answer(
        options, lambda logs: logs.changes(metric or (), at, by or (), events), WITHOUT_POSITIONS, (*FORMATS, "slack")
    )


@command_of(app)
def scores(options: ReportOptions) -> int:
    """Did truncation change my eval's result?"""
    from audit.cli.reporting import answer

    return answer(options, lambda logs: logs.scores())


@command_of(app)
def explain(
    id: Annotated[str, Argument(metavar="ID", help="A request, response, action, trace or user id.")],
    options: ReportOptions,
) -> int:
    """What happened to one request, and is it part of an incident?"""
    from audit.cli.reporting import answer

    return answer(options, lambda logs: logs.explain(id))


@command_of(app)
def records(
    options: ReportOptions,
    state: Annotated[list[str] | None, Option(metavar="NAME", help="Only this state. Repeatable.")] = None,
    cause: Annotated[list[str] | None, Option(metavar="NAME", help="Only this cause. Repeatable.")] = None,
    suspected: Annotated[bool, Option(help="Only suspected truncations.")] = False,
    action: Annotated[str | None, Option(metavar="ID", help="Every attempt of this action, in order.")] = None,
    request: Annotated[
        str | None, Option(metavar="ID", help="The same, for the action that holds this request.")
    ] = None,
    unrecovered: Annotated[bool, Option(help="The re-run list: one call per request.")] = False,
    problem: Annotated[str | None, Option(metavar="ID", help="Only the responses of this problem in `review`.")] = None,
) -> int:
    """Which calls? What do I re-run? Also writes jsonl and parquet."""
    from audit.cli.output import EXPORT_FORMATS
    from audit.cli.reporting import answer

    return answer(
        options,
        lambda logs: logs.records(
            state=state or (),
            cause=cause or (),
            suspected=suspected,
            action=action,
            request=request,
            unrecovered=unrecovered,
            problem=problem,
        ),
        formats=EXPORT_FORMATS,
    )


@command_of(app)
def caps(
    options: ReportOptions,
    target: Annotated[str, Option(metavar="RATE", help="The truncation rate to stay under: 0.1% or 0.001.")] = "0.1%",
) -> int:
    """What cap do I need?"""
    from audit.cli.reporting import WITHOUT_POSITIONS, answer

    rate = parse_rate("--target", target)
    return answer(options, lambda logs: logs.caps(rate), WITHOUT_POSITIONS)


@command_of(app)
def compare(
    options: ReportOptions,
    old: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="The side to compare with. Required.")] = None,
    new: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="The side to judge. Required.")] = None,
    within: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Compare like for like within these. Default: tenant,day.")
    ] = None,
) -> int:
    """Is the new model safe to roll out?"""
    from audit.cli.reporting import WITHOUT_POSITIONS, answer

    return answer(options, lambda logs: logs.compare(old or (), new or (), within or None), WITHOUT_POSITIONS)


@command_of(app)
def violations(options: ReportOptions) -> int:
    """Did the gateway act safely?"""
    from audit.cli.reporting import answer

    return answer(options, lambda logs: logs.violations())


@command_of(app)
def review(
    options: ReportOptions,
    owner: Annotated[
        str | None, Option(metavar="NAME", help="Only the routes of this owner, as set in audit.toml.")
    ] = None,
    events: Events = None,
    waivers: Annotated[bool, Option(help="Show the TOML that would waive each problem.")] = False,
) -> int:
    """What needs attention this week? Also writes prometheus and slack."""
    from audit.cli.output import MONITORING_FORMATS
    from audit.cli.reporting import answer

    return answer(
        options, lambda logs: logs.review(owner, events, waivers=waivers), formats=(*MONITORING_FORMATS, "slack")
    )


@command_of(app)
def inspect(inputs: Inputs, settings: Settings) -> int:
    """What did you read, and what is missing?"""
    from audit.api.opening import Needs
    from audit.cli.reporting import answer

    needs = Needs(positions=False, surveys=True, logs=False)
    return answer(ReportOptions(inputs, Filters(), settings), lambda logs: logs.inspect(), needs)


@command_of(app)
def ingest(
    inputs: Inputs,
    settings: Settings,
    replace: Annotated[bool, Option(help="Read the files again, in place of sources of the same name.")] = False,
    remove: Annotated[list[str] | None, Option(metavar="SOURCE", help="Drop a source, by name or number.")] = None,
    prune_before: Annotated[str | None, Option(metavar="TIME", help="Drop older calls: a date, or 90d.")] = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Parse on this Dask scheduler's workers.")] = None,
    staging: Annotated[
        str | None, Option(metavar="FOLDER", help="A folder that all workers see. Default: beside the store.")
    ] = None,
) -> int:
    """Keep sanitized calls in a store, for --db."""
    from audit.cli.job import Job
    from audit.cli.output import Output
    from audit.ingest.keep.update import Update
    from audit.reports.ingested import present_ingest

    paths, db = inputs.paths or (), inputs.db or ""
    output = Output(settings, keep=(*paths, db, settings.config))
    reading = with_reading(settings.load_config(), inputs.field or (), inputs.input_format).reading
    cutoff = parse_cutoff(prune_before, output.zone, datetime.now(UTC)) if prune_before else None
    update = Update(db, paths, reading, inputs.strict, replace, remove or (), cutoff, cluster, staging)
    same_store = ("--db", db, *(("--config", settings.config) if settings.config else ()))
    with Job(inputs.threads, inputs.memory_limit) as job:
        return output.deliver(job, lambda: present_ingest(update.run(job.workspace), output.zone, same_store))


@command_of(app)
def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="One SELECT on the decisions view.")], options: ReportOptions
) -> int:
    """Ask anything of the decisions view. Also writes jsonl and parquet."""
    from audit.cli.output import EXPORT_FORMATS
    from audit.cli.reporting import answer

    return answer(options, lambda logs: logs.sql(query), formats=EXPORT_FORMATS)


app.add_command(mapping)
