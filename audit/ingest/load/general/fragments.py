"""Calls that a text log gives in pieces: the model on one line, the reason on the next, and again in a warning."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from audit.core.rows import Row
from audit.endings.bodies.errors import is_error
from audit.endings.bodies.values import as_seconds, is_blank
from audit.endings.spelling import spellings
from audit.ingest.open.pairs import LIMIT_LEVELS, WARNING

# How a line tells of a call, if its level does not say: as an object, as pairs, or with a reason and nothing else.
OBJECT, PAIRS, BARE = "object", "pairs", "bare"
_OPEN_CALLS = 2000  # how many a line with an id can still be joined to
_RECENT_CALLS, _MOMENTS = 16, 5  # how many calls and seconds back a line with no id can be repeating
_TRUNCATED = ("length", "max_tokens", "max_output_tokens")
_IDS = ("response_id", "request_id")
_COMPARED = (*_IDS, "route_id", "input_units", "output_units")
_IN_A_BODY = {"response_id": "id", "model_alias": "model", "input_units": "input", "output_units": "output"}


@dataclass
class Told:
    """One call, as far as the lines so far have told it."""

    row: Row
    line: int
    ending: str | None
    forms: set[str]  # of the lines that gave its ending
    key_sets: set[frozenset[str]]
    lines: int = 1

    @property
    def has_failed(self) -> bool:
        return is_error(self.row.get("error_code")) or str(self.row.get("http_status")).startswith(("4", "5"))

    @property
    def time(self) -> float | None:
        return as_seconds(self.row.get("timestamp") or self.row.get("outer_time"))


class Fragments:
    """The printed calls of one file. Those printed as objects are counted by the caller, and only compared here."""

    def __init__(self) -> None:
        self._has_objects = False
        self._waiting: deque[tuple[Row, int, str]] = deque(maxlen=_OPEN_CALLS)
        self._open: deque[Told] = deque()
        self._closed: list[Told] = []
        self._by_id: dict[str, Told] = {}

    def add(self, row: Row, line: int, form: str) -> None:
        self._has_objects = self._has_objects or form == OBJECT
        self._waiting.append((row, line, form))
        while self._waiting and (self._open or form != OBJECT):  # a log of objects alone needs no comparing
            self._join(_told(*self._waiting.popleft()))

    def _join(self, told: Told) -> None:
        if same := self._same_call(told):
            same.row = told.row | {key: value for key, value in same.row.items() if not is_blank(value)}
            same.ending, same.lines = same.ending or told.ending, same.lines + told.lines
            same.forms |= told.forms
            same.key_sets |= told.key_sets
        else:
            self._open.append(told)
        self._by_id |= {told.row[key]: same or told for key in _IDS if told.row.get(key)}
        if len(self._open) > _OPEN_CALLS:
            oldest = self._open.popleft()
            self._closed += [oldest] if oldest.lines else []
            for key in _IDS:
                self._by_id.pop(oldest.row.get(key, ""), None)

    def close(self, has_other_calls: bool, has_own_errors: bool) -> Iterator[tuple[Told, bool | None]]:
        """Each call, and whether it counts. None where it may or may not repeat another, which deserves a warning."""
        calls = (*self._closed, *self._open)
        # A log of nothing but warnings of truncation gives no rate, and may repeat another file's calls.
        has_only_warnings = not (self._has_objects or has_other_calls) and all(
            told.ending in (None, *_TRUNCATED) and PAIRS not in told.forms for told in calls
        )
        for told in calls:
            if OBJECT in told.forms:
                yield told, False
            elif has_only_warnings and told.ending:
                yield told, None
            elif told.ending is None:
                is_call = "model_alias" in told.row and ("output_units" in told.row or told.has_failed)
                yield told, is_call and not (self._has_objects or has_other_calls)
            elif told.forms & {*LIMIT_LEVELS}:  # the program got no response that it could have logged
                yield told, not has_own_errors
            else:
                is_doubtful = has_other_calls or (self._has_objects and PAIRS not in told.forms)
                yield told, None if is_doubtful else True

    def _same_call(self, new: Told) -> Told | None:
        for old in filter(None, (self._by_id.get(new.row.get(key, "")) for key in _IDS)):
            is_retry = old.ending and new.ending and old.forms & new.forms and "response_id" not in new.row
            if _agree(old, new) and not is_retry:
                return old
        recent = list(islice(reversed(self._open), _RECENT_CALLS))
        if recent and _completes(recent, new):
            return recent[0]
        if new.ending is None or (recent and all(old.forms == new.forms for old in recent)):
            return None
        return next((old for back, old in enumerate(recent) if _repeats(old, new, is_last=not back)), None)


def is_bare(row: Row) -> bool:
    return row.keys().isdisjoint((*_COMPARED, "model_alias", "body"))


def _told(row: Row, line: int, form: str) -> Told:
    body = row.get("body")
    own = {name: body[key] for name, key in _IN_A_BODY.items() if not is_blank(body.get(key))} if body else {}
    reason = (body["choices"][0]["reason"] if body else None) or row.get("native_reason")
    reason = "length" if form in LIMIT_LEVELS else reason
    ending = None if is_blank(reason) else next(reversed(spellings(reason)), None)
    row = {key: value for key, value in row.items() if key != "body"} | own
    forms = {form} if ending or form == OBJECT else set()
    return Told(row, line, ending, forms, {frozenset(row)}, lines=int(form != OBJECT))


def _agree(old: Told, new: Told) -> bool:
    models = sorted(told.row.get("model_alias", "") for told in (old, new))
    return (
        OBJECT not in old.forms & new.forms
        and (old.ending == new.ending or None in (old.ending, new.ending))
        and (models[0] in models[1] or models[1] in models[0])
        and all(old.row[key] == new.row[key] for key in _COMPARED if key in old.row and key in new.row)
    )


def _completes(recent: list[Told], new: Told) -> bool:
    """Whether a line adds other fields to the call just before it. With two calls under way, it could be either's."""
    old = recent[0]
    is_ambiguous = len(recent) > 1 and old.ending is None and recent[1].ending is None and not recent[1].has_failed
    is_part = None in (old.ending, new.ending) and not (old.has_failed or (new.has_failed and old.ending))
    return is_part and not is_ambiguous and old.key_sets.isdisjoint(new.key_sets) and _agree(old, new)


def _repeats(old: Told, new: Told, *, is_last: bool) -> bool:
    """Two lines of one form are two calls, however alike they are."""
    if not (old.ending and new.ending) or old.forms & new.forms or not _agree(old, new):
        return False
    before, now = old.time, new.time
    if before is None or now is None:
        return is_last
    is_remark = not (old.forms | new.forms).isdisjoint((WARNING, *LIMIT_LEVELS))
    return abs(now - before) <= _MOMENTS and (is_last or is_remark or "output_units" in old.row.keys() & new.row.keys())
