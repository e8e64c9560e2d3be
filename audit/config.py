"""``audit.toml``: read, checked key by key, and frozen."""

import tomllib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from os import PathLike
from pathlib import Path
from typing import Any

from audit.core.errors import AuditError, not_one_of
from audit.core.fields import FIELDS, SHORT_NAMES
from audit.core.models import built_in_limits, for_model
from audit.core.times import zone_named
from audit.core.toml_values import TomlValue
from audit.endings.mapping import Mapping, Table
from audit.endings.spelling import folded
from audit.endings.states import ACTIONS, CAUSES, CAUSES_OF, FINISHED, STATES
from audit.endings.vocabulary import vocabularies, vocabulary_names

ANY_TOOL = "*"
PLACEHOLDER_REASON = "WHY IT CAN WAIT"  # in an offered waiver
_LIMIT, _WINDOW = "max_output_tokens", "context_window"
_STALE_AFTER_DAYS = 3  # so that a weekly job notices a dead exporter on its next run
_MAPPABLE = (*FIELDS, "response_id")  # the provider's id ties two logs of one call together


@dataclass(frozen=True)
class FieldPath:
    """Where a value lies in a log row, and optionally the part of it to keep."""

    paths: tuple[str, ...]  # the first with a value wins
    pattern: str | None = None


@dataclass(frozen=True)
class Reading:
    """The settings that decide what a file's records are."""

    fields: dict[str, FieldPath] = field(default_factory=dict)
    labels: dict[str, FieldPath] = field(default_factory=dict)
    log_tz: str = "UTC"
    time_format: str | None = None
    input_format: str | None = None


@dataclass(frozen=True)
class Contract:
    formats: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    context_size: int | None = None


@dataclass(frozen=True)
class RouteSettings:
    max_rate: float | None = None
    max_attempts: int = 3
    accept: tuple[str, ...] = FINISHED
    owner: str | None = None
    deadline_ms: float | None = None
    token_budget: int | None = None
    contract: Contract | None = None
    approved_fallbacks: tuple[str, ...] = ()
    stop_strings: bool | None = None
    capped_by_design: bool | None = None  # if None, the logs decide


@dataclass(frozen=True)
class Waiver:
    rule: str
    reason: str
    expires: date
    route: str | None = None
    where: tuple[str, ...] = ()  # as --where takes them, all on one name
    up_to: float | None = None


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens."""

    input: float
    output: float


@dataclass(frozen=True)
class Config:
    path: str | None = None
    reading: Reading = field(default_factory=Reading)
    mapping: Mapping = field(default_factory=Mapping)
    defaults: RouteSettings = RouteSettings()
    routes: dict[str, RouteSettings] = field(default_factory=dict)
    actions: dict[str, str] = field(default_factory=dict)
    waivers: tuple[Waiver, ...] = ()
    stale_after_days: float = _STALE_AFTER_DAYS
    prices: dict[str, Price] = field(default_factory=dict)
    model_limits: dict[str, int] = field(default_factory=dict)
    context_windows: dict[str, int] = field(default_factory=dict)
    events: str | None = None

    def route(self, route_id: str | None) -> RouteSettings:
        return self.routes.get(route_id or "", self.defaults)

    def price(self, model: str | None) -> Price | None:
        return for_model(self.prices, model)

    def model_limit(self, model: str) -> int | None:
        return for_model(self.model_limits, model) or for_model(built_in_limits(), model)

    def context_window(self, model: str | None) -> int | None:
        return for_model(self.context_windows, model)

    def action(self, logged: str) -> str | None:
        """The standard action that a logged name stands for, if any."""
        name = folded(logged)
        return self.actions.get(name, name if name in ACTIONS else None)


def with_reading(config: Config, fields: Iterable[str], input_format: str | None) -> Config:
    """The configuration with --field and --input-format laid over it."""
    given: dict[tuple[bool, str], list[str]] = {}
    for text in fields:
        name, _, path = (part.strip() for part in text.partition("="))
        if not path:
            raise AuditError(f"--field {text!r} must be NAME=PATH, such as native_reason=meta.finish")
        is_label, name = name.startswith("labels."), SHORT_NAMES.get(name, name).removeprefix("labels.")
        if not is_label and name not in _MAPPABLE:
            raise AuditError(f"--field: {not_one_of('field', name, (*_MAPPABLE, 'labels.NAME'))}")
        given.setdefault((is_label, name), []).append(path)
    mapped, labels = dict(config.reading.fields), dict(config.reading.labels)
    for (is_label, name), paths in given.items():
        (labels if is_label else mapped)[name] = FieldPath(tuple(paths))
    return replace(config, reading=replace(config.reading, fields=mapped, labels=labels, input_format=input_format))


def load_config(path: str | PathLike[str]) -> Config:
    """Read a team's ``audit.toml``. Raises ``AuditError`` naming the file, the key and the choices."""
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise AuditError(f"cannot read the configuration {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise AuditError(f"{path} is not UTF-8 text, which TOML requires; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise AuditError(f"{path} is not valid TOML: {error}") from None
    return _config(TomlValue(str(path), "", document))


def _config(document: TomlValue) -> Config:
    tables = ("fields", "labels", "providers", "reasons", "defaults", "routes", "actions", "prices", "models")
    top = document.table((*tables, "waivers", "log_tz", "time_format", "stale_after_days", "events"))

    def section(name: str, keys: Collection[str] | None = None) -> dict[str, TomlValue]:
        return top[name].table(keys) if name in top else {}

    defaults = _route(RouteSettings(), section("defaults", _ROUTE_KEYS))
    routes = {name: route.table((*_ROUTE_KEYS, "reasons")) for name, route in section("routes").items()}
    models = {name.lower(): value.table((_LIMIT, _WINDOW)) for name, value in section("models").items()}
    for value in (value for value in section("models").values() if not value.value):
        value.refuse(f"needs the key {_LIMIT!r} or {_WINDOW!r}")
    return Config(
        path=document.file,
        reading=Reading(
            fields={name: _field_path(value) for name, value in section("fields", _MAPPABLE).items()},
            labels={name: _field_path(value) for name, value in section("labels").items()},
            log_tz=_zone(top["log_tz"]) if "log_tz" in top else "UTC",
            time_format=top["time_format"].text() if "time_format" in top else None,
        ),
        mapping=Mapping(
            aliases={folded(name): _vocabulary(value) for name, value in section("providers").items()},
            by_provider={folded(name): _reasons(value) for name, value in section("reasons").items()},
            by_route={name: _reasons(keys["reasons"]) for name, keys in routes.items() if "reasons" in keys},
        ),
        defaults=defaults,
        routes={name: _route(defaults, keys) for name, keys in routes.items()},
        actions={folded(name): value.choice("action", ACTIONS) for name, value in section("actions").items()},
        waivers=tuple(_waiver(item) for item in top["waivers"].items()) if "waivers" in top else (),
        stale_after_days=top["stale_after_days"].positive() if "stale_after_days" in top else _STALE_AFTER_DAYS,
        prices={name.lower(): _price(value) for name, value in section("prices").items()},
        model_limits={name: keys[_LIMIT].count() for name, keys in models.items() if _LIMIT in keys},
        context_windows={name: keys[_WINDOW].count() for name, keys in models.items() if _WINDOW in keys},
        events=str(Path(document.file).parent / top["events"].text()) if "events" in top else None,
    )


def _zone(value: TomlValue) -> str:
    name = value.text()
    try:
        return zone_named(name).key
    except AuditError as error:
        value.refuse(str(error))


def _field_path(value: TomlValue) -> FieldPath:
    if value.value == [] or (isinstance(value.value, dict) and value.value.get("path") == []):
        value.refuse("needs at least one path")
    if not isinstance(value.value, dict):
        return FieldPath(value.texts())
    keys = value.table(("path", "pattern"), required=["path"])
    return FieldPath(keys["path"].texts(), keys["pattern"].text() if "pattern" in keys else None)


def _vocabulary(value: TomlValue) -> str:
    return vocabulary_names().get(folded(value.text())) or value.choice("vocabulary", vocabularies())


def _reasons(value: TomlValue) -> Table:
    table = {}
    for word, target in value.table().items():
        name = target.choice("state or cause", (*STATES, *CAUSES))
        table[folded(word)] = CAUSES_OF[name][0] if name in CAUSES_OF else name
    return table


def _price(value: TomlValue) -> Price:
    keys = value.table(("input", "output"), required=("input", "output"))
    return Price(keys["input"].dollars(), keys["output"].dollars())


def _contract(value: TomlValue) -> Contract:
    keys = value.table(("format", "tools", "context_size"))
    tools: tuple[str, ...] = ()
    if "tools" in keys and keys["tools"].value is not False:
        tools = (ANY_TOOL,) if keys["tools"].value is True else keys["tools"].texts()
    return Contract(
        formats=keys["format"].texts() if "format" in keys else (),
        tools=tools,
        context_size=keys["context_size"].count() if "context_size" in keys else None,
    )


_ROUTE_KEYS: dict[str, Callable[[TomlValue], Any]] = {
    "max_rate": TomlValue.fraction,
    "max_attempts": TomlValue.count,
    "accept": TomlValue.texts,
    "owner": TomlValue.text,
    "deadline_ms": TomlValue.positive,
    "token_budget": TomlValue.count,
    "contract": _contract,
    "approved_fallbacks": TomlValue.texts,
    "capped_by_design": TomlValue.flag,
    "stop_strings": lambda value: value.value if isinstance(value.value, bool) else bool(value.texts()),
}


def _route(defaults: RouteSettings, keys: dict[str, TomlValue]) -> RouteSettings:
    return replace(defaults, **{key: read(keys[key]) for key, read in _ROUTE_KEYS.items() if key in keys})


def _where(value: TomlValue) -> tuple[str, ...]:
    if isinstance(value.value, dict):
        where = tuple(f"{name}={text}" for name, wanted in value.table().items() for text in wanted.texts())
    else:
        where = value.texts()
    if not all("=" in text for text in where) or len({text.partition("=")[0].strip() for text in where}) != 1:
        value.refuse('must give values of one name, such as "tenant=acme" or ["tenant=acme", "tenant=bolt"]')
    return where


def _waiver(value: TomlValue) -> Waiver:
    keys = value.table(("rule", "route", "where", "up_to", "reason", "expires"), required=("rule", "reason", "expires"))
    try:
        expires = datetime.fromisoformat(str(keys["expires"].value)).date()
    except ValueError:
        keys["expires"].refuse("must be a date, such as 2027-01-31")
    if keys["reason"].text().strip().upper() == PLACEHOLDER_REASON:
        keys["reason"].refuse("is still the placeholder; say why this problem can wait")
    route = keys["route"].text() if "route" in keys else None
    where, up_to = (
        _where(keys["where"]) if "where" in keys else (),
        keys["up_to"].fraction() if "up_to" in keys else None,
    )
    return Waiver(keys["rule"].text(), keys["reason"].text(), expires, route, where, up_to)
