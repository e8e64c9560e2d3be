"""OpenAI's Responses, and those of its Realtime API."""

from audit.endings.bodies.body import Choice, Choices
from audit.endings.bodies.values import Object, as_object, either, first, has, objects, starts_with

_CALLS = (
    *("function_call", "custom_tool_call", "computer_call", "local_shell_call", "apply_patch_call"),
    "mcp_approval_request",
)


def choices(body: Object) -> Choices | None:
    if body.get("object") not in ("response", "realtime.response") and not (
        starts_with(body.get("id"), "resp_") and has(body, "status", "output")
    ):
        return None
    details = as_object(either(body, "incomplete_details", "status_details"))
    reason, status = details.get("reason"), body.get("status")
    if status == "failed":  # it has no reason of its own: its error code says what happened
        return (Choice(0, reason, "errored"),)
    output = objects(body.get("output"))
    if status is None and "incomplete_details" in body and output:  # some servers leave the status to its items
        status = output[-1].get("status")
    return (Choice(0, first(reason, status), _hint(output)),)


def _hint(output: list[Object]) -> str | None:
    if any(part.get("type") == "refusal" for item in output for part in objects(item.get("content"))):
        return "restricted"
    return "tool_call" if any(_awaits_the_caller(item, output) for item in output) else None


def _awaits_the_caller(item: Object, output: list[Object]) -> bool:
    kind = item.get("type")
    if kind == "tool_search_call":
        return item.get("execution") == "client"
    if kind == "shell_call":  # a hosted shell has run already, and its output is here too
        return item.get("call_id") not in [it.get("call_id") for it in output if it.get("type") == "shell_call_output"]
    return kind in _CALLS
