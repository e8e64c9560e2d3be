"""Ollama's own API."""

from audit.endings.bodies.body import Choice, Choices
from audit.endings.bodies.values import Object, has


def choices(body: Object) -> Choices | None:
    if has(body, "done_reason"):
        is_response = has(body, "done", "eval_count")
    else:
        is_response = has(body, "done") and has(body, "model") and has(body, "created_at")
    return (Choice(0, body.get("done_reason")),) if is_response else None


def is_chunk(body: Object) -> bool:
    return body.get("done") is False and has(body, "model") and not has(body, "eval_count")
