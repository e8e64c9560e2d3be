"""What every layout of file is opened into."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec

from audit.core.errors import AuditError
from audit.core.phrases import squashed
from audit.core.rows import Row

T = TypeVar("T")
RECORD_LIMIT = 64 << 20
REASON_KEY = r"(?:finish|stop|done|completion)[\W_]?reasons?"
_REASON_NAME = re.compile(f"{REASON_KEY}$")
# A stop reason with its value, in any notation.
REASON_IN_TEXT = re.compile(rf"(?i){REASON_KEY}(?! ?[=!]=)[^\w\n]{{1,8}}+(?!(?:null|none|nil|undefined)\b)\w")
# What a person, a model or a tool wrote can quote a response, and a request holds earlier ones.
NEVER_SEARCHED = frozenset({
    "content", "contents", "parts", "arguments", "args", "input", "inputs", "prompt", "prompts", "question", "query",
    "request", "requestbody", "history", "chathistory", "tools", "toolcalls", "functioncall", "toolresult",
    "toolresults", "tooluseresult", "toolresponse", "tooloutput", "functionresponse", "observation", "system",
    "instructions", "headers", "labels", "error", "examples",
})  # fmt: skip
WRITTEN_TEXT = frozenset({"text", "reply", "answer", "outputtext", "stdout", "stderr", "aggregatedoutput", "thinking"})


class Document(NamedTuple):
    """One row of a file."""

    position: int  # from 1, not counting blank lines or a header
    line: int
    value: Row | None  # None if it is damaged; empty if it is sound but holds no object, as a line of prose
    around: Row | None = None  # what the file says of it: a page's other keys, or the time in a logger's prefix
    is_mended: bool = False
    has_unread_reason: bool = False  # its text names a stop reason, outside any value that was parsed


Documents = Iterator[Document]


class NotALog(AuditError):
    """Nothing in the file can be read as model calls."""

    def __init__(self, message: str, *, harmless: bool = False, quiet: bool = False) -> None:
        super().__init__(message)
        self.harmless = harmless or quiet  # no calls can be hiding in it
        self.quiet = quiet  # it is clearly not a log, so only `inspect` mentions it


class HasNoCalls(NotALog):
    """The file has sound rows, and none of them seems to be a call."""


def in_parts(items: Iterable[T], size_of: Callable[[T], int], size: int) -> Iterator[list[T]]:
    part: list[T] = []
    room = size
    for item in items:
        part.append(item)
        if (room := room - size_of(item)) <= 0:
            yield part
            part, room = [], size
    if part:
        yield part


def parse_json(text: str) -> Any:
    """Logs also hold what strict JSON does not: NaN, a raw tab, half of a surrogate pair."""
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return json.loads(text, strict=False)


def json_bytes(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeError:  # a lone surrogate, as a truncated reply often ends in, becomes "?"
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def names_a_reason(key: object) -> bool:
    return _REASON_NAME.search(squashed(str(key))) is not None


def too_large(name: str) -> AuditError:
    return AuditError(f"{name} holds a record over {RECORD_LIMIT >> 20} MB, which is the limit; split or remove it")
