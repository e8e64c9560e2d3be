"""Reads a provider's response, whoever made it.

Each provider's module has ``choices``, which gives the endings of a body of that shape, and None for any other.
A shape that has its own names for everything has ``read`` instead, which gives the whole body.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from audit.endings.bodies import (
    anthropic,
    bedrock,
    bedrock_native,
    chat,
    cohere,
    errors,
    gemini,
    inspect_ai,
    interactions,
    langchain,
    llamacpp,
    ollama,
    openai_dotnet,
    pi,
    pydantic_ai,
    responses,
    spring_ai,
    vercel,
)
from audit.endings.bodies.body import Body, Choice, Choices
from audit.endings.bodies.usage import INVOCATION_METRICS, token_counts
from audit.endings.bodies.values import Object, as_number, as_object, either, first, has, objects, starts_with

__all__ = ["Body", "Choice", "read_body"]

# Every body has one of these keys, and most other objects have none.
_USUAL_SIGNS = frozenset({
    "object", "choices", "candidates", "promptFeedback", "prompt_feedback", "usageMetadata", "usage_metadata", "usage",
    "stop_reason", "stopReason", "done", "done_reason", "finish_reason", "error",
})  # fmt: skip
_OWN_SHAPES = (
    *(langchain, inspect_ai, pi, pydantic_ai, vercel, spring_ai, openai_dotnet),
    *(interactions, llamacpp, bedrock_native),
)
_SIGNS = _USUAL_SIGNS.union(*(module.SIGNS for module in _OWN_SHAPES))
_READERS = tuple(module.choices for module in (chat, gemini, responses, anthropic, bedrock, ollama, cohere, errors))


def read_body(value: Mapping[str, Any]) -> Body | None:
    """What an audit needs of a response, or None if the object is no provider's response."""
    if value.keys().isdisjoint(_SIGNS) and not starts_with(value.get("id"), "resp_"):
        return None
    body = _in_own_shape(value) or _in_usual_shape(value)
    if body and bedrock.guardrail_intervened(value):
        return replace(body, choices=tuple(replace(choice, hint="restricted") for choice in body.choices))
    return body


def _in_own_shape(value: Object) -> Body | None:
    for read in _own_readers(tuple(value)):
        if body := read(value):
            return body
    return None


@lru_cache(maxsize=4096)
def _own_readers(keys: tuple[str, ...]) -> list[Callable[[Object], Body | None]]:
    return [module.read for module in _OWN_SHAPES if not {*keys}.isdisjoint(module.SIGNS)]


def _in_usual_shape(value: Object) -> Body | None:
    for read in _READERS:
        if choices := read(value):
            return with_usual_names(value, choices)
    return None


def with_usual_names(value: Object, choices: Choices) -> Body:
    """The fields that providers name alike, of a body or of a stream's event."""
    input_units, output_units, reasoning_units = token_counts(value)
    cap, usage = value.get("max_output_tokens"), as_object(value.get("usage"))
    return Body(
        id=either(value, "id", "responseId", "response_id"),
        time=either(value, "created", "created_at", "createTime", "create_time"),
        model=either(value, "model", "modelVersion", "model_version"),
        provider=first(value.get("provider"), _provider(value, usage)),
        choices=choices,
        input=input_units,
        output=output_units,
        reasoning=reasoning_units,
        cap=None if cap == "inf" else cap,
        latency=_latency(value, usage),
        error=errors.error_in(value),
        cost=as_number(usage.get("cost")),
        is_chunk=chat.is_chunk(value) or ollama.is_chunk(value),
        is_embedding=chat.is_embedding(value),
    )


def _provider(body: Object, usage: Object) -> str | None:
    id = body.get("id")
    if "x_groq" in body and has(as_object(body["x_groq"]), "id"):
        return "groq"
    if starts_with(id, "msg_bdrk_") or has(usage, "outputTokens"):
        return "bedrock"
    if starts_with(id, "msg_vrtx_") or has(body, "createTime", "create_time"):
        return "vertex"
    if body.get("type") == "message":
        return "anthropic"
    if objects(body.get("candidates")) or gemini.block_reason(body) is not None:
        return "gemini"
    return "ollama" if has(body, "done_reason") else None


def _latency(body: Object, usage: Object) -> Any:
    for key, name in (("metrics", "latencyMs"), (INVOCATION_METRICS, "invocationLatency")):
        if key in body and (logged := as_object(body[key]).get(name)) is not None:
            return logged
    start, end = as_number(body.get("created_at")), as_number(body.get("completed_at"))
    if start is not None and end is not None:
        return 1e3 * end - 1e3 * start
    if nanoseconds := as_number(body.get("total_duration")):  # Ollama's
        return nanoseconds / 1e6
    seconds = as_number(usage.get("total_time"))
    return None if seconds is None else 1e3 * seconds
