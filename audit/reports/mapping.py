"""What is the table in force, and does a gateway's copy of it agree?"""

import json
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from audit.config import Config
from audit.core import findings
from audit.core.errors import AuditError
from audit.core.phrases import counted
from audit.core.rows import Row
from audit.endings.classify import Evidence, classify
from audit.endings.decide import decide
from audit.endings.spelling import folded
from audit.endings.states import STATE_OF, Ending
from audit.endings.vocabulary import COMMON, vocabularies
from audit.render.content import Column, Section
from audit.render.report import Report

UNKNOWN_VALUE = "a_value_that_no_table_knows"
_PLAIN_WORDS = ("stop", "length", "tool_calls", "content_filter")
_ENTRY_COLUMNS = (
    Column("native_reason", "Value", "name"),
    Column("state", "State", "word"),
    Column("cause", "Cause", "word"),
    Column("_origin", "From"),
)
_FIXTURE_COLUMNS = (
    Column("provider_family", "Provider", "name"),
    Column("native_reason", "Value", "name"),
    Column("schema_valid", "Valid"),
    Column("bytes_emitted", "Bytes", "count"),
    Column("attempts_left", "Left", "count"),
    Column("expected_action", "Action", "word"),
    Column("may_retry", "Retry"),
)
_DIFFERENCE_COLUMNS = (
    Column("line", "Line", "count"),
    Column("native_reason", "Value", "name"),
    Column("key", "Key", "word"),
    Column("expected", "In the file", "value"),
    Column("actual", "By the mapping", "value"),
)
_SITUATION = {
    "provider_family": (str, None),
    "route_id": (str, None),
    "http_status": (int, 200),
    "stream_started": (bool, False),
    "stream_finished": (bool, False),
    "schema_valid": (bool, None),
    "bytes_emitted": (int, 0),
    "attempts_left": (int, 1),
    "fallback_available": (bool, False),
}


def show(config: Config, values: Sequence[str], provider: str | None, route: str | None) -> Report:
    mapping = config.mapping
    if values:
        rows = [_resolved(config, value, provider, route) for value in values]
        verdict = " ".join(_resolution(row) for row in rows)
        found = [
            findings.UNMAPPED_VALUE(_resolution(row), is_in_a_section=True)
            for row in rows
            if row["cause"] == "unmapped"
        ]
        return Report("mapping show", verdict, [Section("entries", "", rows, _ENTRY_COLUMNS)], found)
    if provider or route:
        words = dict.fromkeys((*_own_words(config, provider, route), *_words_of(config, provider)))
        rows = [_resolved(config, word, provider, route) for word in words]
    else:
        rows = [
            *(_resolved(config, word, None, name) for name, table in mapping.by_route.items() for word in table),
            *(_resolved(config, word, name, None) for name, table in mapping.by_provider.items() for word in table),
            *(_resolved(config, word, None, None) for word in vocabularies()[COMMON].words),
            *(
                _resolved(config, word, name, None)
                for name, vocabulary in vocabularies().items()
                if name != COMMON
                for word in vocabulary.reasons
            ),
        ]
        rows = list({(row["origin"], folded(row["native_reason"])): row for row in rows}.values())
    aliases = [{"provider_family": name, "vocabulary": target} for name, target in mapping.aliases.items()]
    sections = [
        Section("entries", "", rows, _ENTRY_COLUMNS, show_all=True),
        Section(
            "aliases",
            "Provider aliases",
            aliases,
            (Column("provider_family", "Alias"), Column("vocabulary", "Vocabulary")),
        ),
    ]
    own_count = sum(row["_is_own"] for row in rows)
    return Report(
        "mapping show",
        f"{counted(len(rows), 'entry', 'entries')}, {own_count} of them from your configuration.",
        sections,
    )


def fixtures(config: Config, senders: Sequence[tuple[str | None, str | None, str | None]]) -> Report:
    """``senders`` lists a provider, a route and a reason that was logged for them; any may be None."""
    words: dict[tuple[str | None, str | None], dict[str, str]] = {}
    for provider, logged_route, reason in senders:
        route = logged_route if logged_route in config.mapping.by_route else None
        own = _own_words(config, provider, route)
        known = words.setdefault((provider, route), {})
        for word in (*_words_of(config, provider, _PLAIN_WORDS), *filter(None, [reason]), *own):
            known.setdefault(folded(word), word)
    rows = [
        situation | _expected(config, situation)
        for (provider, route), known in sorted(words.items(), key=str)
        for situation in _situations(provider, route, [*known.values(), UNKNOWN_VALUE])
    ]
    verdict = f"{counted(len(rows), 'fixture')} for {counted(len({provider for provider, _ in words}), 'provider')}."
    return Report("mapping fixtures", verdict, [Section("fixtures", "", rows, _FIXTURE_COLUMNS)])


def check_fixtures(config: Config, path: str) -> Report:
    checked, differences = 0, []
    for line, fixture in _read_fixtures(path):
        actual = _expected(config, fixture)
        if not actual.keys() & fixture.keys():
            raise AuditError(f"{path}, line {line}: a fixture needs one of {', '.join(actual)}")
        checked += 1
        for key, value in actual.items():
            expected = sorted(fixture[key], key=str) if isinstance(fixture.get(key), list) else fixture.get(key, value)
            if expected != value:
                named = {name: fixture.get(name) for name in ("provider_family", "native_reason")}
                differences.append({"line": line, **named, "key": key, "expected": expected, "actual": value})
    if not checked:
        raise AuditError(f"{path} holds no fixtures; write some with `audit mapping fixtures`")
    differing = len({row["line"] for row in differences})
    verdict = f"All {counted(checked, 'fixture')} agree with the mapping."
    if differences:
        verdict = f"{differing:,} of {counted(checked, 'fixture')} differ from the mapping."
    found = [findings.FIXTURE_DIFFERS(verdict, affected=differing, is_in_a_section=True)] if differences else []
    section = Section("differences", "", differences, _DIFFERENCE_COLUMNS)
    return Report("mapping test", verdict, [section], found, details={"fixtures": checked})


def _own_words(config: Config, provider: str | None, route: str | None) -> list[str]:
    return [
        word for origin, table in config.mapping.tables(provider, route) if not origin.is_built_in for word in table
    ]


def _words_of(config: Config, provider: str | None, unknown: Sequence[str] | None = None) -> Sequence[str]:
    vocabulary = config.mapping.vocabulary(provider)
    return unknown if unknown and vocabulary.name == COMMON else vocabulary.words


def _resolved(config: Config, value: str, provider: str | None, route: str | None) -> Row:
    entry = config.mapping.look_up(value, provider, route)
    origin = str(entry.origin or ("no table" if entry.word else "no reason"))
    built_in = vocabularies()[entry.origin.name] if entry.origin and entry.origin.is_built_in else None
    return {
        "native_reason": value,
        "provider_family": provider,
        "route_id": route,
        "read_as": entry.word,
        "state": STATE_OF[entry.cause],
        "cause": entry.cause,
        "origin": origin,
        "_origin": built_in.name if built_in else origin,
        "_is_own": bool(entry.origin and not built_in),
        "source": built_in.source if built_in else config.path if entry.origin else None,
    }


def _resolution(row: Row) -> str:
    repaired = f', read as "{row["read_as"]}",' if row["read_as"] not in (None, row["native_reason"]) else ""
    return f'"{row["native_reason"]}"{repaired} is {row["state"]} ({row["cause"]}): {row["origin"]}.'


def _situations(provider: str | None, route: str | None, words: list[str]) -> Iterator[Row]:
    sender = {"provider_family": provider, "route_id": route}
    endings: list[Row] = [{"native_reason": word, "http_status": 200} for word in words]
    endings += [{"native_reason": None, "http_status": status} for status in (200, 400, 503)]
    for ending, valid, delivered, left in product(endings, (True, False), (0, 512), (1, 0)):
        if ending["http_status"] != 200 and (delivered or not valid):
            continue
        # Delivered bytes mean a stream; with no reason, it is one that ended after partial output.
        yield (
            sender
            | ending
            | {
                "stream_started": delivered > 0,
                "stream_finished": delivered > 0 and ending["native_reason"] is not None,
                "schema_valid": valid if ending["http_status"] == 200 else None,
                "bytes_emitted": delivered,
                "attempts_left": left,
                "fallback_available": True,
            }
        )


def _expected(config: Config, fixture: Row) -> Row:
    given: Row = {
        key: default if fixture.get(key) is None else fixture[key] for key, (_, default) in _SITUATION.items()
    }
    evidence = Evidence(
        provider=given["provider_family"],
        http_status=given["http_status"],
        output_began=given["bytes_emitted"] > 0,
        stream_left_open=given["stream_started"] and not given["stream_finished"],
    )
    entry = config.mapping.look_up(fixture.get("native_reason"), given["provider_family"], given["route_id"])
    ending = Ending(classify(entry, evidence, config.mapping))
    decision = decide(
        ending, **{key: given[key] for key in ("attempts_left", "schema_valid", "bytes_emitted", "fallback_available")}
    )
    return {
        "state": ending.state,
        "cause": ending.cause,
        "expected_action": decision.action,
        "allowed_actions": sorted(decision.allowed),
        "may_retry": decision.may_retry,
    }


def _read_fixtures(path: str) -> Iterator[tuple[int, Row]]:
    try:
        lines = Path(path).read_bytes().splitlines()
    except OSError as error:
        raise AuditError(f"cannot read {path}: {error.strerror}") from None
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            fixture = json.loads(line)
        except (ValueError, RecursionError):
            fixture = None
        if not isinstance(fixture, dict):
            raise AuditError(f"{path}, line {number}: not a JSON object; fixtures are UTF-8, one object a line")
        for key, (kind, _) in _SITUATION.items():
            if fixture.get(key) is not None and type(fixture[key]) is not kind:
                wanted = {str: "text", int: "a whole number", bool: "true or false"}[kind]
                raise AuditError(f"{path}, line {number}: {key} must be {wanted}")
        yield number, fixture
