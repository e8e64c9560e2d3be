"""Classification over the distinct inputs in the data, so that no record passes through Python."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from audit.endings.classify import Evidence, classify
from audit.endings.mapping import Entry, Mapping
from audit.endings.states import FINISHED, STATE_OF

STREAMS_TO_CALL_A_BACKEND_SILENT = 20


@dataclass(frozen=True)
class Logged:
    """What the records of one kind have in common: a row of `kinds_to_classify`."""

    kind: int
    records: int
    route_id: str
    route_is_model: bool
    route_index: int
    route_model: int
    model_alias: str | None
    provider_family: str | None
    native_reason: str | None
    ending_hint: str | None
    error_code: str | None
    http_status: int | None
    zero_output: bool | None
    output_began: bool | None
    stream_started: bool | None
    stream_finished: bool | None
    cache_hit: bool | None
    reason_rewritten: bool | None
    logged_by: str | None
    weight: float  # the calls that each record stands for


@dataclass(frozen=True)
class Kind:
    """Records that classify alike, and what they mean."""

    logged: Logged
    entry: Entry
    cause: str

    @property
    def state(self) -> str:
        return STATE_OF[self.cause]

    @property
    def route_id(self) -> str:
        return self.logged.route_id

    @property
    def records(self) -> int:
        return self.logged.records

    @property
    def has_reason(self) -> bool:
        return self.entry.cause != "not_logged"


def classify_kinds(kinds: Sequence[Logged], mapping: Mapping) -> list[Kind]:
    look_up = cache(mapping.look_up)
    entries = [
        look_up(kind.native_reason, kind.provider_family, kind.route_id if kind.route_id in mapping.by_route else None)
        for kind in kinds
    ]
    silent = _routes_that_send_no_reasons(kinds, entries)
    return [
        Kind(kind, entry, classify(entry, _evidence(kind, kind.route_id in silent), mapping))
        for kind, entry in zip(kinds, entries, strict=True)
    ]


def _routes_that_send_no_reasons(kinds: Sequence[Logged], entries: Sequence[Entry]) -> set[str]:
    """The routes whose healthy streams end with no reason. Counting those as interrupted would invent an outage."""
    streams: Counter[str] = Counter()
    speaking = set()
    for kind, entry in zip(kinds, entries, strict=True):
        if kind.stream_started:
            streams[kind.route_id] += kind.records
            if entry.cause in FINISHED:
                speaking.add(kind.route_id)
    return {route for route, count in streams.items() if count >= STREAMS_TO_CALL_A_BACKEND_SILENT} - speaking


def _evidence(kind: Logged, backend_is_silent: bool) -> Evidence:
    code = kind.error_code
    return Evidence(
        provider=kind.provider_family,
        hint=kind.ending_hint,
        error_code=code,
        http_status=kind.http_status or (int(code) if code and code.isdecimal() else None),
        zero_output=bool(kind.zero_output),
        output_began=bool(kind.output_began),
        stream_left_open=bool(kind.stream_started) and not kind.stream_finished and not backend_is_silent,
    )
