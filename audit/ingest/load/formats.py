"""The formats, and how a file's first rows give its own away. Each one's SELECT is in ``queries/formats``."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

from audit.ingest.open.paths import Steps, decoded, squashed
from audit.model import Row
from audit.store.sql import declarations

THE_ROW: Steps = ()


@dataclass(frozen=True)
class Format:
    name: str
    bodies: tuple[Steps, ...] = ()  # where a provider's response may lie, the likeliest first
    builds_on: str | None = None  # a format whose rows this one selects from
    whole_rows: bool = False  # its SELECT takes each row as one JSON document

    def paths(self, verb: str) -> dict[str, list[str]]:
        """By field, the paths that its SQL file declares with ``-- reads`` or ``-- finds``."""
        return declared_paths(self.name, verb)


FORMATS = {
    format.name: format
    for format in (
        Format("decision_record"),
        Format("response", (("response",), THE_ROW), builds_on="decision_record"),
        Format("batch", (("response", "body"), ("result", "message"), ("response",))),
        Format("litellm", (("response",),)),
        Format("langfuse"),
        Format("otlp", whole_rows=True),
        Format("spans", whole_rows=True),
        Format("bedrock_log"),
        Format("openrouter"),
        Format("stream", (("response",), ("message",), THE_ROW)),
    )
}
# `response` reads all three, so they may share a file.
READ_AS_RESPONSES = frozenset({"decision_record", "response", "batch"})
_STREAM_EVENTS = ("message_start", "message_delta", "message_stop", "content_block_", "response.")
_GEMINI_BATCH_KEYS = frozenset({"key", "request", "response", "status", "error", "metadata", "processedtime"})
_TELLING_FIELDS = (
    *("route_id", "model_alias", "provider_family", "action_scope", "normalized_state", "selected_action"),
    *("output_units", "stream_started", "http_status"),
)


@cache
def declared_paths(file: str, verb: str) -> dict[str, list[str]]:
    lines = declarations(f"formats/{file}").items()
    return {key.split()[1]: paths.split() for key, paths in lines if key.startswith(f"{verb} ")}


@cache
def usual_names() -> dict[str, str]:
    """The field that each usual column name, squashed, stands for."""
    declared = (*FORMATS["openrouter"].paths("reads").items(), *FORMATS["decision_record"].paths("reads").items())
    return {squashed(path): field for field, paths in declared for path in paths}


def recognize(rows: Sequence[Row]) -> list[str]:
    """The formats that the rows are in, the commonest first."""
    votes = Counter(name for row in rows if (name := format_of(row)))
    if "stream" in votes and votes.keys() <= {"stream", "response", "decision_record"}:
        # Errors, usage chunks and final events look like whole responses.
        return ["stream"] if 4 * votes["stream"] >= votes.total() else ["response", "stream"]
    if votes.keys() == {"response"} and _are_gemini_chunks(rows):
        return ["stream"]
    if len(votes) > 1 and votes.keys() <= READ_AS_RESPONSES:
        return ["response"]
    return [name for name, _ in votes.most_common()]


def format_of(row: Row) -> str | None:
    keys = {squashed(key): value for key, value in row.items()}
    fields = {usual_names().get(key) for key in keys}
    if "resourcespans" in keys or "batches" in keys or "resourceSpans" in _object(keys.get("trace")):
        return "otlp"
    if keys.get("schematype") == "ModelInvocationLog" or {"modelid", "operation", "requestid"} <= keys.keys():
        return "bedrock_log"
    if keys.keys() & {"modelpermaslug", "finishreasonraw", "finishreasonnormalized", "tokenscompletion"}:
        return "openrouter"
    if "native_reason" not in fields and (name := _tool_export(keys)):
        return name
    if _is_stream_event(keys):
        return "stream"
    if _is_batch_line(keys):
        return "batch"
    if _is_body(keys) or body_places(row):
        return "response"
    if "native_reason" in fields or len(fields.intersection(_TELLING_FIELDS)) >= 2:
        return "decision_record"
    return None


def body_places(row: Row) -> list[Steps]:
    """Where, one or two keys down, a row holds a provider's response."""
    places: list[Steps] = []
    for key, value in row.items():
        if inner := _object(value):
            if key != "error" and _is_body(inner):
                places.append((key,))
            places += [(key, name) for name in ("body", "message") if _is_body(_object(inner.get(name)))]
    return places


def _tool_export(keys: Row) -> str | None:
    if "calltype" in keys and keys.keys() & {"responsecost", "spend", "starttime"}:
        return "litellm"
    has_span_id = keys.keys() & {"spanid", "contextspanid"} or "span_id" in _object(keys.get("context"))
    if has_span_id and any(key.startswith("attributes") for key in keys):
        return "spans"
    return "langfuse" if {"traceid", "type", "starttime"} <= keys.keys() else None


def _is_stream_event(keys: Row) -> bool:
    choice = _first(keys.get("choices"))
    is_chunk = keys.get("object") == "chat.completion.chunk" or choice.get("delta") is not None
    return (is_chunk and not choice.get("message")) or str(keys.get("type")).startswith(_STREAM_EVENTS)


def _is_batch_line(keys: Row) -> bool:
    if "customid" in keys:
        failed = "response" in keys and not keys["response"] and "error" in keys and len(keys) <= 4
        return failed or "body" in _object(keys.get("response")) or "type" in _object(keys.get("result"))
    answered = keys.keys() & {"response", "error", "status"}
    return bool(answered) and ("processedtime" in keys or ("key" in keys and keys.keys() <= _GEMINI_BATCH_KEYS))


def _is_body(row: Row) -> bool:
    keys = {squashed(key): value for key, value in row.items() if value is not None}
    return bool(
        {squashed(key) for key in _first(keys.get("choices"))} & {"finishreason", "message"}
        or keys.keys() & {"promptfeedback", "donereason"}
        or {"model", "createdat", "done"} <= keys.keys()
        or {squashed(key) for key in _first(keys.get("candidates"))} & {"finishreason", "content"}
        or {"usagemetadata", "modelversion"} <= keys.keys()
        or keys.get("object") in ("response", "chat.completion", "text_completion")
        or (keys.get("type") == "message" and keys.keys() & {"stopreason", "usage"})
        or ("stopreason" in keys and keys.keys() & {"usage", "content", "output"})
        or (_object(keys.get("error")) and keys.keys() <= {"error", "type", "requestid"})
    )


def _are_gemini_chunks(rows: Sequence[Row]) -> bool:
    """Gemini's chunks have the shape of its responses, but for repeating an id before the reason comes."""

    def is_unfinished(row: Row) -> bool:
        candidate = _first(row.get("candidates"))
        return bool(candidate) and not (candidate.get("finishReason") or candidate.get("finish_reason"))

    def identity(row: Row) -> object:
        return row.get("responseId") or row.get("response_id")

    continued = sum(is_unfinished(one) and identity(one) == identity(other) for one, other in pairwise(rows))
    return 4 * continued >= len(rows)


def _object(value: object) -> dict[str, Any]:
    value = decoded(value) if isinstance(value, str) and "{" in value else value
    return value if isinstance(value, dict) else {}


def _first(value: object) -> dict[str, Any]:
    value = decoded(value)
    return _object(value[0]) if isinstance(value, list) and value else {}
