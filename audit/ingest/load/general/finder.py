"""Where in a document are the calls? A call is a known envelope, a provider's body, or a flat record of usual names."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from audit.config import Reading
from audit.core.phrases import squashed
from audit.core.rows import Row
from audit.endings.bodies import Body, read_body
from audit.endings.bodies.errors import LIMIT_ERROR
from audit.endings.bodies.values import is_blank
from audit.ingest.load.formats import RECORD, RESPONSE, STREAM, Format, envelope_of, format_named, formats
from audit.ingest.load.general.held_bodies import DEEPEST, NOT_THE_MODEL, as_on_the_wire, body_in, is_piece
from audit.ingest.load.general.reasons import Implied
from audit.ingest.load.general.streams import Folded, fold, is_stream_event
from audit.ingest.load.general.usual_rows import fields_in, implied_ending, is_another_event, named_fields, shows_a_call
from audit.ingest.load.paths import (
    EVERY,
    FILE_NAME,
    Captured,
    Found,
    forget_unpacked,
    opened,
    segments,
    values_at,
)
from audit.ingest.open.documents import NEVER_SEARCHED, REASON_IN_TEXT, WRITTEN_TEXT, Document, names_a_reason
from audit.ingest.open.lines import printed_in
from audit.ingest.open.pairs import Pairs

LOG_LINES = frozenset({"message", "msg", "log", "line", "body", "textpayload", "raw"})
# Beside one of these keys, `content` is the body of an HTTP response or of a stored span, and not a message's text.
_HOLDS_CONTENT = frozenset({"headers", "statuscode", "spanid"})
_ONE_CALL_A_ROW = ("batch", "litellm", "openrouter")  # so --input-format can vouch for a row that lacks the signs
_LISTS_OF_SPANS = frozenset({"resourcespans", "scopespans", "spans", "resourcelogs", "scopelogs", "logrecords"})


class Frame(NamedTuple):
    """An object on the way from a document to a call."""

    value: Row
    key: str = ""  # its key in the object around it
    is_one_of_many: bool = False  # if so, the objects around it describe other calls too
    is_plain: bool = True  # it did not have to be decoded or reshaped
    pairs: Pairs | None = None  # if it was read from the pairs in a line of text


class Match(NamedTuple):
    format: Format
    frames: tuple[Frame, ...]  # the last is the call itself
    body: Body | Folded | None = None
    is_event: bool = False  # of a stream, and not yet folded
    skipped_beside: int = 0  # the items of its list that held no call
    implied: Implied | None = None
    found: Found | None = None  # at an envelope's own paths


class Finder:
    def __init__(self, reading: Reading) -> None:
        self._forced = format_named(reading.input_format) if reading.input_format else None
        paths = {
            name: [segments(path) for path in item.paths if path != FILE_NAME] for name, item in reading.fields.items()
        }
        self._mapped = [(name, steps) for name, listed in paths.items() for steps in listed]
        self._reasons = paths.get("native_reason", [])
        self._named = frozenset(squashed(step) for steps in self._reasons for step in steps[:-1])
        self._record, self._response, self._stream = (formats()[name] for name in (RECORD, RESPONSE, STREAM))

    def matches(self, document: Document) -> list[Match]:
        forget_unpacked()
        if not document.value:
            return []
        row = opened(document.value)
        if not isinstance(row, dict):
            return []
        pairs = document.value if isinstance(document.value, Pairs) else None
        if document.around:
            around = Frame(opened(document.around), is_plain=False)
            return self._walk((around, Frame(row, "", True, pairs=pairs)), is_text=False)
        return self._walk((Frame(row, is_plain=row is document.value, pairs=pairs),), is_text=False)

    def _walk(self, frames: tuple[Frame, ...], *, is_text: bool) -> list[Match]:
        row = frames[-1].value
        key = None if self._reasons or len(frames) > DEEPEST else _only_spans_under(tuple(row))
        if key and type(row[key]) is list and row[key]:
            return _without_summaries(self._items(frames, key, row[key], is_text=is_text))
        if format := self._envelope(frames):
            found = format.trees[0].read(row, [])
            matches = [Match(format, frames, body_in(found), found=found)]
            for key in format.holds:
                if isinstance(items := opened(row.get(key)), list):
                    matches += self._items(frames, key, items, is_text=False)
            return matches
        if (usual := as_on_the_wire(row)) is not row:
            row = usual
            frames = (*frames[:-1], frames[-1]._replace(value=row, is_plain=False))
        if is_stream_event(row):
            return [Match(self._stream, frames, is_event=True)]
        if body := read_body(row):
            return self._traced(frames, body) or [Match(self._response, frames, body)]
        if row.get("role") in NOT_THE_MODEL or len(frames) > DEEPEST:
            return []
        inner = self._children(frames, is_text=is_text)
        has_reason = self._has_reason(frames[-1])
        if inner and not has_reason:
            return inner
        # A row's own reason comes before those inside it, unless it only sums up its steps.
        if steps := [item for item in inner if item.frames[len(frames)].key == "steps"]:
            return steps
        if not all(item.format is self._record for item in inner):
            return inner
        is_row = len(frames) == 1 or frames[-1].is_one_of_many
        fields = fields_in(row)
        if is_row and not (has_reason or is_text or self._reasons) and (implied := implied_ending(row, fields)):
            return [Match(self._record, frames, implied=implied)]
        if is_text:  # a reply may be JSON too
            is_call = has_reason and len(fields) > 2
        elif frames[-1].pairs is not None:  # fragments.py decides
            is_call = has_reason or bool(fields) or self._is_mapped(row)
        elif is_row:
            is_call = has_reason or shows_a_call(row, fields) or (len(frames) == 1 and self._is_mapped(row))
        else:
            is_call = has_reason and bool(fields & {"native_reason", "output_units"} or self._reasons)
        return [Match(self._record, frames)] if is_call else []

    def _traced(self, frames: tuple[Frame, ...], body: Body) -> list[Match]:
        """An agent's response may hold the trace of the model calls behind it."""
        if body.choices[0].reason is not None and "databricks_output" not in frames[-1].value:
            return []
        spans = [item for item in self._children(frames, is_text=False) if item.format.signs]
        bodies = (item.body for item in spans if isinstance(item.body, Body))
        has_reason = any(it.choices[0].reason for it in bodies) or holds_a_reason([it.frames[-1].value for it in spans])
        return spans if has_reason else []

    def _envelope(self, frames: tuple[Frame, ...]) -> Format | None:
        format = envelope_of(frames[-1].value)
        if self._forced is None or format == self._forced:
            return format
        is_unsigned_row = self._forced.name in _ONE_CALL_A_ROW and len(frames) == 1
        return (
            self._forced if is_unsigned_row and not self._children(frames, is_text=False, only=self._forced) else None
        )

    def _children(self, frames: tuple[Frame, ...], *, is_text: bool, only: Format | None = None) -> list[Match]:
        alone: list[Match] = []
        listed: list[Match] = []
        row, has_spans = frames[-1].value, False
        for key, name in _searched(tuple(row), self._named):
            if has_spans and name not in _LISTS_OF_SPANS:
                break  # what lies beside spans only describes or repeats them
            if not isinstance(raw := row[key], (dict, list, str)):
                continue
            is_line = name in LOG_LINES
            if isinstance(raw, str) and (len(raw) < 12 or (name in WRITTEN_TEXT and name not in self._named)):
                continue
            value = opened(raw)
            pairs = None
            if is_line and isinstance(raw, str) and (isinstance(value, str) or raw[0].isalpha()):
                value = _printed(raw)
                pairs, value = value if isinstance(value, Pairs) else None, opened(value)
            in_text = is_text or (isinstance(raw, str) and not is_line and name not in self._named)
            if isinstance(value, dict):
                found = self._walk((*frames, Frame(value, key, False, value is raw, pairs)), is_text=in_text)
                for item in found:
                    (listed if any(frame.is_one_of_many for frame in item.frames[len(frames) :]) else alone).append(
                        item
                    )
            elif isinstance(value, Captured) and any(map(is_piece, value)) and (folded := fold(value)):
                alone.append(Match(self._stream, (*frames, Frame({}, key, False, False)), folded))
            elif isinstance(value, list):
                listed += self._items(frames, key, value, is_text=in_text)
                has_spans = has_spans or (name in _LISTS_OF_SPANS and any(item.format.signs for item in listed))
        if alone and listed:  # a getter such as `result` or `lastResponse` repeats an item of a list
            alone = [item for item in alone if all(item.frames[-1].value != it.frames[-1].value for it in listed)]
        found = _one_per_call(alone, len(frames)) + listed if alone else listed
        return [item for item in found if item.format == only] if only else _without_summaries(found)

    def _items(self, frames: tuple[Frame, ...], key: str, items: list[Any], *, is_text: bool) -> list[Match]:
        found, idle = [], 0
        for item in map(opened, items):
            if isinstance(item, list):
                found += self._items(frames, key, item, is_text=is_text) if len(frames) < DEEPEST else []
            elif isinstance(item, dict):
                own = self._walk((*frames, Frame(item, key, True, False)), is_text=is_text)
                found += own
                idle += not own
        if found and idle:
            found[0] = found[0]._replace(skipped_beside=found[0].skipped_beside + idle)
        return found

    def _has_reason(self, frame: Frame) -> bool:
        if "native_reason" in named_fields(tuple(frame.value)).values():
            return bool(fields_in(frame.value)) or len(frame.value) == 1
        if "gen_ai" in frame.value and "native_reason" in fields_in(frame.value):
            return True
        return any(True for steps in self._reasons for _ in mapped_values(frame, steps))

    def _is_mapped(self, row: Row) -> bool:
        """Whether the user's field mapping fits this row. If so, it is a call even where its reason is missing."""
        if any(EVERY in steps for steps in self._reasons):
            return False
        mapped = {name for name, steps in self._mapped if any(True for _ in values_at(row, steps))}
        fields = fields_in(row)
        return bool(mapped and (self._reasons or fields)) and not is_another_event(row, mapped | fields)


def _without_summaries(found: list[Match]) -> list[Match]:
    """An envelope's log also holds summaries of it: the last output of a sample, or the response of a trace."""
    known = [item for item in found if item.format.signs]
    return known + [item for item in found if item.is_event] if 0 < len(known) < len(found) else found


@lru_cache(maxsize=4096)
def _only_spans_under(keys: tuple[str, ...]) -> str | None:
    """The key of its list, if the object is one of OTLP's wrappers and has nothing else that could be a call."""
    others = [key for key in keys if squashed(str(key)) not in ("resource", "scope", "schemaurl")]
    return others[0] if len(others) == 1 and squashed(str(others[0])) in _LISTS_OF_SPANS else None


@lru_cache(maxsize=4096)
def _searched(keys: tuple[str, ...], named: frozenset[str]) -> list[tuple[str, str]]:
    searched = [(key, name) for key in keys if (name := squashed(str(key))) in named or is_searched(name, keys)]
    return sorted(searched, key=lambda item: item[1] not in _LISTS_OF_SPANS)


def is_searched(name: str, keys: Iterable[str]) -> bool:
    """Whether calls are looked for under a squashed key, in an object that has these keys."""
    if name == "content":
        return not _HOLDS_CONTENT.isdisjoint(map(squashed, keys))
    return name not in NEVER_SEARCHED and name != "datapoints"  # a metric's points have the attributes of a span


def _printed(line: str) -> Row | None:
    """The call in a log's own message. The flat reader leaves a row to this one by the same signs."""
    if "{" in line or "(" in line or REASON_IN_TEXT.search(line) or LIMIT_ERROR.search(line):
        return next(iter(printed_in(line).rows), None)
    return None


def holds_a_reason(value: Any, depth: int = 0) -> bool:
    """Whether a stop reason lies anywhere that is searched: under a key of that name, or in a log's own message."""
    value = opened(value)
    if isinstance(value, list):
        return depth < DEEPEST and any(holds_a_reason(item, depth + 1) for item in value)
    if not isinstance(value, dict) or depth > DEEPEST or value.get("role") in NOT_THE_MODEL:
        return False
    for key, inner in value.items():
        name = squashed(str(key))
        if names_a_reason(key) and inner not in ([], {}) and not is_blank(inner):
            return True
        if name in LOG_LINES and isinstance(inner, str) and REASON_IN_TEXT.search(inner):
            return True
        if is_searched(name, value) and isinstance(inner, (dict, list)) and holds_a_reason(inner, depth + 1):
            return True
    return False


def mapped_values(frame: Frame, steps: tuple[str, ...]) -> Iterator[Any]:
    """What a user's path gives from one object. A path with `[*]` is about each item of that list."""
    if EVERY not in steps:
        return values_at(frame.value, steps)
    place = len(steps) - 1 - steps[::-1].index(EVERY)
    key = next((step for step in reversed(steps[:place]) if step != EVERY), "")
    is_item = frame.is_one_of_many and squashed(frame.key) == squashed(key)
    return values_at(frame.value, steps[place + 1 :]) if is_item else iter(())


def _one_per_call(found: list[Match], depth: int) -> list[Match]:
    """Two bodies with one id, or with none, may be one call before and after a gateway's rewrite."""
    bodies = [item for item in found if isinstance(item.body, Body) and not item.format.signs]
    plain = bodies or [item for item in found if not item.format.signs and not item.is_event]
    others = [item for item in found if item.format.signs or item.is_event]
    ids = {str(item.body.id) for item in plain if isinstance(item.body, Body) and item.body.id}
    if len(ids) < 2 and (ids or len(plain) < 3):
        return others + sorted(plain, key=lambda item: item.frames[depth].key != "response")[:1]
    return others + [
        item._replace(
            frames=(*item.frames[:depth], item.frames[depth]._replace(is_one_of_many=True), *item.frames[depth + 1 :]),
        )
        for item in plain
    ]
