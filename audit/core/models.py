"""A model's own name, among the ways in which gateways and clouds log it; and what it and its provider allow."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

T = TypeVar("T")

_FINE_TUNED = re.compile(r"ft:[^:]+(?=:)|.+?(?=\.ft-)")  # OpenAI's and Azure's
_PREFIX = re.compile(r"[^/]*/|[a-z-]{2,12}[.:](?=[a-z])")  # azure/, openai:, and Bedrock's us. and anthropic.
_SUFFIX = re.compile(
    r"(-v\d(:\d+k?)*|-\d:\d|:[a-z]+|(?<=-\d)-0|[-@](\d{4}-\d\d-\d\d|\d{8}|\d\d-\d{4}|\d{4}|00\d|latest|default))$"
)
_HAS_REVISIONS = re.compile("claude|nova|titan")  # elsewhere -v3 is a model of its own, as in deepseek-v3


@dataclass(frozen=True)
class Provider:
    """An entry of providers.toml."""

    provider: str
    parameter: str
    source: str
    maker_of: str = "$^."
    models: str = ""
    reasons: str = ""
    counts_reasoning: str = "yes"
    streams_above: int | None = None


def provider_of(provider: str | None, model: str | None, reasons: Collection[str] = ()) -> Provider:
    model = (model or "").lower()
    return next(
        entry
        for entry in _providers()
        if (re.search(entry.provider, (provider or "").lower()) or (not provider and re.search(entry.maker_of, model)))
        and re.search(entry.models, model)
        and any(re.search(entry.reasons, reason) for reason in ("", *reasons))
    )


def for_model(table: Mapping[str, T], model: str | None) -> T | None:
    """The entry under a model's name, with or without a provider's prefix or a date. Never that of a shorter name.

    The table's keys are in lower case. The most specific one wins, so `azure/gpt-4o` comes before `gpt-4o`.
    """
    if not table:
        return None
    dashed = {_dashed(key): value for key, value in table.items()}
    return next((dashed[name] for name in map(_dashed, names_of(model or "")) if name in dashed), None)


def names_of(model: str) -> Iterator[str]:
    """From the name as logged to the barest."""
    names = [model.lower()]
    while shorter := _without_prefix(names[-1]):
        names.append(shorter)
    while True:
        yield from names
        suffix = _SUFFIX.search(names[-1])
        is_revision = suffix and ((names[1:] and ":" in suffix[0]) or _HAS_REVISIONS.search(names[-1]))
        if not suffix or (suffix[0].startswith("-v") and not is_revision):
            return
        names = [name.removesuffix(suffix[0]) for name in names]


def _without_prefix(name: str) -> str | None:
    if base := _FINE_TUNED.match(name):
        return base[0]
    return name[prefix.end() :] if (prefix := _PREFIX.match(name)) else None


@cache
def _dashed(name: str) -> str:
    """Gateways write claude-haiku-4-5 as claude-haiku-4.5."""
    return re.sub(r"(?<=\d)\.(?=\d)", "-", name)


@cache
def built_in_limits() -> dict[str, int]:
    """Each model's largest output. `tools/write_model_limits.py` writes the table."""
    return _table("model_limits")


@cache
def _providers() -> list[Provider]:
    return [Provider(**entry) for entry in _table("providers")["providers"]]


def _table(name: str) -> dict[str, Any]:
    return tomllib.loads(files("audit.core").joinpath(f"{name}.toml").read_text(encoding="utf-8"))
