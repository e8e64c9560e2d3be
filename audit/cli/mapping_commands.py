"""The `audit mapping` commands."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from audit.cli.declaring import Argument, Commands, Option, command_of
from audit.cli.options import ReportOptions, Settings
from audit.config import Config, load_config
from audit.core.errors import AuditError
from audit.render.report import Report

mapping = Commands("mapping", help="What is the table, and what would a new one change?", no_args_is_help=False)


@command_of(mapping)
def show(
    settings: Settings,
    values: Annotated[list[str] | None, Argument(metavar="[VALUE]...", help="Raw stop reasons to resolve.")] = None,
    provider: Annotated[str | None, Option(metavar="NAME", help="As this provider sends them.")] = None,
    route: Annotated[str | None, Option(metavar="NAME", help="As they count on this route.")] = None,
) -> int:
    """The table in force, or how a value resolves."""
    from audit.reports.mapping import show

    return _without_logs(settings, lambda config: show(config, values or (), provider, route))


@command_of(mapping)
def shadow(
    options: ReportOptions,
    candidate: Annotated[
        str | None, Option(metavar="FILE", help="An audit.toml to try in place of the present one.")
    ] = None,
) -> int:
    """Replay the logs through the table, or a candidate."""
    from audit.cli.reporting import answer

    proposed = None if candidate is None else load_config(candidate)
    return answer(options, lambda logs: logs.mapping_shadow(proposed))


@command_of(mapping)
def fixtures(
    options: ReportOptions,
    provider: Annotated[list[str] | None, Option(metavar="NAME", help="Also cover this provider. Repeatable.")] = None,
) -> int:
    """Write the fixture matrix for a gateway's tests, as JSONL."""
    from audit.cli.output import FORMATS
    from audit.cli.reporting import WITHOUT_POSITIONS, answer
    from audit.reports.mapping import fixtures

    formats, providers = (*FORMATS, "jsonl"), provider or ()
    if options.inputs.paths or options.inputs.db:
        return answer(options, lambda logs: logs.mapping_fixtures(providers), WITHOUT_POSITIONS, formats, "jsonl")
    if not providers:
        raise AuditError("name the logs whose providers to cover, or name providers with --provider")
    named = [(name, None, None) for name in providers]
    return _without_logs(options.settings, lambda config: fixtures(config, named), formats, "jsonl")


@command_of(mapping)
def test(file: Annotated[str, Argument(metavar="FILE", help="A reviewed fixture matrix.")], settings: Settings) -> int:
    """Check a matrix against the mapping; exit with 1 on a difference."""
    from audit.reports.mapping import check_fixtures

    return _without_logs(replace(settings, check=True), lambda config: check_fixtures(config, file))


def _without_logs(
    settings: Settings, question: Callable[[Config], Report], formats: tuple[str, ...] = (), default: str = "table"
) -> int:
    from audit.cli.job import Job
    from audit.cli.output import FORMATS, Output

    output, config = Output(settings, formats or FORMATS, default), settings.load_config()
    with Job() as job:
        return output.deliver(job, lambda: question(config))
