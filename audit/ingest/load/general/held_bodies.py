"""The provider's body that an envelope holds, however it was saved."""

from collections.abc import Iterator
from typing import Any

from audit.core.phrases import squashed
from audit.core.rows import Row
from audit.endings.bodies import Body, Choice, read_body
from audit.ingest.load.formats import BODY
from audit.ingest.load.general.streams import Folded, fold, is_stream_event
from audit.ingest.load.paths import Captured, Found, decoded, in_snake_case, opened
from audit.ingest.open.documents import NEVER_SEARCHED

NOT_THE_MODEL = ("user", "human", "tool", "function", "system", "developer", "toolResult")
_PARTS_OF_A_BODY = frozenset({
    "choices", "candidates", "usage", "usageMetadata", "usage_metadata", "response_metadata", "incomplete_details",
    "output", "promptFeedback", "generations",
})  # fmt: skip
_SIGNS_OF_ANOTHER_FORM = _PARTS_OF_A_BODY | {"Choices", "CHOICES", "Candidates"}
DEEPEST = 14


def is_piece(value: Row) -> bool:
    return is_stream_event(value) or "candidates" in value


def _is_in_another_case(row: Row) -> bool:
    """Whether this is a body with its keys as Go, Java, .NET or a TypeScript SDK spells them."""
    listed = row.get("choices") or row.get("Choices") or row.get("CHOICES") or row.get("Candidates")
    choice = listed[0] if isinstance(listed, list) and listed else None
    return isinstance(choice, dict) and not choice.keys().isdisjoint(("finishReason", "FinishReason", "FINISH_REASON"))


def as_on_the_wire(row: Row) -> Row:
    """A body whose parts were saved as text, or whose keys were respelt, as its provider sent it."""
    if row.keys().isdisjoint(_SIGNS_OF_ANOTHER_FORM):
        return row
    texts = {key: decoded(row[key]) for key in _PARTS_OF_A_BODY.intersection(row) if isinstance(row[key], str)}
    usual = row | texts if texts else row
    if _is_in_another_case(usual):
        return dict(in_snake_case(usual))
    return usual if texts and read_body(usual) else row


def body_in(values: Found) -> Body | Folded | None:
    """The first body that has an ending, or else the first."""
    places: dict[int, list[Any]] = {}
    for place, value in values:
        if place.ends[-1].name == BODY:
            places.setdefault(place.ends[-1].rank, []).append(value)
    if not places:
        return None
    fallback = None
    for rank in sorted(places):
        for found in _bodies(places[rank], 0):
            choice = (found.body if isinstance(found, Folded) else found).choices[0]
            if choice.reason not in (None, "") or choice.hint:
                return found
            fallback = fallback or found
    # What is left of a body may be no more than its text and its reason.
    held = () if fallback else map(opened, places.get(0, ()))
    reason = next((it["finish_reason"] for it in held if isinstance(it, dict) and it.get("finish_reason")), None)
    return Body(choices=(Choice(0, reason),)) if isinstance(reason, str) else fallback


def _bodies(value: Any, depth: int) -> Iterator[Body | Folded]:
    if depth > DEEPEST:
        return
    if isinstance(value, list):
        items = [opened(item) for item in value]
        events = [item for item in items if isinstance(item, dict)]
        if any(map(is_piece if isinstance(value, Captured) else is_stream_event, events)) and (folded := fold(events)):
            yield folded
        else:
            for item in items:
                yield from _bodies(item, depth + 1)
    elif isinstance(value, dict) and value.get("role") not in NOT_THE_MODEL:
        if body := read_body(as_on_the_wire(value)):
            yield body
            return
        for key, inner in value.items():
            if isinstance(inner, (dict, list)) and squashed(str(key)) not in NEVER_SEARCHED:
                yield from _bodies(opened(inner), depth + 1)
