"""One call as a row of text fields, with no prompt or reply in it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter, itemgetter
from typing import Any

from audit.config import FieldPath, Reading
from audit.core.fields import ROOT_NAME, USUAL_LABELS
from audit.core.phrases import squashed
from audit.core.rows import Row
from audit.endings.bodies import Body
from audit.endings.bodies.errors import error_name, error_status
from audit.endings.bodies.values import is_blank
from audit.ingest.load.formats import BODY
from audit.ingest.load.general.finder import Frame, Match, mapped_values
from audit.ingest.load.general.reasons import from_flag, maps_a_flag
from audit.ingest.load.general.streams import Folded
from audit.ingest.load.paths import FILE_NAME, PLAIN_KEY, Found, PathTree, segments
from audit.ingest.open.documents import json_bytes

# The fields that a call inherits from an object around it. That object's id, tokens and error are not inherited.
_SHARED = (
    *("route_id", "provider_family", "model_alias", "max_output_units", "action_scope", "policy_class", "labels"),
    *(*USUAL_LABELS, "user", "user_key", "sample_weight"),
)
_SHARED_AS = {"timestamp": "outer_time", **{name: name for name in _SHARED}}
_SHARED_BY_A_SAMPLE = _SHARED_AS | {"custom_id": "custom_id", "score": "score"}
_TIMES = ("timestamp", "outer_time")
VAGUE_TIMES = ("time", "request_time")
DURATION = re.compile(r"(\d{1,7}|[^2]\d{7}|\d{9})(\.\d+)? ?(ms|s)?")  # not 20260921, nor seconds since 2001
_GIVEN_BY_A_BODY = (
    *(("native_reason", "reason"), ("request_id", "id"), ("timestamp", "time"), ("model_alias", "model")),
    *(("input_units", "input"), ("output_units", "output"), ("reasoning_units", "reasoning")),
)
_DIGESTED = ("id", "time", "model", "provider", "input", "output", "reasoning", "cap", "latency", "cost")
_of_a_body = attrgetter(*_DIGESTED)
_EMPTY_TEXTS, _EMPTY_VALUES = ("", "[]", "{}"), (list[Any](), Row())
_place_of = itemgetter(0)


class FieldReader:
    def __init__(self, reading: Reading) -> None:
        self._mapped: list[FieldPath] = [*reading.fields.values(), *reading.labels.values()]
        self._maps_a_flag = maps_a_flag(reading)
        self.mapped_reason = next(
            (f"mapped_{i}" for i, name in enumerate(reading.fields) if name == "native_reason"), ""
        )
        self._around: dict[int, tuple[Frame, PathTree, Found]] = {}  # by depth

    def row(self, match: Match, paths: dict[str, str], matched: set[str], frames: tuple[Frame, ...] = ()) -> Row:
        """Notes where each field lay in ``paths``, and in ``matched`` the user's paths that had a value."""
        format, frames = match.format, frames or match.frames
        row = _chosen(self._places(match), paths)
        if match.implied:
            name, key, value = match.implied
            row[name] = value
            paths.setdefault(name, key if PLAIN_KEY.fullmatch(key) else "*")
        if match.body:
            row[BODY] = digest = _digest(match.body)
            for name, key in _GIVEN_BY_A_BODY:
                if name not in paths and (digest["choices"][0] if key == "reason" else digest).get(key) is not None:
                    place = ".".join(_shown_key(*pair) for pair in pairwise(frames) if pair[1].key) or "the row"
                    paths[name] = f"the response in {format.bodies[0] if format.bodies else place}"
        for i, item in enumerate(self._mapped):
            found = ((path, value) for path in item.paths for value in _mapped(frames, path) if value != "")
            if first := next(found, None):
                row[f"mapped_{i}"] = as_text(first[1])
                matched.add(first[0])
        if self._maps_a_flag and self.mapped_reason in row:
            row[self.mapped_reason] = from_flag(row[self.mapped_reason])
        return row

    def _places(self, match: Match) -> list[tuple[Found, bool]]:
        """The values in each object, best first, and whether it describes other calls too."""
        if match.found is not None:  # in an envelope, the first path wins, and then the nearest object
            return [(match.found + self._found_around(match.format.trees[1], match.frames[:-1]), False)]
        places, is_shared = [], False
        for frame in reversed(match.frames):
            places.append((match.format.trees[0].read(frame.value, []), is_shared))
            is_shared = is_shared or frame.is_one_of_many
        # The keys around a body say more than its own, whose meaning the body has already given.
        return [*places[1:], places[0]] if match.body else places

    def _found_around(self, outer: PathTree, frames: tuple[Frame, ...]) -> Found:
        """The calls of one list share the objects around them, which are read once."""
        if not (frames and outer.branches):
            return []
        known = self._around.get(len(frames))
        if not known or known[0] is not frames[-1] or known[1] is not outer:
            found = outer.read(frames[-1].value, []) + self._found_around(outer, frames[:-1])
            self._around[len(frames)] = known = frames[-1], outer, found
        return known[2]


def _chosen(objects: list[tuple[Found, bool]], paths: dict[str, str]) -> Row:
    """Each name's first value that is not empty, or else its first."""
    row: Row = {}
    empty: dict[str, tuple[str, Any]] = {}
    for found, is_shared in objects:
        for name, index, path, gives in _in_order(tuple(map(_place_of, found)), is_shared):
            if name in row or (path in VAGUE_TIMES and name in _TIMES and DURATION.fullmatch(str(found[index][1]))):
                continue
            place, value = found[index]
            is_text = type(value) is str
            is_empty = value in _EMPTY_TEXTS if is_text else value in _EMPTY_VALUES
            if is_empty or (name == "native_reason" and is_blank(value)):
                if gives != "?" and name not in empty:
                    empty[name] = path, _all_at(place, found) if gives else value
                continue
            if gives:
                value, is_text = gives == "?" or _all_at(place, found), False
            row[name] = value if is_text else as_text(value)
            if name not in paths:
                paths[name] = path
    for name, (path, value) in empty.items():
        if name not in row:
            row[name] = as_text(value)
            paths.setdefault(name, path)
    return row


def _all_at(place: PathTree, found: Found) -> list[Any]:
    return [value for other, value in found if other is place]


@lru_cache(maxsize=4096)
def _in_order(places: tuple[PathTree, ...], is_shared: bool) -> list[tuple[str, int, str, str]]:
    ends = sorted((end.rank, index, end) for index, place in enumerate(places) for end in place.ends)
    names = {end.name: end.name for _, _, end in ends if end.name != BODY}
    if is_shared:
        # A sample's score is that of all its calls. Beside no sample's id, it is a summary of the file.
        names = _SHARED_BY_A_SAMPLE if {"custom_id", "score"} <= names.keys() else _SHARED_AS
    return [(names[end.name], index, end.path, end.gives) for _, index, end in ends if end.name in names]


def _shown_key(outer: Frame, frame: Frame) -> str:
    """A cache or an index is keyed by its data, which may be a prompt."""
    is_keyed_by_data = frame.is_one_of_many and not isinstance(outer.value.get(frame.key), list)
    return frame.key if PLAIN_KEY.fullmatch(frame.key) and not is_keyed_by_data else "*"


def _mapped(frames: tuple[Frame, ...], path: str) -> Iterator[Any]:
    """A user's path starts at the call's own row, or else at any other object around the call."""
    if path == FILE_NAME:
        return
    if path == ROOT_NAME:
        own = {squashed(str(key)): value for key, value in frames[-1].value.items()}
        is_span = not own.keys().isdisjoint(("traceid", "context", "spancontext"))
        if is_span and "name" in own and not any(value for key, value in own.items() if key.startswith("parent")):
            yield own["name"]
        return
    row = max((i for i, frame in enumerate(frames) if frame.is_one_of_many), default=0)
    for frame in (*frames[row:], *reversed(frames[:row])):
        yield from mapped_values(frame, segments(path))


def as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return str(value) if type(value) in (int, float) else json_bytes(value).decode()


def _digest(found: Body | Folded) -> Row:
    body = found.body if isinstance(found, Folded) else found
    digest: Row = {key: as_text(it) for key, it in zip(_DIGESTED, _of_a_body(body), strict=True) if it is not None}
    digest["choices"] = [{**vars(choice), "reason": as_text(choice.reason)} for choice in body.choices]
    digest["is_embedding"] = body.is_embedding
    if body.error is not None:
        digest["error"] = as_text({"status_code": error_status(body.error), "type": error_name(body.error)})
    if body.is_interrupted:
        digest |= {"is_stream": True, "is_finished": False}
    if isinstance(found, Folded) and found.stream_started:
        digest |= {"is_stream": True, "is_finished": found.stream_finished, "bytes": as_text(found.bytes_emitted)}
    return digest
