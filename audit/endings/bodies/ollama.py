"""Ollama's own API."""

from audit.endings.bodies.body import Choice, Choices
from audit.endings.bodies.values import Object, as_object, has, objects


def choices(body: Object) -> Choices | None:
    if has(body, "done_reason"):
        is_response = has(body, "done", "eval_count")
    else:
        is_response = has(body, "done") and has(body, "model") and has(body, "created_at")
    if not is_response:
        return None
    # A turn that ends in a tool call says "stop".
    calls_a_tool = objects(as_object(body.get("message")).get("tool_calls"))
    return (Choice(0, body.get("done_reason"), "tool_call" if calls_a_tool else None),)


def is_chunk(body: Object) -> bool:
    return body.get("done") is False and has(body, "model") and not has(body, "eval_count")
