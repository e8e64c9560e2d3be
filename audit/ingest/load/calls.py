"""A file's documents as rows of text fields, one a call, with no prompt or reply in them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any

from audit.config import FieldPath, Reading
from audit.core.fields import USUAL_LABELS
from audit.core.phrases import squashed
from audit.core.rows import Row
from audit.endings.bodies import Body, ollama
from audit.endings.bodies.errors import LIMIT_ERROR, error_name, error_status
from audit.endings.bodies.values import is_blank
from audit.ingest.load.finder import LOG_LINES, Finder, Frame, Match, holds_a_reason, mapped_values
from audit.ingest.load.formats import RECORD, RESPONSE, STREAM, Format, formats
from audit.ingest.load.fragments import BARE, OBJECT, PAIRS, Fragments, is_bare
from audit.ingest.load.paths import FILE_NAME, PLAIN_KEY, segments
from audit.ingest.load.reasons import from_flag, maps_a_flag, several_reasons
from audit.ingest.load.side_files import with_side_files
from audit.ingest.load.streams import Folded, Streams
from audit.ingest.open.documents import Document
from audit.ingest.open.layouts import SSE, OpenedFile

# The fields that a call inherits from an object around it. That object's id, tokens and error are not inherited.
_SHARED = frozenset({
    "route_id", "provider_family", "model_alias", "max_output_units", "action_scope", "policy_class", "labels",
    *USUAL_LABELS, "user", "user_key",
})  # fmt: skip
VAGUE_TIMES = ("time", "request_time")
DURATION = re.compile(r"(\d{1,7}|[^2]\d{7}|\d{9})(\.\d+)? ?(ms|s)?")  # not 20260921, nor seconds since 2001
_OUTPUT_COUNTS = ("output_units", "reasoning_units", "total_units", "thought_units")
_AS_JSON = json.JSONEncoder(default=str, ensure_ascii=False, separators=(",", ":")).encode


@dataclass
class Tally:
    """What became of the documents that passed through Python, and where their fields lay."""

    unreadable_lines: list[int] = field(default_factory=list)
    lines_with_unread_reasons: list[int] = field(default_factory=list)
    lost_positions: set[int] = field(default_factory=set)  # of both those kinds of row
    skipped: int = 0
    mended: int = 0
    formats: Counter[str] = field(default_factory=Counter)
    paths: dict[str, str] = field(default_factory=dict)  # by field
    matched: set[str] = field(default_factory=set)  # the user's paths that had a value

    def lose_reason(self, line: int, position: int) -> None:
        self.lines_with_unread_reasons.append(line)
        self.lost_positions.add(position)


class CallReader:
    def __init__(self, reading: Reading) -> None:
        self.finder = Finder(reading)
        self._all_are_events = reading.input_format == STREAM
        self._mapped: list[FieldPath] = [*reading.fields.values(), *reading.labels.values()]
        self._maps_a_flag = maps_a_flag(reading)
        self._mapped_reason = next(
            (f"mapped_{i}" for i, name in enumerate(reading.fields) if name == "native_reason"), ""
        )

    def calls(
        self, file: OpenedFile, documents: Iterable[Document], tally: Tally, *, has_other_calls: bool = False
    ) -> Iterator[tuple[Format, Row]]:
        """``has_other_calls`` says that DuckDB has read the file's other rows."""
        streams, fragments, rest = Streams(), Fragments(has_other_calls=has_other_calls), iter(documents)
        start = [document for _, document in zip(range(2), rest, strict=False)]
        is_alone = len(start) == 1 and start[0].position == 1  # then its items are the file's rows
        is_sse = file.layout == SSE or self._all_are_events
        for document in chain(start, rest):
            if document.has_unread_reason:
                tally.lose_reason(document.line, document.position)
            if document.value is None:
                tally.lost_positions.add(document.position)
                tally.unreadable_lines.append(document.line)
                continue
            matches = self.finder.matches(with_side_files(document, file.file))
            tally.skipped += sum(item.skipped_beside for item in matches) if matches else 1
            tally.mended += document.is_mended and bool(matches)
            is_reason_read = False
            for place, match in enumerate(matches, 1):
                position = place if is_alone else document.position
                if match.format.name in (RESPONSE, STREAM) and not isinstance(match.body, Folded):
                    # Only the names around an event are kept, and only if it opens a stream.
                    if streams.feed(match.frames[-1].value, (position, match), is_sse=is_sse):
                        is_reason_read = fragments.has_other_calls = True
                        continue
                    if match.is_event:
                        tally.skipped += 1
                        continue
                row = self._row(match, match.body, position, tally)
                has_reason = match.format.signs != () or self._has_reason(row)
                is_reason_read = is_reason_read or has_reason
                form = _printed_form(match, row, file)
                if form:
                    fragments.add(self._with_mapped_reason(row), document.line, form)
                fragments.has_other_calls |= has_reason and not form
                fragments.has_own_errors |= bool(match.format.signs) and _is_limit_error(row)
                if form in (None, OBJECT):
                    yield from self._counted(match.format, row, tally, match.frames)
            if not is_reason_read and holds_a_reason(document.value):
                tally.lose_reason(document.line, document.position)
        for folded in streams.close():
            position, match = folded.context  # type: ignore[misc]
            # Each line of Ollama's stream is a response, and its format is named for that.
            has_events = is_sse or not ollama.is_chunk(match.frames[-1].value)
            format = formats()[STREAM if folded.stream_started and has_events else RESPONSE]
            frames = (*match.frames[:-1], match.frames[-1]._replace(value={"timestamp": _own_time(match)}))
            yield from self._counted(
                format, self._row(Match(format, frames), folded, position, tally, match.frames), tally
            )
        for told, is_call in fragments.close():
            tally.skipped += told.lines - bool(is_call)
            if is_call:
                yield from self._counted(
                    formats()[RECORD], {"request_id": told.row.get("response_id")} | told.row, tally
                )
            elif is_call is None:
                tally.lose_reason(told.line, told.row["position"])

    def _with_mapped_reason(self, row: Row) -> Row:
        return row | {"native_reason": row[self._mapped_reason]} if self._mapped_reason in row else row

    def _counted(
        self, format: Format, row: Row, tally: Tally, frames: tuple[Frame, ...] = ()
    ) -> Iterator[tuple[Format, Row]]:
        """The call, or a row for each choice if one value holds the reasons of several."""
        names = (format.within.get(frame.key) for frame in frames)
        tally.formats[next(filter(None, names), format.name) if format.within else format.name] += 1
        if listed := several_reasons(row.get("listed")):
            row["listed"] = _AS_JSON(listed)
        key = self._mapped_reason if self._mapped_reason in row else "native_reason"
        reasons = [] if "body" in row else several_reasons(row.get(key))
        if not reasons:
            yield format, row
        for choice, reason in enumerate(reasons):
            # One usage figure cannot be shared out among several choices.
            unshared = (*_OUTPUT_COUNTS, *(("cost_usd",) if choice else ()))
            yield format, row | dict.fromkeys(row.keys() & unshared) | {key: reason, "choice": str(choice)}

    def _has_reason(self, row: Row) -> bool:
        reasons = [row.get("native_reason"), *(choice["reason"] for choice in row.get("body", {}).get("choices", ()))]
        return not all(map(is_blank, reasons)) or self._mapped_reason in row or _is_limit_error(row)

    def begins_a_stream(self, document: Document) -> bool:
        found = (item for item in self.finder.matches(document) if item.format.name in (RESPONSE, STREAM))
        return any(Streams().feed(item.frames[-1].value, None) for item in found)

    def _row(
        self,
        match: Match,
        body: Body | Folded | None,
        position: int,
        tally: Tally,
        frames: tuple[Frame, ...] | None = None,
    ) -> Row:
        format, frames = match.format, frames or match.frames
        row: Row = {"position": position}
        for name, (path, value) in _values(match).items():
            row[name] = _text(value)
            tally.paths.setdefault(name, path)
        if match.implied:
            name, key, value = match.implied
            row[name] = value
            tally.paths.setdefault(name, key if PLAIN_KEY.fullmatch(key) else "*")
        if body:
            row["body"] = digest = body_digest(body)
            place = ".".join(_shown_key(*pair) for pair in pairwise(frames) if pair[1].key) or "the row"
            for name, key in _GIVEN_BY_A_BODY:
                if name not in tally.paths and (digest["choices"][0] if key == "reason" else digest)[key] is not None:
                    tally.paths[name] = f"the response in {format.bodies[0] if format.bodies else place}"
        for i, item in enumerate(self._mapped):
            found = ((path, value) for path in item.paths for value in _mapped(frames, path) if value != "")
            if first := next(found, None):
                row[f"mapped_{i}"] = _text(first[1])
                tally.matched.add(first[0])
        if self._maps_a_flag and self._mapped_reason in row:
            row[self._mapped_reason] = from_flag(row[self._mapped_reason])
        return row


_GIVEN_BY_A_BODY = (
    *(("native_reason", "reason"), ("request_id", "id"), ("timestamp", "time"), ("model_alias", "model")),
    *(("input_units", "input"), ("output_units", "output"), ("reasoning_units", "reasoning")),
)


def _is_limit_error(row: Row) -> bool:
    return LIMIT_ERROR.search(row.get("error_message") or "") is not None


def _printed_form(match: Match, row: Row, file: OpenedFile) -> str | None:
    """How a line of text tells of the call. None if the call is a row of its own."""
    if (pairs := match.frames[-1].pairs) is not None and match.format.name == RECORD:
        return pairs.level or (BARE if is_bare(row) else PAIRS)
    is_in_a_message = any(squashed(str(frame.key)) in LOG_LINES and not frame.is_plain for frame in match.frames)
    if not (file.has_prose or is_in_a_message):
        return None
    return BARE if match.format.name == RECORD and is_bare(row) and "native_reason" in row else OBJECT


def _shown_key(outer: Frame, frame: Frame) -> str:
    """A cache or an index is keyed by its data, which may be a prompt."""
    is_keyed_by_data = frame.is_one_of_many and not isinstance(outer.value.get(frame.key), list)
    return frame.key if PLAIN_KEY.fullmatch(frame.key) and not is_keyed_by_data else "*"


def _own_time(match: Match) -> Any:
    return match.frames[-1].value.get("timestamp")


def _values(match: Match) -> dict[str, tuple[str, Any]]:
    """The path and value of each name that the format reads."""
    own, outer = match.format.trees
    takes_usual_names = match.format.name in (RECORD, RESPONSE, STREAM)
    best: dict[str, tuple[tuple[int, ...], str, Any]] = {}
    is_shared = False
    for distance, frame in enumerate(reversed(match.frames)):
        found: list[tuple[str, int, str, Any]] = []
        if distance == 0 or takes_usual_names:
            own.read(frame.value, found)
        if outer.branches:
            outer.read(frame.value, found)
        # The keys around a body say more than its own, whose meaning the body has already given.
        nearness = len(match.frames) if distance == 0 and match.body and takes_usual_names else distance
        for name, rank, path, value in found:
            if name == "timestamp" and path in VAGUE_TIMES and DURATION.fullmatch(str(value)):
                continue
            if is_shared and takes_usual_names and name not in _SHARED:
                if name != "timestamp":
                    continue
                name = "outer_time"
            is_empty = value in ("", [], {}, "[]", "{}") or (name == "native_reason" and is_blank(value))
            if path.endswith("?"):
                value = None if is_empty else True
            order = (is_empty, nearness, rank) if takes_usual_names else (is_empty, rank, nearness)
            if "[*]" in path and name in best and best[name][1] == path:
                best[name][2].append(value)
            elif name not in best or order < best[name][0]:
                best[name] = order, path, [value] if "[*]" in path else value
        is_shared = is_shared or frame.is_one_of_many
    return {name: (path.removesuffix("?"), value) for name, (_, path, value) in best.items() if value is not None}


def _mapped(frames: tuple[Frame, ...], path: str) -> Iterator[Any]:
    """A user's path starts at the call's own row, or else at any other object around the call."""
    if path == FILE_NAME:
        return
    row = max((i for i, frame in enumerate(frames) if frame.is_one_of_many), default=0)
    for frame in (*frames[row:], *reversed(frames[:row])):
        yield from mapped_values(frame, segments(path))


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return str(value) if type(value) is int else _AS_JSON(value)


def body_digest(found: Body | Folded) -> Row:
    """The same values as the SQL macro `digest` gives."""
    body = found.body if isinstance(found, Folded) else found
    keys = ("id", "time", "model", "provider", "input", "output", "reasoning", "cap", "latency", "cost")
    digest: Row = {key: _text(getattr(body, key)) for key in keys}
    digest["choices"] = [{**vars(choice), "reason": _text(choice.reason)} for choice in body.choices]
    digest["is_embedding"] = body.is_embedding
    if body.error is not None:
        digest["error"] = json.dumps({"status_code": error_status(body.error), "type": error_name(body.error)})
    if body.is_interrupted:
        digest |= {"is_stream": True, "is_finished": False}
    if isinstance(found, Folded) and found.stream_started:
        digest |= {"is_stream": True, "is_finished": found.stream_finished, "bytes": _text(found.bytes_emitted)}
    return digest
