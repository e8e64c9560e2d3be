"""The words for each cause and each remedy. Their figures come from `audit.detection`."""

from audit.core.phrases import percent, sentences, to_two_digits
from audit.detection.calls.arrays import Condition, as_where
from audit.detection.incidents.causes import Cause, Remedy
from audit.render.names import slice_words

_CAUSES = {
    "context_window": "Input plus output fills a context window of {tokens:,} tokens.",
    "window_reason": "The provider reports a full context window.",
    "provider_errors": "The provider began to fail: {share} of its calls get an error, mostly HTTP {status}.",
    "fallback": "{share} of first attempts now fail, mostly with HTTP {status}, and their fallbacks are truncated.",
    "cap_fell": "The output cap ({parameter}) was lowered from {old:,} to {new:,} tokens.",
    "cap_set": (
        "Calls now ask for an output cap ({parameter}) of {new:,} tokens, which {passed} of responses used to pass."
    ),
    "clamp": "Responses stop at {new:,} tokens, though the calls ask for {requested:,}.",
    "unlogged_cap": (
        "Responses now stop at {new:,} tokens, a limit that is not in the log. Before, {passed} were longer."
    ),
    "time_limit": "The affected responses all stop after {seconds:,.1f} seconds, which suggests a timeout.",
    "reasoning": "The model spends about {share} of a truncated response's tokens on reasoning.",
    "probes": "Calls with a cap of one token began to arrive. They are probably health probes.",
    "new_slice": "Traffic moved to {condition}, which is new and has {share} of the calls, at a rate of {rate}.",
    "replaced": "Traffic moved from {replaced} to {condition}, which has a rate of {rate}.",
    "own_cap": "Calls from {condition} are new, and have always asked for a cap of {cap:,} tokens.",
    "traffic_mix": "Traffic moved to {condition}, from {share_before} to {share} of the calls. Its rate is {rate}.",
    "longer_inputs": "Inputs grew: a typical one went from {old:,.0f} to {new:,.0f} tokens.",
    "long_inputs": (
        "Very long inputs began to arrive: a truncated call has about {new:,.0f} tokens, against the usual {old:,.0f}."
    ),
    "runaway": "Truncated responses run to {tokens:,.0f} tokens, while finished ones stay under {longest:,.0f}.",
    "runaway_model": (
        "For {condition}, truncated responses run to {tokens:,.0f} tokens, "
        "while finished ones stay under {longest:,.0f}."
    ),
    "longer_outputs": "Responses grew: a typical one went from {old:,.0f} to {new:,.0f} tokens.",
    "longer_tail": "Long responses grew: the longest tenth now start at {new:,.0f} tokens, up from {old:,.0f}.",
    "more_at_cap": "More responses reach the same limit of {tokens:,.0f} tokens.",
    "short_of_cap": "Responses are truncated well short of the cap.",
    "unexplained": "The logs do not show why.",
    "relabelled": "Only the logging changed.",
}
_SHARES = ("share", "share_before", "passed", "rate")
_NO_CURE = " A larger cap will not help."
_ACTIONS = {
    "go_back": "set {parameter} back to {cap:,}.",
    "raise": "raise {parameter} from {present_cap:,} to {cap:,}.",
    "try": "raise {parameter} to about {cap:,} (an estimate).",
    "over_model_limit": (
        "responses need an estimated {need} tokens, but the model writes at most {cap:,}. "
        "With {parameter} at {cap:,}, ask for shorter output, continue in a second call, or use another model."
    ),
    "over_window": (
        "responses need an estimated {need} tokens, which with their input is more than the model's context window of "
        "{window:,}. Ask for shorter output, shorten the input, or use a model with a larger window."
    ),
    "enough": "keep the cap. It meets the target, as would any from {cap:,} tokens.",
    "keep": "keep the cap of {present_cap:,} tokens.",
    "no_cap": "the logs show no output cap. If you set one, about {cap:,} tokens would be enough.",
    "by_design": "keep the cap, since this route is capped by design.",
    "too_few": "there are too few responses to size a cap.",
    "log_tokens": (
        "a cap cannot be sized without the output token counts, and none was found. "
        "If the log has them under a name of its own, `audit init` finds it."
    ),
    "log_reasons": (
        "no stop reason was found, so a truncated response looks like a finished one. "
        "If the log has it under a name of its own, `audit init` finds it; otherwise, have it logged."
    ),
    "shorten_input": "shorten the input, or use a model with a larger context window." + _NO_CURE,
    "find_clamp": (
        "find the lower limit in the gateway, a proxy or the model's settings, and lift it. "
        "Raising {parameter} will not help."
    ),
    "find_limit": "look for another limit, such as a timeout or the context window." + _NO_CURE,
    "raise_timeout": "raise that timeout." + _NO_CURE,
    "find_loop": "look for a loop, such as repeated text. A larger cap would only cost more.",
    "check_provider": "check the provider's status, and retry these calls or send them elsewhere.",
    "exclude_probes": "leave them out with --exclude-probes.",
    "move_back": "find what changed for this traffic, and undo it.",
    "investigate": "look at the calls that were hit, and at what was deployed at that time.",
    "check_logging": "find what changed in the logging.",
}


def cause_words(cause: Cause) -> str:
    figures = {
        name: slice_words(as_where([value]))
        if isinstance(value, Condition)
        else percent(value)
        if name in _SHARES
        else value
        for name, value in cause.evidence.items()
    }
    if figures.get("earlier"):  # the cause is the first fall, and the later steps are told apart
        figures["new"] = cause.evidence["earlier"][0]
    swap = (
        figures["variant"] == "reasoning" and "replaced" in figures and "Traffic moved from {replaced} to {condition}."
    )
    return sentences(swap, _CAUSES[cause.evidence["variant"]]).format(**{"parameter": "max_tokens", **figures})


def range_words(need: tuple[int, int]) -> str:
    low, high = map(to_two_digits, need)
    return f"{low:,} to {high:,}" if low < high else f"about {high:,}"


def _action(remedy: Remedy) -> str:
    text = _ACTIONS[remedy.action].format(**vars(remedy) | {"need": remedy.need and range_words(remedy.need)})
    most = remedy.must_stream_above
    return sentences(
        text,
        most and f"Above {most:,}, Anthropic's SDK needs the call to stream, or to set a timeout.",
        remedy.is_unchecked and "Check that the model allows that much.",
    )


def remedy_words(remedy: Remedy, alternative: str | None = None) -> str:
    """``alternative`` is a cure that needs no larger cap, such as a rollback."""
    text = _action(remedy)
    text = (
        f"{alternative}, or {text}"
        if alternative and remedy.action in ("raise", "try", "over_model_limit", "over_window", "move_back")
        else text
    )
    is_confined = remedy.slice and remedy.cap and remedy.slice != (remedy.roll_back,)
    text = f"For {slice_words(as_where(remedy.slice))}, {text}" if is_confined else text[0].upper() + text[1:]
    is_raised = remedy.action in ("raise", "try")
    return sentences(
        text,
        remedy.then and f"That cap was already too low, so then {_action(remedy.then)}",
        remedy.was_too_low and not remedy.then and "That cap was already too low, so size it again once it is back.",
        is_raised and remedy.is_unlogged and "The present limit may be a default of the client or the gateway.",
    )
