"""Turns annotated functions into click's commands."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple, get_args, get_origin

import click


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of their use, and not of their names."""
        return list(self.commands)


class WholeNumber(click.IntRange):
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
