"""Gemini and Vertex: camelCase from the wire, snake_case from the SDK."""

from audit.endings.bodies.body import Choice, Choices
from audit.endings.bodies.values import Object, as_number, as_object, either, has, index_of, objects


def choices(body: Object) -> Choices | None:
    candidates = objects(body.get("candidates"))
    is_signed = has(body, "usageMetadata", "usage_metadata") and has(body, "modelVersion", "model_version")
    if candidates and (is_signed or _is_candidate(candidates[0])):
        return tuple(_choice(candidate, place) for place, candidate in enumerate(candidates))
    if (reason := block_reason(body)) is not None:
        # Block reasons are numbered apart from finish reasons, so a number is not kept as a reason.
        number = as_number(reason)
        is_unspecified = number == 0 or (isinstance(reason, str) and "UNSPECIFIED" in reason)
        return (Choice(0, reason if number is None else None, None if is_unspecified else "restricted"),)
    return (Choice(0, None),) if is_signed else None


def block_reason(body: Object) -> object:
    return either(as_object(either(body, "promptFeedback", "prompt_feedback")), "blockReason", "block_reason")


def _is_candidate(candidate: Object) -> bool:
    return has(candidate, "finishReason", "finish_reason") or has(as_object(candidate.get("content")), "parts", "role")


def _choice(candidate: Object, place: int) -> Choice:
    parts = objects(as_object(candidate.get("content")).get("parts"))
    # Gemini says STOP when it hands off to a function.
    calls = any(as_object(either(part, "functionCall", "function_call")).get("name") for part in parts)
    reason = either(candidate, "finishReason", "finish_reason")
    return Choice(index_of(candidate, place), reason, "tool_call" if calls else None)
