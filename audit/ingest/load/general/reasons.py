"""Stop reasons that are not logged as one word: several in one value, a flag, or a word under a vague name."""

import re
from typing import Any, NamedTuple

from audit.config import Reading
from audit.core.phrases import squashed
from audit.core.rows import Row
from audit.endings.bodies.errors import LIMIT_ERROR
from audit.endings.bodies.values import is_blank
from audit.endings.spelling import spellings
from audit.endings.vocabulary import COMMON, vocabularies
from audit.ingest.load.paths import decoded, segments
from audit.ingest.open.pairs import is_free_text

_FLAG = re.compile(
    r"(is|was|output|response)?truncated|(hit|reached)(maxtokens|(token|length)limit)|maxtokens(hit|reached)"
)
_WORD_OF_A_FLAG = {
    **dict.fromkeys(("true", "1", "1.0", "yes"), "is_truncated"),
    **dict.fromkeys(("false", "0", "0.0", "no"), "not_truncated"),
}
_ERROR_START = re.compile(r"(?i)[\w.]*(error|exception|exceeded)\b(?! )|could not parse response")
_SEPARATOR = re.compile(r"\s*[,;|]\s*|\s+")  # as in queries/load/typed.sql


class Implied(NamedTuple):
    """A field's value under a key that is not one of its usual names."""

    field: str
    key: str
    value: str


def is_flag(key: str) -> bool:
    return _FLAG.fullmatch(squashed(key)) is not None


def maps_a_flag(reading: Reading) -> bool:
    mapped = reading.fields.get("native_reason")
    return mapped is not None and all(is_flag(segments(path)[-1]) for path in mapped.paths)


def from_flag(value: Any) -> Any:
    return _WORD_OF_A_FLAG.get(str(value).lower(), value)


def implied_reason(row: Row) -> Implied | None:
    """The reason in a row that has no key of a usual name for one."""
    for key, value in row.items():
        if squashed(str(key)) == "finish" and isinstance(value, str) and _is_known(value):
            return Implied("native_reason", key, value)
        if is_flag(str(key)) and str(value).lower() in _WORD_OF_A_FLAG:
            return Implied("native_reason", key, from_flag(value))
    return None


def limit_error(row: Row, depth: int = 0) -> Implied | None:
    """An SDK's length error under any key. The value must begin with it, since a reply may speak of one."""
    for key, value in row.items():
        if is_free_text(str(key)):
            continue
        if isinstance(value, str) and _ERROR_START.match(value) and LIMIT_ERROR.search(value, 0, 200):
            return Implied("error_message", key, value)
        if isinstance(value, dict) and depth < 2 and (found := limit_error(value, depth + 1)):
            return found
    return None


def several_reasons(text: str | None) -> list[str]:
    """The reason of each choice, or nothing if the text is not a list of two or more."""
    if text is None or len(text) > 2000 or not _SEPARATOR.search(text):
        return []
    items = decoded(text)
    if isinstance(items, list) and all(item is None or isinstance(item, str | int) for item in items):
        words = [word for item in items for word in several_reasons(str(item)) or [str(item)]]
        return words if len(words) > 1 else []
    words = _SEPARATOR.split(text.strip().strip("[]"))
    return words if len(words) > 1 and all(_is_known(word) or is_blank(word) for word in words) else []


def _is_known(word: str) -> bool:
    return any(spelling in vocabularies()[COMMON].reasons for spelling in spellings(word))
