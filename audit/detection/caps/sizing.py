"""The one sizing of a cap. `caps`, `changes`, `review` and `compare` all give its answer."""

import math
from dataclasses import dataclass, replace

import numpy as np

from audit.core.counts import Count
from audit.core.times import DAY
from audit.detection.calls.arrays import Calls, Numbers, commonest
from audit.detection.incidents.causes import Remedy, limit_other_than, loops
from audit.detection.incidents.change_points import changes_in
from audit.detection.incidents.episodes import Episode
from audit.endings.states import FINISHED
from audit.stats.at_cap import falls_short, is_at, is_past
from audit.stats.intervals import wilson
from audit.stats.stretches import Flags, odds_ratio
from audit.stats.survival import HIGH, LIKELY, LOW, Survival

DEFAULT_TARGET = 0.001
NOTHING_TO_DO = ("enough", "keep", "no_cap", "by_design")
_LATEST = 50  # the calls that show which cap is in force
_UNKNOWN_FOR = 200  # calls in a row, after which the present rate is unknown
_MOST_MODELS, _FEWEST_OF_A_MODEL = 8, 20
_FEWEST_TO_ESTIMATE = 30
# An estimate leans to the high end of its range. Lengths drift, so it also gets a margin, and more than doubles a cap
# that misses.
_CAUTION, _MARGIN, _LEAST_RAISE = 0.4, 1.65, 2.2
_USUAL_INPUTS = 0.99  # some servers refuse a call whose input and cap together pass the window
_ANY_MODEL_WRITES = 8192  # or nearly any
_LASTING = 2 * DAY  # a fall in lengths is believed from then


@dataclass(frozen=True)
class Sizing:
    remedy: Remedy
    cap: int | None  # in force; where callers differ, the one behind most truncations
    is_inferred: bool
    share: float  # of the calls that have that cap
    now: Count
    rate: float | None  # none if the logs no longer show it
    misses_target: bool
    curve: Survival | None


def size_cap(calls: Calls, since: float, lowered: Episode | None, target: float, model_limit: int | None) -> Sizing:
    """``calls`` are counted for truncations, and their rate has held ``since``. ``lowered`` is a cap still in force."""
    if (calls.caps != 1).any() and not (lowered and lowered.cap and lowered.cap.new == 1):
        calls = calls.take(calls.caps != 1)  # a probe or a classifier needs no more room
    is_now = calls.between(since, math.inf)
    now, hit = calls.count(is_now), calls.take(is_now & calls.events & ~calls.fills_window)
    misses = wilson(now.events, now.calls)[0] > target
    cap, is_inferred = _cap_in_force(calls, hit, misses)
    old = lowered.cap.old if lowered and lowered.cap and lowered.cap.is_logged and lowered.cap.new == cap else None
    # Calls that ask for different caps side by side are different callers, and only the truncated one is sized.
    share = float(np.mean(calls.caps[is_now] == cap)) if cap and not is_inferred and now.calls else 1.0
    is_one_caller = share < 0.9 and misses and 2 * np.count_nonzero(hit.caps == cap) > len(hit)
    own = np.isin(calls.caps, [cap or 0, old or cap or 0]) if is_one_caller else np.ones(len(calls), np.bool_)
    # Retries are left out, since long responses are retried more often.
    own &= (~calls.is_retry | (calls.is_retry[own].mean() > 0.5)) & (calls.caps != 1)
    looping = loops(calls)  # no cap would hold a loop, so the other responses are sized
    curve = _curve(calls.take(own & ~looping))
    needs = (
        [curve.need(target, it) for it in (LOW, LIKELY, HIGH)] if curve and curve.total >= _FEWEST_TO_ESTIMATE else []
    )
    remedy = Remedy("log_tokens") if curve is None else _sized(curve, needs, cap, now, misses, target)
    if needs:
        least = (cap or 0) + 1 if misses and not looping.any() else 1
        low, likely, high = (max(need, least) for need in needs)
        remedy = _within_limits(replace(remedy, need=(low, high)), calls.take(is_now), cap or 0, likely, model_limit)
    if old and misses:  # someone changed it, so the first fix is to undo that
        before = calls.count(calls.caps == old)
        was_too_low = wilson(before.events, before.calls)[0] > target
        then = replace(remedy, present_cap=old) if was_too_low and (remedy.cap or 0) > old else None
        remedy = Remedy("go_back", cap=old, basis="previous_cap", was_too_low=was_too_low, then=then, need=remedy.need)
    if other := limit_other_than(
        cap, is_inferred, calls.take(is_now & (calls.seconds >= calls.seconds[-1] - 7 * DAY)), target
    ):
        cause, is_main = other
        remedy = replace(Remedy(cause.action) if is_main and misses else remedy, other_limit=cause)
    # Without reasons, only the responses that stop at a known cap show a truncation.
    rate = (
        now.rate
        if now.calls and (not calls.is_unknown[-_UNKNOWN_FOR:].all() or calls.events[-_UNKNOWN_FOR:].any())
        else None
    )
    remedy = replace(Remedy("log_reasons") if rate is None else remedy, present_cap=cap, is_unlogged=is_inferred)
    return Sizing(
        remedy, cap, is_inferred, share if is_one_caller else 1.0, now, rate, misses and rate is not None, curve
    )


def _within_limits(remedy: Remedy, now: Calls, cap: int, need: int, model_limit: int | None) -> Remedy:
    """No advice passes what the model can write, or what its window leaves. ``need`` has no margin."""
    window = commonest(now.windows[now.events] if now.events.any() else now.windows)
    inputs = now.inputs[now.windows == window]
    is_lenient = (is_past(now.inputs + now.caps, window) & (now.windows == window) & (now.lengths > 0)).any()
    room = max(window - int(np.quantile(inputs, 0.5 if is_lenient else _USUAL_INPUTS)), 1) if window else math.inf
    most = min(room, model_limit or math.inf)
    if (remedy.cap or 0) <= most or (most < cap and most < room):  # the present cap shows that the limit is out of date
        may_be_refused = not model_limit and (remedy.cap or 0) > max(_ANY_MODEL_WRITES, now.caps.max(initial=0))
        return replace(remedy, is_unchecked=remedy.action == "try" and bool(may_be_refused))
    if remedy.action not in ("raise", "try"):
        return replace(remedy, cap=int(most), basis="model_limit")
    action = remedy.action if need <= most else "over_window" if most == room else "over_model_limit"
    new = int(most) if most > cap or most < room else None
    return replace(remedy, action=action, cap=new, basis="model_limit" if new else None, window=window or None)


def _cap_in_force(calls: Calls, hit: Calls, misses_target: bool) -> tuple[int | None, bool]:
    latest = calls.caps[~calls.is_retry | calls.is_retry.all()][-_LATEST:]  # a fallback's route has only retries
    usual = commonest(latest)
    if usual and 4 * np.count_nonzero(latest == usual) < len(latest):  # each request has its own
        usual = int(np.median(latest[latest > 0]))
    lengths = hit.lengths[hit.lengths > 0][-10 * _LATEST :]
    tokens = commonest(lengths)
    if tokens > 1 and np.mean(is_at(lengths, tokens)) > 0.6:
        requested, passed = (
            commonest(hit.caps[hit.lengths == tokens]),
            calls.seconds[is_past(calls.lengths, tokens)],
        )
        is_still_a_limit = len(lengths) > 1 and np.count_nonzero(passed > hit.seconds[len(hit) // 2]) < 3 * len(hit)
        if (not requested and (is_still_a_limit or not len(passed))) or (
            falls_short(tokens, requested) and is_still_a_limit
        ):
            return tokens, True
    truncating = commonest(hit.caps[-10 * _LATEST :])
    is_in_use = np.mean(hit.caps == truncating) > 0.5 if truncating > 1 and misses_target else False
    return (truncating if is_in_use else usual) or None, False


def _curve(calls: Calls) -> Survival | None:
    """How long responses would be with no cap, for today's mix of models and their present lengths."""
    if not calls.lengths.any():
        return None
    lengths = np.where(calls.events & (calls.lengths == 0), calls.caps, calls.lengths)
    is_censored = calls.events | ~calls.has_cause((*FINISHED, "not_logged", "unspecified", "restricted", "paused"))
    codes = calls.codes("model_alias") if "model_alias" in calls.dimensions else np.zeros(len(calls), np.int32)
    values, counts = np.unique(codes, return_counts=True)
    common = [values[i] for i in np.argsort(-counts, kind="stable")[:_MOST_MODELS] if counts[i] >= _FEWEST_OF_A_MODEL]
    models = [own for own in (*(codes == code for code in common), ~np.isin(codes, common)) if own.any()]
    mixed_from = max(_present_start(calls.seconds, own, 0) for own in models)
    parts = []
    for own in models:
        places = np.flatnonzero(own & (lengths > 0))
        for share in (0.9, 0.99) if len(places) else ():
            long = np.quantile(lengths[places[-1000:]], share, method="lower")
            free = places[(lengths[places] >= long) | ~is_censored[places]]
            places = places[places >= free[_present_start(calls.seconds[free], lengths[free] >= long, _LASTING)]]
        if len(places) and own[mixed_from:].any():
            parts.append((float(own[mixed_from:].mean()), lengths[places], is_censored[places]))
    return Survival(parts) if parts else None


def _present_start(seconds: Numbers, flags: Flags, lasting: float) -> int:
    """Where the odds last doubled or halved, or 0. A fall must last, since a cap sized on it may soon be too small."""
    untimed = int(np.searchsorted(seconds, 0, side="right"))
    for change in reversed(changes_in(seconds[untimed:], flags[untimed:])):
        since, onset, settled = np.searchsorted(seconds, [change.since, change.onset.best, change.settled]).tolist()
        is_large = since < onset and not 0.5 < odds_ratio(flags[since:onset].mean(), flags[settled:].mean()) < 2
        has_lasted = change.direction > 0 or seconds[-1] - change.settled >= lasting
        if is_large and has_lasted and len(flags) - settled >= _FEWEST_OF_A_MODEL:
            return int(settled)
    return 0


def _sized(curve: Survival, needs: list[int], cap: int | None, now: Count, misses: bool, target: float) -> Remedy:
    smallest = curve.smallest_cap(target)
    if smallest is not None and (not cap or smallest > cap):
        return Remedy("raise" if cap else "no_cap", cap=rounded(smallest), basis="observed")
    if smallest is not None and cap and not misses:  # if it misses, the newest responses say otherwise
        return Remedy("enough", cap=min(rounded(smallest), cap), basis="observed")
    if not needs:
        return Remedy("too_few")
    estimate = rounded(_MARGIN * needs[LIKELY] ** (1 - _CAUTION) * needs[HIGH] ** _CAUTION)
    if not misses and not cap:
        return Remedy("no_cap", cap=estimate, basis="extrapolated")
    if not misses and cap and (estimate <= cap or now.events <= max(target * now.calls, 1)):
        return Remedy("keep", cap=cap, basis="extrapolated")
    return Remedy("try", cap=max(estimate, rounded(_LEAST_RAISE * (cap or 0)) if misses else 0), basis="extrapolated")


def rounded(tokens: float) -> int:
    """A cap rounded up to a tidy number, by at most 3%."""
    step = 2 ** max(int(math.log2(max(tokens, 1))) - 5, 0)
    return int(max(math.ceil(tokens / step) * step, 1))
