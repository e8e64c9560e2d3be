"""Classification over the distinct inputs in the data, so that no record passes through Python."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from audit.endings.classify import Evidence, classify
from audit.endings.mapping import Entry, Mapping
from audit.endings.states import FINISHED, STATE_OF
from audit.model import Row

_STREAMS_TO_CALL_A_BACKEND_SILENT = 20


@dataclass(frozen=True)
class Kind:
    """Records that classify alike: ``logged`` is a row of ``kinds``, the rest is what it means."""

    logged: Row
    entry: Entry
    cause: str

    @property
    def state(self) -> str:
        return STATE_OF[self.cause]

    @property
    def route_id(self) -> str:
        return str(self.logged["route_id"])

    @property
    def records(self) -> int:
        return int(self.logged["records"])


def classify_kinds(rows: Sequence[Row], mapping: Mapping) -> list[Kind]:
    look_up = cache(mapping.look_up)
    entries = [
        look_up(
            row["native_reason"],
            row["provider_family"],
            row["route_id"] if row["route_id"] in mapping.by_route else None,
        )
        for row in rows
    ]
    silent = _routes_that_send_no_reasons(rows, entries)
    return [
        Kind(row, entry, classify(entry, _evidence(row, row["route_id"] in silent), mapping))
        for row, entry in zip(rows, entries, strict=True)
    ]


def _routes_that_send_no_reasons(rows: Sequence[Row], entries: Sequence[Entry]) -> set[str]:
    """Some backends end healthy streams with no reason; calling those drops would invent an outage."""
    streams: Counter[str] = Counter()
    speaking = set()
    for row, entry in zip(rows, entries, strict=True):
        if row["stream_started"]:
            streams[row["route_id"]] += row["records"]
            if entry.cause in FINISHED:
                speaking.add(row["route_id"])
    return {route for route, count in streams.items() if count >= _STREAMS_TO_CALL_A_BACKEND_SILENT} - speaking


def _evidence(row: Row, backend_is_silent: bool) -> Evidence:
    code = row["error_code"]
    return Evidence(
        provider=row["provider_family"],
        hint=row["ending_hint"],
        error_code=code,
        http_status=row["http_status"] or (int(code) if code and code.isdecimal() else None),
        zero_output=bool(row["zero_output"]),
        output_began=bool(row["output_began"]),
        stream_left_open=bool(row["stream_started"]) and not row["stream_finished"] and not backend_is_silent,
    )
