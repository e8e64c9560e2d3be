"""Undo what loggers do to a reason's spelling. Nothing here maps by resemblance."""

import enum
import re

_NO_REASON = frozenset({"", "null", "none", "nan", "[]"})
_ONE_ITEM_LIST = re.compile(r"""[\[(]\s*["']?([^,"']*)["']?\s*,?\s*[\])]""")
_ENUM_REPR = re.compile(r"<(?:\w+\.)+(\w+): (?:'([^']*)'|-?\d+)>")
_ENUM_STR = re.compile(r"(?:\w+\.)*\w*(?:reason|status|stoptype)\w*\.(\w+)", re.IGNORECASE)
_NUMBER = re.compile(r"([0-9]+)(?:\.0+)?|UNKNOWN\(([0-9]+)\)")
_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_REPEAT = re.compile(r"([a-z_]+?)\1+")


def folded(text: str) -> str:
    """The form in which tables hold a word: lower case, with underscores between its parts."""
    return re.sub(r"\s+|-", "_", text.strip().lower())


def spellings(reason: object) -> tuple[str, ...]:
    """The table keys that a logged reason may stand for, most literal first. Empty if it is no reason."""
    logged = as_text(reason).strip()
    text = _unwrapped(logged)
    if folded(text) in _NO_REASON:
        return ()
    keys = [folded(logged), folded(text), folded(_WORD_BOUNDARY.sub("_", text))]
    if repeat := _REPEAT.fullmatch(keys[1]):
        keys.append(repeat[1])
    return tuple(dict.fromkeys(keys))


def as_text(reason: object) -> str:
    """The text of a word, a number or an enum member."""
    if isinstance(reason, list | tuple) and len(reason) == 1:
        return as_text(reason[0])
    if isinstance(reason, enum.Enum):
        # A member's number depends on the SDK; its name does not.
        return reason.value if isinstance(reason.value, str) else reason.name
    return str(reason)


def _unwrapped(text: str) -> str:
    if item := _ONE_ITEM_LIST.fullmatch(text):
        text = item[1].strip()
    if member := _ENUM_REPR.fullmatch(text):
        return member[2] or member[1]
    if member := _ENUM_STR.fullmatch(text):
        return member[1]
    if number := _NUMBER.fullmatch(text):
        return number[1] or number[2]
    return text
