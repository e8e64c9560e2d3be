"""The assistant's message of the pi agent, and of OpenClaw, which is built on it."""

from audit.endings.bodies.body import Body, Choice
from audit.endings.bodies.usage import total
from audit.endings.bodies.values import Object, as_object, has

SIGNS = ("stopReason",)
# OpenClaw writes its own notices into a transcript under these names.
_NO_MODELS = ("delivery-mirror", "gateway-injected")


def read(body: Object) -> Body | None:
    usage = as_object(body.get("usage"))
    if body.get("role") != "assistant" or body.get("model") in _NO_MODELS:
        return None
    if not has(usage, "input", "output") and (usage or not has(body, "provider", "api")):
        return None
    return Body(
        id=body.get("responseId"),
        time=body.get("timestamp"),
        model=body.get("model"),
        provider=body.get("provider"),
        choices=(Choice(0, body.get("stopReason")),),
        input=total(*map(usage.get, ("input", "cacheRead", "cacheWrite"))),
        output=usage.get("output"),
        error=body.get("errorMessage") or None,
        cost=as_object(usage.get("cost")).get("total"),
    )
