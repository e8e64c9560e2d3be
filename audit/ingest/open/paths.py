"""Paths into a sampled row, such as ``response.choices[0].finish_reason``."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache

from audit.model import Row

FILE_NAME = "$file"
Steps = tuple[str, ...]


@cache
def squashed(key: str) -> str:
    """What ``finish_reason``, ``finishReason`` and ``Finish Reason`` have in common."""
    return re.sub(r"[\W_]", "", key.lower())


def decoded(value: object) -> object:
    """JSON that was saved as text, as its value."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def segments(path: str) -> Steps:
    path = re.sub(r"\[(-?\d*)\]", lambda index: f".{index[1] or 0}", path.strip().removeprefix("$."))
    return tuple(path.replace('"', "").split("."))


def find(path: str, rows: Sequence[Row]) -> Steps | None:
    """The keys, as the rows spell them, that lead to a value. A key may itself hold dots."""
    parts = segments(path)
    return next((steps for row in rows if (steps := _descend(row, parts))), None)


def leaves(value: object, path: str = "", depth: int = 0, *, decode: bool = True) -> Iterator[tuple[str, object]]:
    """Every plain value with its path. All items of a list go by the path of its first."""
    value = decoded(value) if decode else value
    if depth > 12:
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}" if path else key, depth + 1, decode=decode)
    elif isinstance(value, list):
        for item in value[:8]:
            yield from leaves(item, f"{path}[0]", depth + 1, decode=decode)
    elif value is not None:
        yield path, value


def _descend(value: object, parts: Steps) -> Steps | None:
    if not parts:
        return None if value is None else ()
    value = decoded(value)
    if isinstance(value, list) and re.fullmatch(r"-?\d+", parts[0]) and -len(value) <= int(parts[0]) < len(value):
        rest = _descend(value[int(parts[0])], parts[1:])
        return None if rest is None else (parts[0], *rest)
    if not isinstance(value, dict):
        return None
    for length in range(1, len(parts) + 1):
        wanted = ".".join(parts[:length])
        keys = [wanted] if wanted in value else [key for key in value if _alike(key, wanted)]
        if keys and (rest := _descend(value[keys[0]], parts[length:])) is not None:
            return (keys[0], *rest)
    return None


def _alike(key: str, wanted: str) -> bool:
    return squashed(key) == squashed(wanted) != ""
