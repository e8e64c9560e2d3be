"""Cohere's Chat, whose one reason is at the top."""

from audit.endings.bodies.body import Choice, Choices
from audit.endings.bodies.values import Object, as_object, has


def choices(body: Object) -> Choices | None:
    reason = body.get("finish_reason")
    if reason is None:
        return None
    is_response = has(body, "generation_id") or (has(body, "id") and has(as_object(body.get("message")), "role"))
    return (Choice(0, reason),) if is_response else None
