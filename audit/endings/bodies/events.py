"""One event of a stream, whoever sent it: what it adds to a response, and how to tell which response that is."""

import base64
import json
from dataclasses import dataclass, replace
from typing import Any

from audit.endings.bodies import (
    bedrock,
    bedrock_native,
    chat,
    gemini,
    interactions,
    llamacpp,
    ollama,
    read_body,
    vercel,
    with_usual_names,
)
from audit.endings.bodies.body import Body, Choice
from audit.endings.bodies.errors import is_error
from audit.endings.bodies.usage import INVOCATION_METRICS
from audit.endings.bodies.values import Object, as_object, either, first, has, is_blank, objects, starts_with

_NO_ENDING = (Choice(0, None),)
_EMPTY = Body(choices=_NO_ENDING)
_ANTHROPIC_TYPES = ("content_block_start", "content_block_delta", "content_block_stop", "message_delta", "message_stop")
_COHERE_TYPES = (
    *("message-start", "message-end", "tool-plan-delta", "citation-start", "citation-end"),
    *(f"{part}-{phase}" for part in ("content", "tool-call") for phase in ("start", "delta", "end")),
)
_VERCEL_STARTS, _VERCEL_ENDS = ("start-step", "step-start", "stream-start"), ("finish-step", "step-finish", "finish")
_VERCEL_DELTAS = ("text-delta", "reasoning-delta", "tool-input-delta")
_RESPONSE_ENDS = ("response.completed", "response.incomplete", "response.failed", "response.done")
_FROM_THE_CLIENT = ("response.create", "response.cancel")
_SESSION_TYPES = ("session.", "conversation.", "rate_limits.", "input_audio_buffer.", "output_audio_buffer.", "error")
_INTERACTION_ENDS = ("interaction.completed", "interaction.complete", "interaction.cancelled")
_INTERACTION_STARTS = ("interaction.created", "interaction.start")
_INTERACTION_PARTS = tuple(f"{part}.{phase}" for part in ("step", "content") for phase in ("start", "delta", "stop"))
_CONVERSE_EVENTS = ("messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop")
_CONVERSE_FAILURES = (
    *("modelStreamErrorException", "modelTimeoutException", "internalServerException", "throttlingException"),
    *("validationException", "serviceUnavailableException"),
)
_KEYS_OF_AN_ERROR = frozenset({"error", "error_type", "type", "request_id", "requestId", "user_id"})
_SIGNS = frozenset({
    "type", "event_type", "choices", "object", "done", "stop", "metadata", "chunk", INVOCATION_METRICS,
    *_CONVERSE_EVENTS, *_CONVERSE_FAILURES, *bedrock_native.SIGNS,
})  # fmt: skip


@dataclass(frozen=True, slots=True)
class Event:
    body: Body = _EMPTY
    family: str = ""  # streams of different families are never one response
    id: str | None = None  # may be blank; None for an event that belongs to the response before it
    size: int = 0  # bytes of output
    is_start: bool = False
    is_end: bool = False
    has_role: bool = False
    is_text: bool = False  # of the old Completions API, whose last chunk looks like a whole body
    is_aside: bool = False  # it says too little to be a response by itself
    has_partial_input: bool = False
    is_summary: bool = False  # it repeats the ending of the response before it, and sums the tokens of several


_ASIDE = Event(is_aside=True)


def read_event(value: Object) -> Event | None:
    """Read an object that occurs only in streams."""
    if value.keys().isdisjoint(_SIGNS):
        return None
    event = _typed(value) or _chunk(value) or _interaction(value) or _converse(value) or _token(value)
    return event and _with_invocation(event, value)


def read_piece(value: Object) -> Event | None:
    """Read an object that could be either a whole response or a piece of a stream."""
    body = read_body(value)
    is_failure = value.get("type") == "error" or (value.keys() <= _KEYS_OF_AN_ERROR and is_error(value.get("error")))
    if is_failure or value.get("object") == "error":
        return _failure(value)
    if has(value, "usage") and (value.get("choices") == [] or len(value) == 1):
        return _usage(value)
    candidates = objects(value.get("candidates"))
    if body is None:
        return _usage(value, "gemini") if has(value, "usageMetadata") else None
    if gemini.choices(value):
        if not candidates and gemini.block_reason(value) is not None:
            return Event(body, "gemini", _id(body), is_start=True, is_end=True)
        contents = (as_object(candidate.get("content")) for candidate in candidates)
        size = _size(*(part.get("text") for content in contents for part in objects(content.get("parts"))))
        return Event(body, "gemini", _id(body), size) if candidates else _usage(value, "gemini")
    if chat.choices(value):
        return _chat_event(value, body)
    return _line(value, body) or Event(body, "whole", _id(body), is_start=True, is_end=True)


def read_loosely(value: Object) -> Event | None:
    """Read an item of a list that is known to be a stream. Bedrock's events may have lost their wrapper there."""
    if event := read_event(value) or read_piece(value):
        return event
    reason = either(value, "stopReason", "stop_reason", "finish_reason", "completionReason")
    if reason is None and not has(value, "usage", "metrics", "delta"):
        return _with_invocation(_ASIDE, value) if bedrock.guardrail_intervened(value) else None
    body = with_usual_names(value, (Choice(0, reason),))
    size = _size(as_object(value.get("delta")).get("text"))
    return _with_invocation(Event(body, size=size, is_end=body.latency is not None), value)


def _typed(value: Object) -> Event | None:
    kind = value.get("type")
    if not isinstance(kind, str):
        return None
    if kind in ("done", "ping") and len(value) == 1:
        return Event(is_end=kind == "done", is_aside=True)
    if kind == "message_start":
        message = as_object(value.get("message"))
        if "stopReason" in message or not has(message, "id", "type", "usage", "model"):  # pi has such a type too
            return None
        # The first event has the whole input, and a placeholder for the output.
        body = replace(with_usual_names(message, (Choice(0, message.get("stop_reason")),)), output=None)
        return Event(body, "anthropic", _id(body), is_start=True)
    if kind in _ANTHROPIC_TYPES:
        delta = as_object(value.get("delta"))
        if kind == "message_delta":
            return Event(with_usual_names(value, (Choice(0, delta.get("stop_reason")),)), has_partial_input=True)
        is_end = kind == "message_stop"
        return Event(size=_size(*map(delta.get, ("text", "partial_json", "thinking"))), is_end=is_end, is_aside=is_end)
    if kind in _COHERE_TYPES and has(value, "delta", "index", "id"):
        return _cohere_event(kind, value)
    if kind in (*_VERCEL_STARTS, *_VERCEL_DELTAS, *_VERCEL_ENDS):
        return _vercel_event(kind, value)
    if kind.startswith("response.") and kind not in _FROM_THE_CLIENT:
        return _response_event(kind, value)
    if kind == "error" and has(value, "sequence_number"):
        return _failure(value)
    # A Realtime session outlives its errors; if one ends a response, response.done says so.
    return _ASIDE if has(value, "event_id") and kind.startswith(_SESSION_TYPES) and _is_realtime(kind, value) else None


def _cohere_event(kind: str, value: Object) -> Event:
    delta = as_object(value.get("delta"))
    if kind == "message-start":
        body = replace(_EMPTY, id=value.get("id"), provider="cohere")
        return Event(body, "cohere", _id(body), is_start=True)
    if kind == "message-end":
        return Event(with_usual_names(delta, (Choice(0, delta.get("finish_reason")),)), is_end=True)
    message = as_object(delta.get("message"))
    arguments = as_object(as_object(message.get("tool_calls")).get("function")).get("arguments")
    return Event(size=_size(*map(as_object(message.get("content")).get, ("text", "thinking")), arguments))


def _vercel_event(kind: str, value: Object) -> Event | None:
    """A part of `fullStream` or of the UI's stream. OpenCode's stored parts have such types too, and other keys."""
    if kind in _VERCEL_DELTAS:
        size = _size(either(value, "text", "delta", "textDelta"))
        return Event(family="vercel", id="", size=size) if has(value, "id", "textDelta") else None
    is_bare = len(value) == 1 and kind != "step-start"
    if not (is_bare or has(value, "finishReason", "request", "warnings")):
        return None
    is_start = kind in _VERCEL_STARTS
    return Event(
        vercel.fields(value), "vercel", "", is_start=is_start, is_end=not is_start, is_summary=kind == "finish"
    )


def _is_realtime(kind: str, value: Object) -> bool:
    return starts_with(value.get("event_id"), "event_") and (kind != "error" or has(value, "error"))


def _response_event(kind: str, value: Object) -> Event:
    response = as_object(value.get("response"))
    body = (read_body({"object": "response", **response}) if response else None) or _EMPTY
    own_id = first(body.id, value.get("response_id"))
    return Event(
        body,
        "responses",
        None if is_blank(own_id) else str(own_id),
        _size(value.get("delta")) if kind.endswith(".delta") else 0,
        is_start=kind == "response.created",
        is_end=kind in _RESPONSE_ENDS,
    )


def _chunk(value: Object) -> Event | None:
    listed = value.get("choices")
    if not isinstance(listed, list) and not chat.is_chunk(value):
        return None
    if not listed:
        is_preamble = has(value, "prompt_filter_results", "prompt_annotations")  # Azure's
        return _usage(value) if is_preamble or value.get("object") == "chat.completion.chunk" else None
    choice = as_object(listed[0]) if isinstance(listed, list) else {}
    if has(choice, "message") and "text" not in choice and value.get("object") != "chat.completion.chunk":
        return None
    # Azure's filter comments on the response before it, under a blank id.
    is_comment = (
        is_blank(value.get("id"))
        and ("content_filter_offsets" in choice or "content_filter_results" in choice)
        and not has(choice, "message")
        and not choice.get("text")
        and not any(as_object(choice.get("delta")).values())
    )
    # Parquet gives a null reason to a whole response that had none, so a piece must also name itself.
    is_named = has(value, "id", "object")
    is_unended = "finish_reason" in choice and is_blank(choice["finish_reason"])
    is_text = is_named and has(choice, "text") and is_unended and not has(value, "usage")
    if not (is_comment or is_text or chat.is_chunk(value) or value.get("object") == "chat.completion.chunk"):
        return None
    body = with_usual_names(value, chat.choices({**value, "object": "chat.completion.chunk"}) or _NO_ENDING)
    return Event(Body(choices=body.choices), is_aside=True) if is_comment else _chat_event(value, body)


def _chat_event(value: Object, body: Body) -> Event:
    size, has_role = 0, False
    for choice in objects(value.get("choices")):
        delta = as_object(choice.get("delta"))
        arguments = (as_object(call.get("function")).get("arguments") for call in objects(delta.get("tool_calls")))
        size += _size(choice.get("text"), *map(delta.get, ("content", "reasoning", "reasoning_content")), *arguments)
        has_role = has_role or has(delta, "role")
    is_text = any("text" in choice for choice in objects(value.get("choices")))
    return Event(body, "chat", _id(body), size, has_role=has_role, is_text=is_text)


def _usage(value: Object, family: str = "chat") -> Event:
    body = with_usual_names(value, _NO_ENDING)
    if body.error is None and body.input is None and body.output is None:
        return _ASIDE
    return Event(body, family, _id(body) or None, is_aside=body.error is None)


def _failure(value: Object) -> Event:
    error = value.get("error")
    return Event(replace(_EMPTY, error=error if is_error(error) else {"code": value.get("code")}))


def _interaction(value: Object) -> Event | None:
    kind = value.get("event_type")
    if kind in _INTERACTION_PARTS and has(value, "index"):
        delta = as_object(value.get("delta"))
        return Event(size=_size(*map(delta.get, ("text", "arguments")), as_object(delta.get("content")).get("text")))
    if kind == "error" and has(as_object(value.get("error")), "code", "message") and len(value) <= 3:
        return _failure(value)
    if not starts_with(kind, "interaction.") or not has(value, "interaction", "interaction_id"):
        return None
    interaction = as_object(value.get("interaction")) or {
        "id": value.get("interaction_id"),
        "status": value.get("status"),
    }
    body = interactions.fields(interaction)
    is_start = kind in _INTERACTION_STARTS
    return Event(body, "interactions", _id(body) or None, is_start=is_start, is_end=kind in _INTERACTION_ENDS)


def _converse(value: Object) -> Event | None:
    if len(value) > 3:
        return None
    for name in _CONVERSE_FAILURES:
        if name in value and value[name] is not None:
            return _failure({"code": name[0].upper() + name[1:]})
    if has(value, *_CONVERSE_EVENTS):
        delta = as_object(as_object(value.get("contentBlockDelta")).get("delta"))
        texts = (
            as_object(delta.get(key)).get(text) for key, text in (("toolUse", "input"), ("reasoningContent", "text"))
        )
        body = Body(provider="bedrock", choices=(Choice(0, as_object(value.get("messageStop")).get("stopReason")),))
        size = _size(delta.get("text"), *texts)
        return Event(body, "converse", "", size, is_start=has(value, "messageStart"), is_end=has(value, "messageStop"))
    metadata = as_object(value.get("metadata"))
    if has(as_object(metadata.get("usage")), "outputTokens") and all(
        key == "metadata" or starts_with(key, "amazon-bedrock-") for key in value
    ):
        return Event(with_usual_names(metadata, _NO_ENDING), is_end=True, is_aside=True)
    return _unwrapped(as_object(value.get("chunk")).get("bytes")) if len(value) == 1 else None


def _unwrapped(payload: object) -> Event | None:
    """InvokeModel's stream wraps each of the model's events: as base64 on the wire, as JSON from boto3."""
    if not isinstance(payload, str):
        return None
    try:
        inner = as_object(json.loads(payload if payload.startswith("{") else base64.b64decode(payload)))
    except (ValueError, RecursionError):
        return None
    return None if "chunk" in inner else read_loosely(inner)


def _token(value: Object) -> Event | None:
    is_invoked = has(value, INVOCATION_METRICS)  # only a stream's last event has them
    if (
        is_invoked
        or ollama.is_chunk(value)
        or llamacpp.is_token(value)
        or not value.keys().isdisjoint(bedrock_native.SIGNS)
    ):
        body = read_body(value)
        if body and (body.is_chunk or is_invoked):
            return _chat_event(value, body) if has(value, "choices") else _line(value, body)
    return _ASIDE if is_invoked and len(value) == 1 else None


def _line(value: Object, body: Body) -> Event | None:
    """An event of a stream that has no ids, and whose last line looks like a whole body, such as Ollama's."""
    if ollama.choices(value):
        family = f"ollama {body.model}"
    elif body.provider == "llamacpp":
        family = "llamacpp"
    elif bedrock_native.read(value):
        family = "invoked"
    else:
        return None
    holders = (value, as_object(value.get("message")), *objects(either(value, "outputs", "generations")))
    keys = ("content", "response", "thinking", "generation", "completion", "outputText", "text")
    return Event(body, family, "", _size(*(it.get(key) for it in holders for key in keys)), is_end=not body.is_chunk)


def _with_invocation(event: Event, value: Object) -> Event:
    """Bedrock adds its own keys to any model's events."""
    if bedrock.guardrail_intervened(value):
        choices = tuple(replace(choice, hint="restricted") for choice in event.body.choices)
        event = replace(event, body=replace(event.body, choices=choices))
    if not has(value, INVOCATION_METRICS):
        return event
    told = with_usual_names(value, _NO_ENDING)
    body = replace(event.body, input=told.input, output=told.output, latency=told.latency)
    return replace(event, body=body, is_end=True, has_partial_input=True)


def _id(body: Body) -> str:
    return "" if is_blank(body.id) else str(body.id)


def _size(*texts: Any) -> int:
    return sum(len(text.encode(errors="replace")) for text in texts if isinstance(text, str))
