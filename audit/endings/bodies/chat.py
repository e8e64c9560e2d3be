"""OpenAI's Chat Completions, and the many servers and gateways that speak it."""

from audit.endings.bodies.body import Choice, Choices
from audit.endings.bodies.errors import is_error
from audit.endings.bodies.values import Object, as_object, has, index_of, is_blank, objects

_CHUNK = "chat.completion.chunk"
_OBJECTS = ("chat.completion", "text_completion", _CHUNK)
_HINT_OF = (
    *(("length", "limit"), ("content_filter", "restricted"), ("content-filter", "restricted")),
    *(("error", "errored"), ("tool_calls", "tool_call"), ("tool-calls", "tool_call")),
)


def choices(body: Object) -> Choices | None:
    listed = objects(body.get("choices"))
    if is_merged_stream(body):
        return (_choice(body, 0),)
    if body.get("object") in _OBJECTS or is_embedding(body) or (listed and _is_choice(listed[0], body)):
        return tuple(map(_choice, listed, range(len(listed)))) or (Choice(0, None),)
    return None


def is_chunk(body: Object) -> bool:
    choice = next(iter(objects(body.get("choices"))), {})
    if has(choice, "message"):
        return False
    return has(choice, "delta") or (body.get("object") == _CHUNK and not is_merged_stream(body))


def is_merged_stream(body: Object) -> bool:
    """The `llm` tool merges a stream's chunks into one object, with the choice's keys at the top."""
    return body.get("object") in _OBJECTS and not has(body, "choices") and has(body, "finish_reason", "content")


def is_embedding(body: Object) -> bool:
    # A list of models or of files also has the object type "list", so the other keys must show an embedding.
    return body.get("object") in ("list", "embedding") and has(body, "model") and has(body, "usage", "data")


def _is_choice(choice: Object, body: Object) -> bool:
    if "finish_reason" in choice or "native_finish_reason" in choice:
        return True
    if has(choice, "text") and (has(body, "model") or "stop_reason" in choice):  # some servers give no reason at all
        return True
    return any(has(as_object(choice.get(key)), "role", "content") for key in ("message", "delta"))


def _choice(choice: Object, place: int) -> Choice:
    reason = choice.get("native_finish_reason")
    if is_blank(reason):
        reason = as_object(choice.get("provider_specific_fields")).get("native_finish_reason")
    if is_blank(reason):
        reason = choice.get("finish_reason")
    return Choice(index_of(choice, place), stop_reason(choice) if reason is None else reason, _hint(choice))


def stop_reason(choice: Object) -> str | None:
    """The reason, where a server calls it `stop_reason`.

    Beside a finish reason, vLLM uses that key for the stop token.
    """
    reason = choice.get("stop_reason")
    return reason if isinstance(reason, str) and "finish_reason" not in choice else None


def _hint(choice: Object) -> str | None:
    message = as_object(choice.get("message"))
    if message.get("refusal"):
        return "restricted"
    # OpenRouter's translation of a native reason is evidence. LiteLLM's is not: it calls a paused turn "length".
    native, translated = choice.get("native_finish_reason"), choice.get("finish_reason")
    if not is_blank(native) and native != translated:
        for word, hint in _HINT_OF:
            if translated == word:
                return hint
    if is_error(choice.get("error")):
        return "errored"
    # A tool call that the request forced ends with "stop".
    calls = objects(message.get("tool_calls")) or as_object(message.get("function_call")).get("name")
    return "tool_call" if calls or translated == "tool_calls" else None
