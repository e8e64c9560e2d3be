"""Reads a provider's response, whoever made it. ``queries/formats/_bodies.sql`` gives the same answers.

Each provider's module has ``choices``, which gives the endings of a body of that shape, and None for any other.
"""

from collections.abc import Mapping
from typing import Any

from audit.endings.bodies import anthropic, bedrock, chat, cohere, errors, gemini, ollama, responses
from audit.endings.bodies.body import Body, Choice
from audit.endings.bodies.usage import token_counts
from audit.endings.bodies.values import Object, as_number, as_object, either, first, has, objects, starts_with

__all__ = ["Body", "Choice", "read_body"]

_READERS = tuple(module.choices for module in (chat, gemini, responses, anthropic, bedrock, ollama, cohere, errors))
# Every body has one of these keys, and most other objects have none.
_SIGNS = frozenset({
    "object", "choices", "candidates", "promptFeedback", "prompt_feedback", "usageMetadata", "usage_metadata", "usage",
    "stop_reason", "stopReason", "done", "done_reason", "finish_reason", "error",
})  # fmt: skip


def read_body(value: Mapping[str, Any]) -> Body | None:
    """What an audit needs of a response, or None if the object is no provider's response."""
    if value.keys().isdisjoint(_SIGNS) and not starts_with(value.get("id"), "resp_"):
        return None
    for read in _READERS:
        if choices := read(value):
            break
    else:
        return None
    input_units, output_units, reasoning_units = token_counts(value)
    return Body(
        id=either(value, "id", "responseId", "response_id"),
        time=either(value, "created", "created_at", "createTime", "create_time"),
        model=either(value, "model", "modelVersion", "model_version"),
        provider=first(value.get("provider"), _provider(value)),
        choices=choices,
        input=input_units,
        output=output_units,
        reasoning=reasoning_units,
        cap=value.get("max_output_tokens"),
        latency=first(as_object(value.get("metrics")).get("latencyMs"), _latency(value)),
        error=errors.error_in(value),
        is_chunk=chat.is_chunk(value) or ollama.is_chunk(value),
        is_embedding=chat.is_embedding(value),
    )


def _provider(body: Object) -> str | None:
    if has(as_object(body.get("x_groq")), "id"):
        return "groq"
    if starts_with(body.get("id"), "msg_bdrk_") or has(as_object(body.get("usage")), "outputTokens"):
        return "bedrock"
    if starts_with(body.get("id"), "msg_vrtx_") or has(body, "createTime", "create_time"):
        return "vertex"
    if body.get("type") == "message":
        return "anthropic"
    if objects(body.get("candidates")) or gemini.block_reason(body) is not None:
        return "gemini"
    return "ollama" if has(body, "done_reason") else None


def _latency(body: Object) -> float | None:
    start, end = as_number(body.get("created_at")), as_number(body.get("completed_at"))
    if start is not None and end is not None:
        return 1e3 * end - 1e3 * start
    seconds = as_number(as_object(body.get("usage")).get("total_time"))
    return None if seconds is None else 1e3 * seconds
