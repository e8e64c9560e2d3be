"""Anthropic's Messages, also as Bedrock and Vertex serve them."""

from audit.endings.bodies.body import Choice, Choices
from audit.endings.bodies.values import Object, as_object, has


def choices(body: Object) -> Choices | None:
    counts = has(as_object(body.get("usage")), "input_tokens", "output_tokens")
    reason = body.get("stop_reason")
    if body.get("type") == "message":  # a conversation's earlier turns have this type too
        is_response = body.get("role") != "user" and (counts or reason is not None)
    else:
        is_response = reason is not None and (counts or isinstance(body.get("content"), list))
    return (Choice(0, reason),) if is_response else None
