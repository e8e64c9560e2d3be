"""Paths into a document, such as ``response.choices[0].finish_reason``, however its keys are spelt or stored."""

import base64
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from audit.core.phrases import squashed
from audit.core.rows import Row
from audit.ingest.open.documents import parse_json
from audit.ingest.open.lines import Entries, entries_in
from audit.ingest.open.reprs import parse_repr

FILE_NAME = "$file"
EVERY = "*"
Steps = tuple[str, ...]
# A key may itself be private data, such as an address or an API key. Only keys made of plain words are shown.
PLAIN_KEY = re.compile(r"[@$]?[A-Za-z_]{1,40}(\d{0,2}[_-][A-Za-z_]{1,40}){0,6}\d{0,2}(\[[0*]\])*|\d{1,2}")
_ITSELF = ""  # where `a` has a value beside `a.b`
_OWN_KEY = "."  # no step is this
_PAIR = {"key", "value"}
_SCALARS = frozenset({"stringValue", "intValue", "doubleValue", "boolValue", "bytesValue"})
_OTLP_TYPES = _SCALARS | {"arrayValue", "kvlistValue"}
_MESSAGES = ("inputmessages", "outputmessages")  # `*` leaves these out: they are slow to rebuild, and hold no call
_MOST_KEY_SETS = 4096  # for which a plan is remembered
_EVENTS = re.compile(r"(?:(?::.*|(?:event|id|retry):.*)?\r?\n){0,9}data: ?\{")
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z]|[A-Z]+$)")
_REPR = re.compile(r"\s*([\[{(]|[A-Za-z_][\w.]*\(|\w+=)")


@lru_cache(maxsize=1 << 14)
def segments(path: str) -> Steps:
    path = re.sub(r"\[(-?\d*|\*)\]", lambda index: f".{index[1] or 0}", path.strip().removeprefix("$."))
    return tuple(path.replace('"', "").split("."))


class Captured(list[Row]):
    """The events of one streamed HTTP response, which was saved as text."""


def decoded(value: Any) -> Any:
    """JSON, a repr or a stream that was saved as text, once or twice, as its value."""
    if not isinstance(value, str):
        return value
    if not (value.startswith(('"{', '"[')) or _REPR.match(value)):
        return _captured(value) if "data:" in value[:400] and _EVENTS.match(value) else value
    try:
        inner = parse_json(value)
    except (ValueError, RecursionError):
        return _captured(value) if '}\n{"' in value and value.startswith('{"') else parse_repr(value) or value
    return decoded(inner) if isinstance(inner, str) else inner


def _captured(text: str) -> Captured:
    return Captured(row.value for row in Entries(entries_in("", io.StringIO(text), is_sse=True)) if row.value)


def in_snake_case(value: Any, depth: int = 0) -> Any:
    if isinstance(value, dict) and depth < 6:
        return {_WORD_START.sub("_", str(key)).lower(): in_snake_case(item, depth + 1) for key, item in value.items()}
    return [in_snake_case(item, depth + 1) for item in value] if isinstance(value, list) and depth < 6 else value


# What each text and list of the document in hand was unpacked to, by its id. Holding the value keeps that id its own.
_UNPACKED: dict[int, tuple[object, Any]] = {}
forget_unpacked = _UNPACKED.clear


def opened(value: Any) -> Any:
    """A value as plain objects and lists: text decoded, OTLP's pairs as an object, and dotted keys nested."""
    if type(value) is dict and _is_plain(tuple(value)):
        return value
    value = _unpacked(value)
    if isinstance(value, dict) and _has_dots(tuple(value)):
        value = _without_nulls(value)
        return _filled(_nesting(tuple(value)), value)
    return value


def _unpacked(value: Any) -> Any:
    if known := _UNPACKED.get(id(value)):
        return known[1]
    if isinstance(value, dict):
        if "encoding" in value and value["encoding"] == "base64" and isinstance(value.get("text"), str):
            with suppress(ValueError):  # a body in a HAR capture
                return value | {"text": base64.b64decode(value["text"]).decode(), "encoding": None}
        return _unpacked(_untyped(value)) if value and _OTLP_TYPES.issuperset(value) else value
    if not value or not isinstance(value, (str, list)):
        return value
    if isinstance(value, list):
        inner = _from_pairs(value)
    elif not isinstance(inner := decoded(value), str):
        inner = _unpacked(inner)
    if inner is not value:
        _UNPACKED[id(value)] = value, inner
    return inner


def _from_pairs(pairs: list[Any]) -> Any:
    if not isinstance(pairs[0], dict) or pairs[0].keys() != _PAIR:
        return pairs
    try:  # nearly every value is one plain one
        return {
            pair["key"] + "": value if kind in _SCALARS else _untyped(pair["value"])
            for pair in pairs
            for ((kind, value),) in [pair["value"].items()]
        }
    except (LookupError, TypeError, ValueError, AttributeError):
        has_keys = all(isinstance(pair, dict) and "key" in pair for pair in pairs)
        return {str(pair["key"]): _untyped(pair.get("value")) for pair in pairs} if has_keys else pairs


def _untyped(value: Any) -> Any:
    """After a trip through Parquet, OTLP's value has every type's key, and all but one are null."""
    if not isinstance(value, dict) or not value.keys() <= _OTLP_TYPES:
        return value
    for kind, inner in value.items():
        if isinstance(inner, dict):
            items = inner["values"] if isinstance(inner.get("values"), list) else []
            return [_untyped(item) for item in items] if kind == "arrayValue" else opened(items) or {}
        if inner is not None:
            return inner
    return None


@lru_cache(maxsize=_MOST_KEY_SETS)
def _has_dots(keys: tuple[str, ...]) -> bool:
    return any(isinstance(key, str) and len(segments(key)) > 1 for key in keys)


def _may_be_packed(keys: tuple[str, ...]) -> bool:
    return "encoding" in keys or (bool(keys) and _OTLP_TYPES.issuperset(keys))


@lru_cache(maxsize=_MOST_KEY_SETS)
def _is_plain(keys: tuple[str, ...]) -> bool:
    return not (_has_dots(keys) or _may_be_packed(keys))


def _without_nulls(flat: Row) -> Row:
    return {key: value for key, value in flat.items() if value is not None} if None in flat.values() else flat


@lru_cache(maxsize=_MOST_KEY_SETS)
def _nesting(keys: tuple[str, ...]) -> Row:
    """Dotted keys as nested objects and lists, with each key in the place of its value."""
    root: Row = {}
    for key in keys:
        holder = root
        for step in segments(str(key)):
            holder = holder.setdefault(step, {})
        holder[_OWN_KEY] = key
    return {name: _folded(branch) for name, branch in root.items()}


def _folded(branch: Row) -> Any:
    """A key that has both a value and others below it is a pair of the two."""
    inner = {name: _folded(item) for name, item in branch.items() if name != _OWN_KEY}
    if _OWN_KEY in branch:
        return (branch[_OWN_KEY], inner) if inner else branch[_OWN_KEY]
    return [inner[key] for key in sorted(inner, key=int)] if all(map(str.isdecimal, inner)) else inner


def _filled(nesting: Any, flat: Row) -> Any:
    if (kind := type(nesting)) is dict:
        return {name: _filled(inner, flat) for name, inner in nesting.items()}
    if kind is list:
        return [_filled(inner, flat) for inner in nesting]
    if kind is tuple:
        return _merged(_filled(nesting[0], flat), _filled(nesting[1], flat))
    value = flat[nesting]
    if isinstance(value, str) and value[:1] == '"' == value[-1:] and len(value) < 300:
        with suppress(ValueError):  # MLflow and Langfuse save every attribute as JSON
            return parse_json(value)
    return value


def _merged(own: Any, below: Any) -> Any:
    if own is None or not isinstance(below, dict):
        return below
    if not isinstance(inner := opened(own), dict):
        return {_ITSELF: own, **below}
    return inner | {name: _merged(inner.get(name), item) for name, item in below.items()}


def values_at(value: Any, steps: Steps) -> Iterator[Any]:
    """Every value that is not null at a path. `*` stands for each item or member."""
    if not steps:
        value = value.get(_ITSELF, value) if isinstance(value, dict) else value
        yield from () if value is None else (value,)
        return
    for _, inner in _children(opened(value), steps[0]):
        yield from values_at(inner, steps[1:])


def _children(value: Any, step: str) -> Iterable[tuple[str, Any]]:
    if isinstance(value, dict):
        if step in value:
            return [(step, value[step])]
        return [
            (key, item) for key, item in value.items() if step == EVERY or squashed(str(key)) == squashed(step) != ""
        ]
    if isinstance(value, list):
        if step == EVERY:
            return [(step, item) for item in value]
        if step.removeprefix("-").isdecimal() and -len(value) <= int(step) < len(value):
            return [(step, value[int(step)])]
    return ()


class End(NamedTuple):
    name: str
    rank: int  # among the paths of that name
    path: str
    gives: str  # "?" for whether there is a value, "*" for a list of all values, and "" for the value


Found = list[tuple["PathTree", Any]]
_Step = tuple[Any, "PathTree"]  # a place, and its node
Plan = tuple[bool, list[_Step]]  # whether the object's keys are dotted, and the steps


@dataclass(eq=False)
class PathTree:
    """Many paths merged into a tree. Which of an object's keys they use is worked out once for each set of keys."""

    branches: dict[str, "PathTree"] = field(default_factory=dict)
    ends: list[End] = field(default_factory=list)
    _plans: dict[tuple[str, ...], Plan] = field(default_factory=dict)

    def add(self, name: str, rank: int, path: str) -> None:
        node = self
        for step in segments(path.removesuffix("?")):
            node = node.branches.setdefault(step if step in (EVERY, "-1") else squashed(step), PathTree())
        gives = "?" if path.endswith("?") else EVERY if "[*]" in path else ""
        node.ends.append(End(name, rank, path.removesuffix("?"), gives))

    def read(self, value: Any, found: Found) -> Found:
        """Add each value that lies at the end of a path."""
        if type(value) is not dict:
            value = _unpacked(value)
        if type(value) is not dict or (known := self._plans.get(tuple(value))) is None:
            known = self._plan(value := _unpacked(value) if isinstance(value, dict) else value)
        is_dotted, plan = known
        if is_dotted and None in value.values():
            return self.read(_without_nulls(value), found)
        for place, node in plan:
            if not is_dotted:
                item = value[place]
            elif type(place) is not str or (type(item := value[place]) is str and item[:1] == '"'):
                item = _filled(place, value)
            if item is not None:
                if node.ends:
                    found.append((node, item.get(_ITSELF, item) if type(item) is dict else item))
                if node.branches:
                    node.read(item, found)
        return found

    def _plan(self, value: Any) -> Plan:
        if isinstance(value, list):
            return False, list(self._places(list(range(len(value)))))
        if not isinstance(value, dict):
            return False, []
        if plan := self._plans.get(keys := tuple(value)):
            return plan
        plan = _has_dots(keys), list(self._places(_nesting(keys) if _has_dots(keys) else {key: key for key in keys}))
        if not _may_be_packed(keys):
            self._plans = self._plans if len(self._plans) < _MOST_KEY_SETS else {}
            self._plans[keys] = plan
        return plan

    def _places(self, nesting: Row | list[Any]) -> Iterator[_Step]:
        if isinstance(nesting, dict):
            names = [(squashed(str(key)), inner) for key, inner in nesting.items()]
            steps = [*names, *((EVERY, inner) for name, inner in names if name not in _MESSAGES)]
        else:
            steps = [(step, inner) for step in self.branches for _, inner in _children(nesting, step)]
        for step, inner in steps:
            if node := self.branches.get(step):
                if isinstance(inner, dict | list) and not node.ends:
                    yield from node._places(inner)
                else:
                    yield inner, node
