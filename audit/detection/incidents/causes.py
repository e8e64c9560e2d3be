"""What changed along with a rate. Every test here shows an association, and none proves a cause."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from audit.core.times import HOUR
from audit.detection.calls.arrays import BACKENDS, TENANT, Calls, Condition, Numbers, Slice, commonest
from audit.detection.calls.metrics import Metric
from audit.detection.calls.slices import is_version
from audit.detection.incidents.episodes import NEARLY_ALL, Episode, Sides, arrival, during, sides
from audit.endings.states import FINISHED, INTERRUPTED, UNKNOWN
from audit.stats.at_cap import falls_short, is_at, is_past
from audit.stats.attribution import Split, split
from audit.stats.stretches import SURE, Flags, rise

_FEWEST_EVENTS = 5
_NO_LIMIT = 2**31
_GROWN = 1.25  # a typical input or reasoning this many times the old one has grown
_FEWEST_FOR_A_RATE, _FEWEST_FOR_A_SIZE = 20, 30  # calls
_SAME_LATENCY = 0.04  # the spread of the latencies that a timer gives
_OVERDUE = 20  # events
_LOOP = 1.8  # times the longest finished responses
MOSTLY_MIX = 0.6  # of the change
_AT_A_CAP = ("output_cap", *FINISHED, *UNKNOWN, "unspecified")

Evidence = dict[str, Any]  # the figures behind an explanation, with the `sign` by which it was known


@dataclass(frozen=True)
class Cause:
    name: str
    evidence: Evidence = field(compare=False)
    is_deliberate: bool  # someone changed something
    action: str  # what cures it: see `Remedy`


@dataclass(frozen=True)
class Remedy:
    """What to do, to which slice, with which cap. `reports/remedies.py` has the words for each action."""

    action: str
    slice: Slice = ()
    cap: int | None = None
    present_cap: int | None = None
    is_unlogged: bool = False  # the present cap was inferred from the lengths
    basis: str | None = None  # observed, previous_cap, extrapolated or model_limit
    need: tuple[int, int] | None = None  # the range of the cap that would just meet the target
    window: int | None = None  # the model's context window, if that is what leaves no room
    is_unchecked: bool = False  # the cap is large, and the model's limit is unknown
    parameter: str = "max_tokens"  # the provider's name for the cap
    must_stream_above: int | None = None  # if the calls do not stream, and the provider's SDK would refuse this cap
    was_too_low: bool = False  # the previous cap missed the target too
    then: "Remedy | None" = None  # what else to do, in that case
    other_limit: Cause | None = None  # one that no cap cures
    other_slice: Slice = ()  # to which that limit is confined
    roll_back: Condition | None = None  # the version or the move of traffic that came with the onset
    go_back_to: Condition | None = None  # the model or provider that the traffic left


@dataclass(frozen=True)
class Case:
    """What the tests look at: a slice's calls on each side of an onset, and all the route's, failed ones included."""

    before: Calls
    after: Calls
    episode: Episode | None = None  # none where a route is explained as it stands
    sides: Sides | None = None
    route: Calls | None = None


@dataclass(frozen=True)
class Explanation:
    name: str
    test: Callable[[Case], Evidence | None]
    is_deliberate: bool
    action: str
    meaning: str  # for the manual
    is_about_limits: bool = True


def explain(calls: Calls, route: Calls, metric: Metric, episode: Episode) -> Cause:
    found = sides(calls, episode)
    case = Case(calls.take(found.before), calls.take(found.after), episode, found, route)
    fitting = (item for item in EXPLANATIONS if metric.is_about_limits or not item.is_about_limits)
    cause = next(cause for item in fitting if (cause := cause_by(item, case)))
    moved = _backend_replaced(case) if cause.name in ("traffic_mix", "reasoning") else {}
    return replace(cause, evidence=moved | cause.evidence, is_deliberate=cause.is_deliberate or bool(moved))


def cause_by(explanation: Explanation, case: Case) -> Cause | None:
    if (evidence := explanation.test(case)) is None:
        return None
    is_deliberate, action = (
        evidence.pop("is_deliberate", explanation.is_deliberate),
        evidence.pop("action", explanation.action),
    )
    return Cause(explanation.name, {"variant": explanation.name} | evidence, is_deliberate, action)


def limit_other_than(cap: int | None, is_inferred: bool, calls: Calls, target: float) -> tuple[Cause, bool] | None:
    """What ends responses as they stand that a larger cap would not cure, and whether it is behind most truncations."""
    hit, enough = calls.take(calls.events), max(target * len(calls), 2)
    requested = commonest(hit.caps)
    if cap and is_inferred and falls_short(cap, requested) and 2 * hit.fills_window.sum() <= len(hit):
        return Cause("cap_lowered", {"variant": "clamp", "new": cap, "requested": requested}, True, "find_clamp"), True
    limits = np.where(calls.caps > 0, calls.caps, cap or _NO_LIMIT)
    is_short = calls.events & (
        ((calls.lengths > 0) & ~is_at(calls.lengths, limits) & (calls.lengths < limits))
        | ~calls.has_cause(_AT_A_CAP)
        | calls.fills_window
    )
    stopped = is_short | calls.has_cause(INTERRUPTED)
    for name, events in (("context_window", is_short), ("time_limit", stopped), ("runaway", loops(calls))):
        case = Case(calls, replace(calls, events=events))
        if events.sum() > enough and _goes_on(events) and (cause := cause_by(EXPLANATION_NAMED[name], case)):
            return cause, bool(2 * (events & calls.events).sum() > len(hit))
    is_main = cap and not is_inferred and is_short.sum() > max(enough, 0.75 * len(hit))
    return (Cause("unexplained", {"variant": "short_of_cap"}, False, "find_limit"), True) if is_main else None


def _goes_on(events: Flags) -> bool:
    """False if so many calls have passed since the last event that, at their pace, several more were due."""
    first, *_, last = np.flatnonzero(events)
    return bool((len(events) - 1 - last) * events.sum() / (last - first + 1) < _OVERDUE)


def loops(calls: Calls) -> Flags:
    """The truncations that lie far above every finished response of their own model, and so were not about to end."""
    codes = calls.codes("model_alias") if "model_alias" in calls.dimensions else np.zeros(len(calls), np.int32)
    found, is_finished = np.zeros(len(calls), np.bool_), calls.has_cause(FINISHED) & ~calls.events
    for code in np.unique(codes[calls.events]):
        hit, finished = calls.events & (codes == code), calls.lengths[is_finished & (codes == code)]
        found |= hit & is_a_loop(calls.lengths[hit], finished)
    return found


def is_a_loop(truncated: Numbers, finished: Numbers) -> bool:
    """From the lengths of one model's responses."""
    has_enough = len(truncated) >= _FEWEST_EVENTS and np.count_nonzero(finished) >= _FEWEST_FOR_A_SIZE
    return bool(has_enough and _typical(truncated) >= _LOOP * _typical(finished, 0.999))


def mix_of(calls: Calls, found: Sides) -> tuple[str, Split] | None:
    """The dimension in which a shift of traffic, or else of one value's rate, accounts for most of a change."""
    splits = {}
    for dimension in calls.dimensions:
        values, places = np.unique(calls.codes(dimension), return_inverse=True)
        totals = [np.bincount(places[side], minlength=len(values)) for side in (found.before, found.after)]
        # A value that is too rare to have a rate would pass for a shift of traffic.
        is_common = (values > 0) & (totals[0] + totals[1] >= _FEWEST_FOR_A_RATE)
        if is_common.sum() > 1 and not is_version(calls, dimension):
            names = [calls.condition(dimension, code).value for code in values[is_common]]
            events = [
                np.bincount(places[side & calls.events], minlength=len(values)) for side in (found.before, found.after)
            ]
            splits[dimension] = split(
                [*names, None],
                *([[*row[is_common], row[~is_common].sum()] for row in rows] for rows in (totals, events)),
            )
    moved = [name for name in splits if splits[name].mix_share >= MOSTLY_MIX and splits[name].by_mix.value]
    best = min(moved, key=lambda name: abs(1 - splits[name].mix_share), default=None)
    best = best or max(splits, key=lambda name: splits[name].concentration, default=None)
    return (best, splits[best]) if best else None


def _typical(values: Numbers, share: float = 0.5) -> float:
    """A quantile of the values that were logged, or 0."""
    return float(np.quantile(values[values > 0], share, method="lower")) if values.any() else 0


def _spread(values: Numbers) -> float:
    """The width of the middle half, as a share of the median."""
    return (_typical(values, 0.75) - _typical(values, 0.25)) / max(_typical(values), 1)


def _share_a_length(lengths: Numbers) -> bool:
    return bool(is_at(_typical(lengths, 0.25), _typical(lengths, 0.75)))


def _context_window(case: Case) -> Evidence | None:
    """Some servers log a full window as a plain truncation. Then input and output always add up to one figure."""
    hit = case.after.take(case.after.events)
    if 2 * hit.fills_window.sum() > len(hit):
        return {"tokens": commonest(hit.windows[hit.fills_window])}
    totals = np.where((hit.inputs > 0) & (hit.lengths > 0), hit.inputs + hit.lengths, 0)
    spread = _spread(hit.lengths) * _typical(hit.lengths)
    is_constant = np.count_nonzero(totals) >= _FEWEST_EVENTS and 10 * _spread(totals) * _typical(totals) < spread
    if is_constant or (len(hit) and hit.has_cause(["context_window"]).mean() > 0.5):
        return {"tokens": _typical(totals)} if is_constant else {"variant": "window_reason"}
    return None


def _provider_errors(case: Case) -> Evidence | None:
    """Calls began to fail, and either the same backend's streams broke or the retries are what is truncated."""
    if not (case.episode and case.route and case.sides):
        return None
    route, episode, hit = case.route, case.episode, case.after.take(case.after.events)
    is_fallback = hit.is_retry.mean() > 0.5 or (case.sides.is_new and episode.slice[0].dimension in BACKENDS)
    if not is_fallback and not hit.has_cause(["stream_dropped", "unavailable"]).mean() > 0.5:
        return None
    among = ~route.is_retry if is_fallback else route.members(episode.slice)
    failed = (route.statuses == 429) | (route.statuses >= 500)
    before, after = (
        failed[among & side] for side in (route.between(episode.since, episode.onset.best), during(route, episode))
    )
    if rise(before.sum(), len(before), after.sum(), len(after)) < SURE or after.sum() < len(hit) / 5:
        return None
    status = commonest(route.statuses[failed & among & during(route, episode)])
    figures = {"status": status, "share": float(after.mean()), "cap": commonest(hit.caps)}
    return figures | {"variant": "fallback", "action": "size_fallback"} if is_fallback else figures


def _cap_lowered(case: Case) -> Evidence | None:
    cap, hit = case.episode and case.episode.cap, case.after.take(case.after.events)
    if not cap:
        # Without a run of its own, an unlogged cap shows as truncations at a length that responses used to pass.
        tokens = _typical(hit.lengths)
        passed, passes = (
            np.mean(is_past(side.lengths, tokens)) if len(side) else 0 for side in (case.before, case.after)
        )
        is_new_limit = len(hit) >= _FEWEST_EVENTS and tokens and _share_a_length(hit.lengths)
        is_unlogged = _typical(hit.caps) == 0 or falls_short(tokens, _typical(hit.caps))
        if not (is_new_limit and is_unlogged and passed - passes >= 0.4 * case.after.events.mean()):
            return None
        figures = {"new": tokens, "passed": float(passed), "requested": commonest(hit.caps)}
    else:
        figures = vars(cap)
    if cap and cap.is_logged:
        return figures | {"variant": "cap_fell" if cap.old else "cap_set"}
    return figures | (
        {"variant": "clamp", "action": "find_clamp"} if figures["requested"] else {"variant": "unlogged_cap"}
    )


def _time_limit(case: Case) -> Evidence | None:
    """The events share a latency but not a length, and finished responses are quicker."""
    hit, finished = case.after.take(case.after.events), case.after.latencies[case.after.has_cause(FINISHED)]
    took = _typical(hit.latencies)
    is_timer = np.count_nonzero(hit.latencies) >= _FEWEST_EVENTS and _spread(hit.latencies) <= _SAME_LATENCY
    shares_length = hit.lengths.any() and _share_a_length(hit.lengths)
    return {"seconds": took / 1000} if is_timer and not shares_length and _typical(finished) < 0.95 * took else None


def _reasoning(case: Case) -> Evidence | None:
    hit = case.after.take(case.after.events & (case.after.lengths > 0))
    share = float(np.median(hit.reasoning / hit.lengths)) if len(hit) else 0
    old, new = (float(side.reasoning.mean()) if len(side) else 0 for side in (case.before, case.after))
    is_new = bool(case.sides and case.sides.is_new)
    figures = {"old": old, "new": new, "share": min(share, 1), "is_deliberate": is_new}
    return figures if new >= _GROWN * old and (share >= 0.5 or (share >= 0.25 and old == 0)) else None


def _backend_replaced(case: Case) -> Evidence:
    """The model or provider that has the events and arrived at the onset, and the one that lost its traffic to it."""
    if not (case.sides and case.episode):
        return {}
    calls, onset = case.sides.calls, case.episode.onset
    for name in (name for name in BACKENDS if name in calls.dimensions):
        codes = calls.codes(name)
        if not (code := commonest(codes[case.sides.after & calls.events])):
            continue
        new = calls.condition(name, code)
        came = arrival(calls, (new,))
        if came and came.meets(onset, max(onset.width, HOUR)):
            shares = [
                np.bincount(side.codes(name), minlength=codes.max() + 1) / len(side)
                for side in (case.before, case.after)
            ]
            if old := int(np.argmax(shares[0] - shares[1])):
                return {"condition": new, "replaced": calls.condition(name, old)}
    return {}


def _traffic_mix(case: Case) -> Evidence | None:
    if not (case.sides and case.episode):
        return None
    calls, slice, rate = case.sides.calls, case.episode.slice, case.sides.rates[1]
    cap = commonest(case.after.caps[case.after.events])
    if cap == 1:
        return {"variant": "probes", "action": "exclude_probes"}
    if case.sides.is_new:
        share = case.sides.after.sum() / max(during(calls, case.episode).sum(), 1)
        figures = {"variant": "new_slice", "condition": slice[0], "share": float(share), "rate": rate}
        if slice[0].dimension not in BACKENDS and 0 < cap < commonest(case.before.caps):
            return figures | {
                "variant": "own_cap",
                "cap": cap,
                "action": "size_own_cap" if slice[0].dimension == TENANT else "size",
            }
        return figures | {"is_deliberate": slice[0].dimension in BACKENDS}
    if (swap := _backend_replaced(case)) and case.after.members((swap["condition"],)).mean() > NEARLY_ALL:
        return swap | {"variant": "replaced", "rate": rate}
    found = mix_of(calls, case.sides)
    if not found or found[1].mix_share < MOSTLY_MIX or not (moved := found[1].by_mix).value or not moved.rate_after:
        return None
    figures = {"condition": Condition(found[0], moved.value), "share": moved.share_after, "rate": moved.rate_after}
    if moved.rate_before is None:
        return figures | {"variant": "new_slice", "is_deliberate": found[0] in BACKENDS}
    return figures | {"share_before": moved.share_before}


def _longer_inputs(case: Case) -> Evidence | None:
    old, new, hit = (
        _typical(case.before.inputs),
        _typical(case.after.inputs),
        _typical(case.after.inputs[case.after.events]),
    )
    if not old or min(len(case.before), len(case.after)) < _FEWEST_FOR_A_SIZE:
        return None
    if new >= _GROWN * old:
        return {"old": old, "new": new}
    has_longer_tail = case.after.inputs.mean() >= 1.1 * case.before.inputs.mean()
    return {"variant": "long_inputs", "old": old, "new": hit} if has_longer_tail and hit >= 1.5 * old else None


def _runaway(case: Case) -> Evidence | None:
    calls, looping = case.after, loops(case.after)
    if 2 * looping.sum() <= calls.events.sum():
        return None
    own, figures = calls.has_cause(FINISHED) & ~calls.events, {}
    if "model_alias" in calls.dimensions and np.ptp(codes := calls.codes("model_alias")):
        own &= codes == (code := commonest(codes[looping]))
        figures = {"variant": "runaway_model", "condition": calls.condition("model_alias", code)} if code else {}
    return figures | {"tokens": _typical(calls.lengths[looping]), "longest": _typical(calls.lengths[own], 0.999)}


def _longer_outputs(case: Case) -> Evidence | None:
    for sign, share in (("longer_outputs", 0.5), ("longer_tail", 0.9)):
        old, new = _typical(case.before.lengths, share), _typical(case.after.lengths, share)
        if old and new >= 1.1 * old + 2:
            return {"variant": sign, "old": old, "new": new}
    hit = case.after.lengths[case.after.events]
    return {"variant": "more_at_cap", "tokens": _typical(hit)} if hit.any() and _share_a_length(hit) else None


# The first that fits is given, so the most specific come first.
EXPLANATIONS = (
    Explanation(
        "context_window", _context_window, True, "shorten_input", "Input plus output fills the model's context window."
    ),
    Explanation(
        "provider_errors",
        _provider_errors,
        True,
        "check_provider",
        "The provider began to answer 429 or 5xx, and streams broke or calls fell back to a model that truncates.",
        False,
    ),
    Explanation(
        "cap_lowered",
        _cap_lowered,
        True,
        "size",
        "The logged cap fell, or responses now stop at a length that they used to pass.",
    ),
    Explanation(
        "time_limit",
        _time_limit,
        True,
        "raise_timeout",
        "The responses end after the same time, whatever their length.",
        False,
    ),
    Explanation(
        "reasoning", _reasoning, False, "less_reasoning", "Reasoning grew, and takes much of a truncated response."
    ),
    Explanation(
        "traffic_mix",
        _traffic_mix,
        False,
        "size",
        "Traffic moved to a model, provider or label value with a higher rate.",
        False,
    ),
    Explanation("longer_inputs", _longer_inputs, False, "size", "Inputs grew."),
    Explanation(
        "runaway", _runaway, False, "find_loop", "Truncated responses run far past every finished one, as a loop does."
    ),
    Explanation("longer_outputs", _longer_outputs, False, "size", "Responses grew, and nothing else in the logs did."),
    Explanation("unexplained", lambda case: {}, False, "investigate", "Nothing in the logs changed with it.", False),
)
EXPLANATION_NAMED = {item.name: item for item in EXPLANATIONS}
