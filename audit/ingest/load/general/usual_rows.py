"""Is a flat row a call? It is judged by which of the usual field names it has."""

from functools import lru_cache

from audit.core.fields import FIELDS, USUAL_LABELS
from audit.core.phrases import squashed
from audit.core.rows import Row
from audit.endings.bodies.errors import LIMIT_ERROR, is_error
from audit.ingest.load.formats import RECORD, formats, usual_names
from audit.ingest.load.general.reasons import Implied, implied_reason, limit_error

_OTHER_EVENTS = frozenset({"type", "event", "msg", "message", "level"})
_OF_A_WEB_REQUEST = frozenset({"method", "httpmethod", "path", "url", "uri"})
_OF_A_CALL = ("http_status", "input_units", "max_output_units")
# What a logger may add to any line of a request, or what a web server logs too.
_OF_ANY_LINE = frozenset(
    {"timestamp", "request_id", "route_id", "action_scope", "http_status", "latency_ms", "fallback_attempt"}
    | {"user", "user_key", "labels", *USUAL_LABELS}
)


@lru_cache(maxsize=4096)
def named_fields(keys: tuple[str, ...]) -> dict[str, str]:
    return {key: name for key in keys if (name := usual_names().get(squashed(str(key))))}


def fields_in(row: Row) -> set[str]:
    fields = {name for key, name in named_fields(tuple(row)).items() if row[key] not in (None, "")}
    if isinstance(row.get("model_id"), int) and "model" not in row:  # a key into another table
        fields.discard("model_alias")
    if "gen_ai" in row or "token_usage" in row:
        fields |= {end.name for at, _ in formats()[RECORD].trees[0].read(row, []) for end in at.ends} & FIELDS.keys()
    return fields | {"output_units"} if isinstance(row.get("usage"), dict) else fields


def _has_failed(row: Row) -> bool:
    values = {name: row[key] for key, name in named_fields(tuple(row)).items() if row[key] is not None}
    return is_error(values.get("error_code")) or str(values.get("http_status")).startswith(("4", "5"))


def shows_a_call(row: Row, fields: set[str]) -> bool:
    """Whether a row with no reason is a call all the same, and not a header or another line of the application."""
    errors = (row[key] for key, name in named_fields(tuple(row)).items() if name in ("error_code", "error_message"))
    if any(LIMIT_ERROR.search(str(error)) for error in errors):
        return True
    has_model = not fields.isdisjoint(("model_alias", "provider_family"))
    if not has_model and fields.isdisjoint(("route_id", "action_scope")):
        return False
    if not fields.isdisjoint(("output_units", "normalized_state", "selected_action", "stream_started", "ending_hint")):
        return True
    if _has_failed(row) or (
        "model_alias" in fields and type(row.get("tokens")) is int and _OTHER_EVENTS.isdisjoint(row)
    ):
        return True
    is_bare = _OTHER_EVENTS.isdisjoint(row)
    if has_model:
        return "http_status" in fields or (is_bare and not fields.isdisjoint(("route_id", "input_units")))
    # A web server's access log has routes and statuses too, but it names the method or the path.
    is_request = not _OF_A_WEB_REQUEST.isdisjoint(map(squashed, row))
    is_decision_record = len(named_fields(tuple(row))) == len(row) and len(fields) > 2
    return is_decision_record or (is_bare and not is_request and not fields.isdisjoint(_OF_A_CALL))


def is_another_event(row: Row, fields: set[str]) -> bool:
    """True for a line of the application or its web server, which shares only its context with a call."""
    is_request = not _OF_A_WEB_REQUEST.isdisjoint(map(squashed, row))
    return fields <= _OF_ANY_LINE and (is_request or not (_OTHER_EVENTS.isdisjoint(row) or _has_failed(row)))


def implied_ending(row: Row, fields: set[str]) -> Implied | None:
    """Much else can be truncated or finish, so the row must be a call by its other keys, and one that did not fail."""
    if "output_units" not in fields and not _has_failed(row) and (error := limit_error(row)):
        return error
    if "output_units" not in fields and not ("model_alias" in fields and _OTHER_EVENTS.isdisjoint(row)):
        return None
    implied = implied_reason(row)
    return None if implied and implied.value == "not_truncated" and _has_failed(row) else implied
