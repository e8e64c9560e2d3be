"""Bedrock's Converse."""

from audit.endings.bodies.body import Choice, Choices
from audit.endings.bodies.values import Object, as_object, has


def choices(body: Object) -> Choices | None:
    reason = body.get("stopReason")
    if reason is None:
        return None
    is_response = has(as_object(body.get("output")), "message") or has(as_object(body.get("usage")), "outputTokens")
    return (Choice(0, reason),) if is_response else None


def guardrail_intervened(body: Object) -> bool:
    """Whether a guardrail blocked it. InvokeModel logs that beside the model's reason, which may still be end_turn."""
    return body.get("amazon-bedrock-guardrailAction") == "INTERVENED"
