"""One call as a row of text fields, with no prompt or reply in it."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter
from typing import Any

from audit.config import FieldPath, Reading
from audit.core.fields import ROOT_NAME, USUAL_LABELS
from audit.core.phrases import squashed
from audit.core.rows import Row
from audit.endings.bodies import Body
from audit.endings.bodies.errors import error_name, error_status
from audit.endings.bodies.values import is_blank
from audit.ingest.load.formats import BODY, Format
from audit.ingest.load.general.finder import Frame, Match, mapped_values
from audit.ingest.load.general.reasons import from_flag, maps_a_flag
from audit.ingest.load.general.streams import Folded
from audit.ingest.load.paths import EVERY, FILE_NAME, PLAIN_KEY, Found, segments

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
_EMPTY_TEXTS = ("", "[]", "{}")
_WITH_OWN_RULES = frozenset({BODY, *_TIMES, "native_reason"})
_RANKS = 1000  # more than a name has paths, or a call has objects around it
_EMPTY_LAST = _RANKS**2
as_text = json.JSONEncoder(default=str, ensure_ascii=False, separators=(",", ":")).encode


class FieldReader:
    def __init__(self, reading: Reading) -> None:
        self._mapped: list[FieldPath] = [*reading.fields.values(), *reading.labels.values()]
        self._maps_a_flag = maps_a_flag(reading)
        self.mapped_reason = next(
            (f"mapped_{i}" for i, name in enumerate(reading.fields) if name == "native_reason"), ""
        )
        self._around: tuple[Frame | None, Format | None, list[Found]] = None, None, []

    def row(self, match: Match, paths: dict[str, str], matched: set[str], frames: tuple[Frame, ...] = ()) -> Row:
        """Notes where each field lay in ``paths``, and in ``matched`` the user's paths that had a value."""
        format, frames = match.format, frames or match.frames
        row: Row = {}
        for name, (_, path, value) in self._values(match).items():
            if value is not None:
                row[name] = value if type(value) is str else _text(value)
                if name not in paths:
                    paths[name] = path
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
                row[f"mapped_{i}"] = _text(first[1])
                matched.add(first[0])
        if self._maps_a_flag and self.mapped_reason in row:
            row[self.mapped_reason] = from_flag(row[self.mapped_reason])
        return row

    def _values(self, match: Match) -> dict[str, tuple[int, str, Any]]:
        """For each name that the format reads: the order, path and value of the best place."""
        best: dict[str, tuple[int, str, Any]] = {}
        if match.found is not None:  # in an envelope, the first path wins, and then the nearest object
            for distance, found in enumerate((match.found, *self._found_around(match))):
                _choose(best, found, distance, _RANKS)
            return best
        is_shared = False
        for distance, frame in enumerate(reversed(match.frames)):
            found = match.format.trees[0].read(frame.value, [])
            if is_shared:
                # A sample's score is that of all its calls. Beside no sample's id, it is a summary of the file.
                is_sample = {"custom_id", "score"} <= {end.name for ends, _ in found for end in ends}
                shared = _SHARED_BY_A_SAMPLE if is_sample else _SHARED_AS
                found = [
                    ([end._replace(name=shared[end.name]) for end in ends if end.name in shared], value)
                    for ends, value in found
                ]
            # The keys around a body say more than its own, whose meaning the body has already given.
            _choose(best, found, _RANKS * (len(match.frames) if distance == 0 and match.body else distance), 1)
            is_shared = is_shared or frame.is_one_of_many
        return best

    def _found_around(self, match: Match) -> list[Found]:
        """The calls of one list share the objects around them, which are read once."""
        outer = match.format.trees[1]
        if len(match.frames) == 1 or not outer.branches:
            return []
        if self._around[0] is not match.frames[-2] or self._around[1] is not match.format:
            found = [outer.read(frame.value, []) for frame in match.frames[-2::-1]]
            self._around = match.frames[-2], match.format, found
        return self._around[2]


def _choose(best: dict[str, tuple[int, str, Any]], found: Found, start: int, step: int) -> None:
    for ends, value in found:
        is_empty = value in _EMPTY_TEXTS if type(value) is str else value in ([], {})
        for name, rank, path, gives in ends:
            order = start + step * rank
            if name in _WITH_OWN_RULES:
                if name == BODY or (name in _TIMES and path in VAGUE_TIMES and DURATION.fullmatch(str(value))):
                    continue
                order += _EMPTY_LAST * (name == "native_reason" and not is_empty and is_blank(value))
            if is_empty:
                order += _EMPTY_LAST
            if gives == EVERY and name in best and best[name][1] == path:
                best[name][2].append(value)
            elif name not in best or order < best[name][0]:
                best[name] = order, path, value if not gives else [value] if gives == EVERY else not is_empty or None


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


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value) if isinstance(value, (int, float)) else as_text(value)


def _digest(found: Body | Folded) -> Row:
    body = found.body if isinstance(found, Folded) else found
    digest: Row = {key: _text(it) for key, it in zip(_DIGESTED, _of_a_body(body), strict=True) if it is not None}
    digest["choices"] = [{**vars(choice), "reason": _text(choice.reason)} for choice in body.choices]
    digest["is_embedding"] = body.is_embedding
    if body.error is not None:
        digest["error"] = json.dumps({"status_code": error_status(body.error), "type": error_name(body.error)})
    if body.is_interrupted:
        digest |= {"is_stream": True, "is_finished": False}
    if isinstance(found, Folded) and found.stream_started:
        digest |= {"is_stream": True, "is_finished": found.stream_finished, "bytes": _text(found.bytes_emitted)}
    return digest
