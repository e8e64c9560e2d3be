"""Inspect AI's ModelOutput: OpenAI's choices, with reasons and counts of its own."""

from audit.endings.bodies import chat
from audit.endings.bodies.body import Body
from audit.endings.bodies.errors import error_in
from audit.endings.bodies.usage import total
from audit.endings.bodies.values import Object, as_number, as_object, has, objects

SIGNS = ("choices",)


def read(body: Object) -> Body | None:
    usage = as_object(body.get("usage"))
    if has(body, "object", "id") or has(usage, "prompt_tokens") or not has(body, "model"):
        return None
    listed = objects(body.get("choices"))
    if not listed or chat.stop_reason(listed[0]) is None or not (choices := chat.choices(body)):
        return None
    seconds = as_number(body.get("time"))
    return Body(
        id=body.get("response_id"),
        model=body.get("model"),
        choices=choices,
        input=total(*map(usage.get, ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write"))),
        output=usage.get("output_tokens"),
        reasoning=usage.get("reasoning_tokens"),
        latency=None if seconds is None else 1e3 * seconds,
        error=error_in(body),
        cost=usage.get("total_cost"),
    )
