"""The options that commands share, each declared once."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args, get_origin

import click

from audit.config import Config, load_config

DEFAULT_CONFIG = "audit.toml"


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of their use, and not of their names."""
        return list(self.commands)


class _WholeNumber(click.IntRange):
    name = "whole number"


class Option(NamedTuple):
    """Annotates a parameter, whose name gives the flag and whose type says whether it repeats."""

    help: str
    metavar: str | None = None
    short: str | None = None
    within: click.IntRange | None = None


class Argument(NamedTuple):
    help: str
    metavar: str


@dataclass(frozen=True)
class Settings:
    config: Annotated[str | None, Option(metavar="FILE", help="Settings file. Default: ./audit.toml, if there.")] = None
    tz: Annotated[str, Option(metavar="ZONE", help="Time zone for display, days and typed times.")] = "UTC"
    format: Annotated[
        str | None, Option(metavar="NAME", help="table, json, csv, markdown or html. Default: by --output, else table.")
    ] = None
    output: Annotated[str | None, Option(short="-o", metavar="FILE", help="Write the result to a file.")] = None
    limit: Annotated[
        int | None, Option(within=_WholeNumber(0), metavar="N", help="Entries per table for people; 0 for all.")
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
        int | None, Option(within=_WholeNumber(1, 1024), metavar="N", help="Threads to use. Default: all cores.")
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


def command_of(group: click.Group) -> Callable[[Callable[..., int]], None]:
    """Add a function as a command. The fields of its dataclass parameters are options too."""

    def add(function: Callable[..., int]) -> None:
        own = inspect.signature(function).parameters.values()

        def callback(**given: Any) -> int:
            return function(**{item.name: _gathered(item.name, item.annotation, given) for item in own})

        ordered = sorted(own, key=lambda parameter: is_dataclass(parameter.annotation))
        parameters = [found for parameter in ordered for found in _flattened(parameter)]
        notes = [get_args(parameter.annotation)[1] for parameter in parameters]
        arguments = [f"{note.metavar}  {note.help}" for note in notes if isinstance(note, Argument)]
        text, params = "\n\n".join([function.__doc__ or "", *arguments]), list(map(_for_click, parameters))
        group.add_command(
            click.Command(function.__name__, callback=callback, params=params, help=text, short_help=function.__doc__)
        )

    return add


def _flattened(parameter: inspect.Parameter) -> Iterator[inspect.Parameter]:
    if isinstance(kind := parameter.annotation, type) and is_dataclass(kind):
        yield from (found for inner in inspect.signature(kind).parameters.values() for found in _flattened(inner))
    else:
        yield parameter


def _for_click(parameter: inspect.Parameter) -> click.Parameter:
    kind, note = get_args(parameter.annotation)
    repeats = any(get_origin(item) is list for item in (kind, *get_args(kind)))
    if isinstance(note, Argument):
        is_required = parameter.default is parameter.empty
        return click.Argument([parameter.name], required=is_required, nargs=-1 if repeats else 1, metavar=note.metavar)
    flags = [f"--{parameter.name.replace('_', '-')}", *filter(None, [note.short])]
    if kind is bool:
        return click.Option(flags, is_flag=True, help=note.help)
    shown: dict[str, Any] = {"default": parameter.default, "show_default": True} if parameter.default else {}
    return click.Option(flags, type=note.within, multiple=repeats, metavar=note.metavar, help=note.help, **shown)


def _gathered(name: str, kind: Any, given: dict[str, Any]) -> Any:
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{item.name: _gathered(item.name, item.type, given) for item in fields(kind)})
    return (list(given[name]) or None) if isinstance(given[name], tuple) else given[name]
