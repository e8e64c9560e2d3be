"""Token counts. Gateways put one maker's usage in another's body, so every name is tried on every body."""

from typing import Any

from audit.endings.bodies.values import Object, as_number, as_object, either, first

INVOCATION_METRICS = "amazon-bedrock-invocationMetrics"
_OF_GEMINI = ("usageMetadata", "usage_metadata")


def token_counts(body: Object) -> tuple[Any, Any, Any]:
    """Input with cached tokens, output with reasoning, and reasoning."""
    usage = as_object(body.get("usage"))
    prompt, completion, reasoning = _of_chat(usage, body.get("model"))
    if prompt is not None and completion is not None and body.keys().isdisjoint(_OF_GEMINI):  # as most bodies are
        return prompt, completion, first(reasoning, _thinking(usage))
    gemini = as_object(either(body, *_OF_GEMINI))
    thoughts = either(gemini, "thoughtsTokenCount", "thoughts_token_count")
    cohere = as_object(either(usage or as_object(body.get("meta")), "tokens", "billed_units"))
    invocation = as_object(body.get(INVOCATION_METRICS))
    # Anthropic and Converse count cached input apart, and Gemini counts thoughts apart.
    input_units = first(
        prompt,
        total(*map(usage.get, ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"))),
        total(*map(usage.get, ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"))),
        either(gemini, "promptTokenCount", "prompt_token_count"),
        body.get("prompt_eval_count"),
        cohere.get("input_tokens"),
        total(*map(invocation.get, ("inputTokenCount", "cacheReadInputTokenCount", "cacheWriteInputTokenCount"))),
    )
    output_units = first(
        completion,
        either(usage, "output_tokens", "outputTokens"),
        body.get("eval_count"),
        total(either(gemini, "candidatesTokenCount", "candidates_token_count"), thoughts),
        cohere.get("output_tokens"),
        invocation.get("outputTokenCount"),
    )
    return input_units, output_units, first(reasoning, _thinking(usage), thoughts)


def _of_chat(usage: Object, model: object) -> tuple[Any, Any, Any]:
    """xAI and Gemini leave reasoning out of `completion_tokens`, which shows in the total."""
    prompt, completion = usage.get("prompt_tokens"), usage.get("completion_tokens")
    reasoning = as_object(usage.get("completion_tokens_details")).get("reasoning_tokens")
    whole, known = as_number(usage.get("total_tokens")), as_number(prompt)
    if whole is None or known is None or (unlisted := whole - known - (as_number(completion) or 0)) <= 0:
        return prompt, completion, reasoning
    if not as_number(reasoning) and "gemini" in str(model):
        reasoning = unlisted  # its OpenAI-compatible API shows thinking only so
    return prompt, total(completion, reasoning) if unlisted == as_number(reasoning) else completion, reasoning


def _thinking(usage: Object) -> Any:
    return either(as_object(usage.get("output_tokens_details")), "reasoning_tokens", "thinking_tokens")


def total(count: Any, *others: Any) -> Any:
    """The sum of the counts, leaving out any that are missing."""
    for other in others:
        if count is None:
            count = other
        elif (more := as_number(other)) and (so_far := as_number(count)) is not None:
            count = so_far + more
    return count
