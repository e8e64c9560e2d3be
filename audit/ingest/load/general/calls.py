"""A file's documents as rows of text fields, one a call."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from audit.config import Reading
from audit.core.phrases import squashed
from audit.core.rows import Row
from audit.endings.bodies import Body, ollama
from audit.endings.bodies.errors import LIMIT_ERROR
from audit.endings.bodies.values import is_blank
from audit.ingest.load.formats import RECORD, RESPONSE, STREAM, Format, formats
from audit.ingest.load.general.fields import FieldReader, as_text
from audit.ingest.load.general.finder import LOG_LINES, Finder, Frame, Match, holds_a_reason
from audit.ingest.load.general.fragments import BARE, OBJECT, PAIRS, Fragments, is_bare
from audit.ingest.load.general.reasons import several_reasons
from audit.ingest.load.general.side_files import with_side_files
from audit.ingest.load.general.streams import Folded, Streams
from audit.ingest.open.documents import Document
from audit.ingest.open.files import InputFile

_OUTPUT_COUNTS = ("output_units", "reasoning_units", "total_units", "thought_units")
_BEFORE_A_TRACEBACK = 400  # characters
Calls = Iterable[tuple[Format, Row]]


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
    has_whole_calls: bool = False  # in rows of their own, with which no line of text can be compared
    has_own_errors: bool = False  # a known program logs its length errors in rows, which a line only repeats

    def lose_reason(self, line: int, position: int) -> None:
        self.lines_with_unread_reasons.append(line)
        self.lost_positions.add(position)

    def add(self, later: "Tally") -> None:
        self.unreadable_lines += later.unreadable_lines
        self.lines_with_unread_reasons += later.lines_with_unread_reasons
        self.lost_positions |= later.lost_positions
        self.skipped, self.mended = self.skipped + later.skipped, self.mended + later.mended
        self.formats += later.formats
        self.paths = self.paths | later.paths | self.paths
        self.matched |= later.matched
        self.has_whole_calls |= later.has_whole_calls
        self.has_own_errors |= later.has_own_errors


class Origin(NamedTuple):
    """What must be known of a file to read any part of it."""

    file: InputFile
    source_id: int = 0
    is_sse: bool = False
    has_prose: bool = False
    is_one_document: bool = False  # then its items are the file's rows


class CallReader:
    def __init__(self, reading: Reading, origin: Origin, tally: Tally) -> None:
        self.origin, self.tally = origin, tally
        self._finder, self._fields = Finder(reading), FieldReader(reading)
        self._is_sse = origin.is_sse or reading.input_format == STREAM
        self._mapped_reason = self._fields.mapped_reason
        self._streams, self._fragments = Streams(), Fragments()
        self.is_joining = False  # it has met a piece of a call, so it must see every later row itself, in order

    def read(self, documents: Iterable[Document]) -> Calls:
        tally = self.tally
        for document in documents:
            if document.has_unread_reason:
                tally.lose_reason(document.line, document.position)
            if document.value is None:
                tally.lost_positions.add(document.position)
                tally.unreadable_lines.append(document.line)
                continue
            matches = self._finder.matches(with_side_files(document, self.origin.file))
            tally.skipped += not matches
            tally.mended += document.is_mended and bool(matches)
            is_reason_read = False
            for place, match in enumerate(matches, 1):
                position = place if self.origin.is_one_document else document.position
                tally.skipped += match.skipped_beside
                if match.format.name in (RESPONSE, STREAM) and self._may_be_a_piece(match):
                    # Only the names around an event are kept, and only if it opens a stream.
                    if self._streams.feed(match.frames[-1].value, (position, match), is_sse=self._is_sse):
                        is_reason_read = tally.has_whole_calls = self.is_joining = True
                        continue
                    if match.is_event:
                        tally.skipped += 1
                        continue
                row = self._row(match, position)
                has_reason = match.format.signs != () or self._has_reason(row)
                is_reason_read = is_reason_read or has_reason
                if form := _printed_form(match, row, self.origin.has_prose):
                    reason = {"native_reason": row[self._mapped_reason]} if self._mapped_reason in row else {}
                    self._fragments.add(row | reason, document.line, form)
                    self.is_joining = True
                tally.has_whole_calls |= has_reason and not form
                tally.has_own_errors |= bool(match.format.signs) and _is_limit_error(row)
                if form in (None, OBJECT):
                    yield from self._counted(match.format, row, match.frames)
            if not is_reason_read and holds_a_reason(document.value):
                tally.lose_reason(document.line, document.position)

    def close(self) -> Calls:
        """The calls that came in pieces."""
        tally = self.tally
        for folded in self._streams.close():
            position, match = cast("tuple[int, Match]", folded.context)
            last = match.frames[-1]
            # Each line of Ollama's stream is a response, and its format is named for that.
            has_events = self._is_sse or not ollama.is_chunk(last.value)
            format = formats()[STREAM if folded.stream_started and has_events else RESPONSE]
            frames = (*match.frames[:-1], last._replace(value={"timestamp": last.value.get("timestamp")}))
            yield from self._counted(format, self._row(Match(format, frames, folded), position, match.frames))
        for told, is_call in self._fragments.close(tally.has_whole_calls, tally.has_own_errors):
            tally.skipped += told.lines - bool(is_call)
            if is_call:
                yield from self._counted(formats()[RECORD], {"request_id": told.row.get("response_id")} | told.row)
            elif is_call is None:
                tally.lose_reason(told.line, told.row["position"])

    def _may_be_a_piece(self, match: Match) -> bool:
        if isinstance(match.body, Body):
            return self.is_joining or self._is_sse or match.body.choices[0].reason is None
        return not isinstance(match.body, Folded)

    def _row(self, match: Match, position: int, frames: tuple[Frame, ...] = ()) -> Row:
        row = self._fields.row(match, self.tally.paths, self.tally.matched, frames)
        row["source_id"], row["position"] = self.origin.source_id, position
        return row

    def _counted(self, format: Format, row: Row, frames: tuple[Frame, ...] = ()) -> Calls:
        """The call, or a row for each choice if one value holds the reasons of several."""
        names = format.within and [format.within[frame.key] for frame in frames if frame.key in format.within]
        self.tally.formats[names[0] if names else format.name] += 1
        if "listed" in row and (listed := several_reasons(row["listed"])):
            row["listed"] = as_text(listed)
        key = self._mapped_reason if self._mapped_reason in row else "native_reason"
        reasons = several_reasons(row[key]) if key in row and "body" not in row else []
        if not reasons:
            yield format, row
        for choice, reason in enumerate(reasons):
            # One usage figure cannot be shared out among several choices.
            unshared = (*_OUTPUT_COUNTS, *(("cost_usd",) if choice else ()))
            yield format, row | dict.fromkeys(row.keys() & unshared) | {key: reason, "choice": str(choice)}

    def _has_reason(self, row: Row) -> bool:
        reasons = [row.get("native_reason"), *(choice["reason"] for choice in row.get("body", {}).get("choices", ()))]
        return not all(map(is_blank, reasons)) or self._mapped_reason in row or _is_limit_error(row)


def _is_limit_error(row: Row) -> bool:
    return "error_message" in row and LIMIT_ERROR.search(row["error_message"], 0, _BEFORE_A_TRACEBACK) is not None


def _printed_form(match: Match, row: Row, has_prose: bool) -> str | None:
    """How a line of text tells of the call. None if the call is a row of its own."""
    if (pairs := match.frames[-1].pairs) is not None and match.format.name == RECORD:
        return pairs.level or (BARE if is_bare(row) else PAIRS)
    is_in_a_message = [frame for frame in match.frames if not frame.is_plain and squashed(frame.key) in LOG_LINES]
    if not (has_prose or is_in_a_message):
        return None
    return BARE if match.format.name == RECORD and is_bare(row) and "native_reason" in row else OBJECT
