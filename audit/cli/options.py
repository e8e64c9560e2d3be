"""The options that commands share, each declared once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from audit.cli.declaring import Argument, Option, WholeNumber
from audit.config import Config, load_config

DEFAULT_CONFIG = "audit.toml"


@dataclass(frozen=True)
class Settings:
    config: Annotated[str | None, Option(metavar="FILE", help="Settings file. Default: ./audit.toml, if there.")] = None
    tz: Annotated[str, Option(metavar="ZONE", help="Time zone for display, days and typed times.")] = "UTC"
    format: Annotated[
        str | None, Option(metavar="NAME", help="table, json, csv, markdown or html. Default: by --output, else table.")
    ] = None
    output: Annotated[str | None, Option(short="-o", metavar="FILE", help="Write the result to a file.")] = None
    limit: Annotated[
        int | None, Option(within=WholeNumber(0), metavar="N", help="Entries per table for people; 0 for all.")
    ] = None
    check: Annotated[bool, Option(help="Exit with 1 on an alert, or 3 if a problem could be hidden.")] = False

    def load_config(self) -> Config:
        if self.config is not None:
            return load_config(self.config)
        return load_config(DEFAULT_CONFIG) if Path(DEFAULT_CONFIG).is_file() else Config()


@dataclass(frozen=True)
class Inputs:
    paths: Annotated[
        list[str] | None, Argument(metavar="[PATH]...", help="Log files or folders; - is standard input.")
    ] = None
    db: Annotated[str | None, Option(metavar="FILE", help="A store made by audit ingest.")] = None
    field: Annotated[
        list[str] | None, Option(metavar="NAME=PATH", help="Read a field, or labels.NAME, from this path. Repeatable.")
    ] = None
    input_format: Annotated[str | None, Option(metavar="NAME", help="Skip detection, and read as this format.")] = None
    strict: Annotated[bool, Option(help="Exit with 2 if a line or a file is not read.")] = False
    threads: Annotated[
        int | None, Option(within=WholeNumber(1, 1024), metavar="N", help="Threads to use. Default: all cores.")
    ] = None
    memory_limit: Annotated[
        str | None, Option(metavar="SIZE", help="Memory for DuckDB, such as 2GB; past it, it spills to disk.")
    ] = None


@dataclass(frozen=True)
class Filters:
    since: Annotated[
        str | None, Option(metavar="TIME", help='From: 2026-09-22, "2026-09-22 14:00", tuesday or 7d.')
    ] = None
    until: Annotated[str | None, Option(metavar="TIME", help="Up to, but not including, this time.")] = None
    route: Annotated[list[str] | None, Option(metavar="NAME", help="Only this route. Repeatable.")] = None
    model: Annotated[list[str] | None, Option(metavar="NAME", help="Only this model. Repeatable.")] = None
    where: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Only this value of a label or field; != leaves it out. Repeatable."),
    ] = None
    exclude_probes: Annotated[bool, Option(help="Leave out calls with a one-token cap.")] = False


@dataclass(frozen=True)
class ReportOptions:
    inputs: Inputs
    filters: Filters
    settings: Settings
