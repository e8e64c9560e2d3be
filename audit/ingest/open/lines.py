"""Text with a row on each line: JSONL, an application's log, or server-sent events."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TextIO

from audit.core.rows import Row
from audit.endings.bodies import read_body
from audit.endings.bodies.errors import LIMIT_ERROR
from audit.ingest.open.blocks import BETWEEN_ROWS, DECODER
from audit.ingest.open.documents import (
    REASON_IN_TEXT,
    RECORD_LIMIT,
    Document,
    Documents,
    names_a_reason,
    parse_json,
    too_large,
)
from audit.ingest.open.pairs import RESPONSE_ID, TIME, Pairs, free_text_in, is_free_text, pairs_in
from audit.ingest.open.reprs import parse_repr, reprs_in
from audit.ingest.open.wrapping import COLOUR, Line, from_docker, joined

_BLANK = " \t\r\n\v\f"  # as DuckDB has it, so that both number the rows alike
_OPENING = re.compile(r'\{\s*"([^"]{0,200})')
_MOST_TRIES = 20  # in one line, so that a broken line full of objects takes linear time
SHOW_THE_KEYS = 8  # how many first rows supply the keys that tell a row from a nested object in a damaged line
_EXACT_TIME = re.compile(r"\d\d:\d\d:\d\d[.,](\d{3,})")
# Version 4 of Vercel's SDK gives the type of a stream's part as a letter.
_PART_TYPES = {"e:{": "finish-step", "d:{": "finish"}
_LOGGERS_TIME = re.compile(rf"""[^{{('"=]{{0,40}}?(?<!\d)({TIME})""")
_STARTS_AS_JSON = re.compile(r'[\s\0]*\{\s*"(?!\w+" ?=>)')
_TRAILING_COMMA = re.compile(r",\s*[}\]]")  # DuckDB allows one
_UNDER_A_KEY, _MORE_WORDS = re.compile(r"\w(=|: ?)$"), re.compile(r"\W*+\w++(?![\w.]*+[=:])")
_NAMES_A_PROMPT = re.compile(r"(?i)prompt|question|query|input|user")
_BRACKET = re.compile(r"[{(\[]")
_BROKEN_JSON = re.compile(r'\{\s*"|\w"\s*:\s*["\d{\[tfn]')
_SIGN_OF_DAMAGE = re.compile(rf"{_BROKEN_JSON.pattern}|^\s*\{{(?![{{%])|[\x00-\x08\ufffd]")
_MAY_DESCRIBE_A_CALL = re.compile(r"(?i)reason|model|token|finish|truncated")
_NAMES_A_COUNT = re.compile(r"(?i)token")
_STACK_TRACE = re.compile(
    r"Traceback \(most recent|During handling of|The above exception|Caused by: "
    r"|\s{2,}\S|\tat |[\w.$]*(Error|Exception)\b"
)
_SSE_FRAMING = re.compile(r"\ufeff?(?:data: ?|(?:event|id|retry)?:.*)")


class Printed(NamedTuple):
    """What a line that is not one JSON object holds."""

    rows: list[Row]
    beside: Row  # the pairs in the rest of the line
    is_damaged: bool = False
    has_unread_reason: bool = False


@dataclass(frozen=True)
class Entries:
    """Entries of a log that are yet to be parsed, so that any process can do it."""

    lines: Iterable[Line]
    keys_seen: set[tuple[str, ...]] = field(default_factory=set)  # of the file's first rows
    has_prose: bool = False  # if so, a line that shows no sign of data is no damage

    def __iter__(self) -> Documents:
        return _parsed(self.lines, self.keys_seen, self.has_prose)


def entries_in(
    name: str, text: TextIO, *, is_sse: bool = False, is_docker: bool = False, wanted: Container[int] | None = None
) -> Iterator[Line]:
    """Rows not ``wanted`` may be left out."""
    lines = _lines(name, text, is_sse, wanted)
    return joined(name, (line._replace(text=from_docker(line.text)) for line in lines) if is_docker else lines)


def _parsed(entries: Iterable[Line], keys_seen: set[tuple[str, ...]], has_prose: bool) -> Documents:
    last = ""
    for position, number, block in entries:
        if has_prose and block == last and _is_unique(block):
            yield Document(position, number, {})  # a logger with two handlers prints each entry twice
            continue
        last = block
        try:
            value = parse_json(block) if block.lstrip().startswith("{") else None
        except (ValueError, RecursionError):
            value = parse_repr(block) if _TRAILING_COMMA.search(block) and _STARTS_AS_JSON.match(block) else None
        if isinstance(value, dict):
            if position <= SHOW_THE_KEYS:
                keys_seen.add(tuple(value))
            yield Document(position, number, value)
            continue
        rows, around, is_damaged, has_unread_reason = printed_in(block, keys_seen, has_prose=has_prose)
        if is_damaged or (not (rows or has_prose or _STACK_TRACE.match(block)) and block.strip(BETWEEN_ROWS)):
            yield Document(position, number, None, has_unread_reason=has_unread_reason)
        elif has_unread_reason or not rows:
            yield Document(position, number, {}, has_unread_reason=has_unread_reason)
        if block[:3] in _PART_TYPES:
            rows = [row | {"type": _PART_TYPES[block[:3]]} for row in rows]
        if rows and (time := _LOGGERS_TIME.match(block)):
            around = around | {"timestamp": time[1]}
        yield from (Document(position, number, row, around or None, is_mended=not has_prose) for row in rows)


def printed_in(text: str, keys_seen: Container[tuple[str, ...]] = (), *, has_prose: bool = False) -> Printed:
    """The JSON objects and reprs in a line, or else its pairs. Only prose has pairs that give a part of a call."""
    text = COLOUR.sub("", text) if "\x1b" in text else text
    is_json = _STARTS_AS_JSON.match(text) is not None
    rows, rest = _parted(text, () if is_json or not _BRACKET.search(text) else reprs_in(text))
    if is_json or _BROKEN_JSON.search(rest):
        objects, remainder = _parted(text, _objects_in(text, keys_seen))
        rows, rest = (objects, remainder) if objects else (rows, rest)
    rest = rest.lstrip("\0").rstrip(BETWEEN_ROWS)
    is_damaged, is_reason_left = (sign.search(rest) is not None for sign in (_SIGN_OF_DAMAGE, REASON_IN_TEXT))
    if is_json:
        return Printed(rows, {}, is_damaged, is_reason_left and not rows)
    beside = dict(pairs_in(rest)) if rows and "=" in rest else {}
    is_part = has_prose and (RESPONSE_ID.search(rest) if rows else _MAY_DESCRIBE_A_CALL.search(rest))
    if (is_reason_left or beside or is_part or LIMIT_ERROR.search(rest)) and (pairs := pairs_in(text)):
        texts = (value for key, value in pairs.items() if isinstance(value, str) and not is_free_text(key))
        if _has_reason(pairs) or "error_message" in pairs or any(map(REASON_IN_TEXT.search, texts)):
            return Printed([pairs], {})
        if is_part and not is_reason_left and not _has_reason(rows):
            rows = [*rows, pairs]
    if has_prose and len(rows) == 1 and all(map(_NAMES_A_COUNT.search, rows[0])):  # a usage that is printed apart
        rows = [Pairs(rows[0])]
    return Printed(rows, beside, is_damaged, is_reason_left and not _has_reason(rows))


def _is_unique(entry: str) -> bool:
    """Whether no other call could give this text. Two can give one short line in the same millisecond."""
    digits = max(map(len, _EXACT_TIME.findall(entry)), default=0)
    return digits >= 6 or (digits > 0 and len(entry) > 200)


def _has_reason(value: object, depth: int = 0) -> bool:
    if isinstance(value, dict):
        return any(map(names_a_reason, value)) or _has_reason([*value.values()], depth)
    return isinstance(value, list) and depth < 20 and any(_has_reason(item, depth + 1) for item in value)


def _parted(text: str, found: Iterable[tuple[int, int, Row]]) -> tuple[list[Row], str]:
    """The values that were found, and the text between them. A value that a prompt or a reply quotes is neither."""
    rows, between, done, is_in_text = [], [], 0, False
    for start, end, row in found:
        before, done = text[done:start], end
        between.append(before)
        key, position = free_text_in(before) or ("", 0)
        is_under_the_key = bool(key) and not before[position:].strip()
        is_in_text = is_in_text or (bool(key) and not is_under_the_key)
        # There, only a provider's whole body under a key of its own is the log's.
        is_response = _UNDER_A_KEY.search(before[-60:]) and not _MORE_WORDS.match(text, end) and read_body(row)
        if not (key or is_in_text) or (is_response and not (is_under_the_key and _NAMES_A_PROMPT.search(key))):
            rows.append(row)
    return rows, " ".join([*between, text[done:]])


def _objects_in(text: str, keys_seen: Container[tuple[str, ...]]) -> Iterator[tuple[int, int, Row]]:
    """The whole JSON objects in a line that also has a broken one."""
    done, failures = 0, 0
    for opening in _OPENING.finditer(text):
        start = opening.start()
        if start < done or failures > _MOST_TRIES:
            continue
        before = text[done:start]
        try:
            row, end = DECODER.raw_decode(text, start)
        except (ValueError, RecursionError):
            failures += 1
            continue
        # After damage, or in a repr, an object may be a nested one. Those follow one of these marks.
        may_be_nested = before.rstrip().endswith((":", "[", ",", "'", "=")) and (failures or {*before} & {*"\"'("})
        if not may_be_nested or (tuple(row) in keys_seen and not before.endswith("'")):
            yield start, end, row
            done = end


def _lines(name: str, text: TextIO, is_sse: bool, wanted: Container[int] | None) -> Iterator[Line]:
    position = 0
    for number, line in enumerate(iter(lambda: text.readline(RECORD_LIMIT + 1), ""), 1):
        if len(line) > RECORD_LIMIT:
            raise too_large(name)
        if is_sse:
            line = _SSE_FRAMING.sub("", line, 1) if _SSE_FRAMING.match(line) else line
            line = '{"type": "done"}' if line.startswith("[DONE]") else line
        if line[:1] == "{" or line.rstrip(_BLANK):
            position += 1
            if wanted is None or position in wanted or position <= SHOW_THE_KEYS:
                yield Line(position, number, line.lstrip("\0\ufeff"))
