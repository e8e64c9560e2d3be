"""The cap for a route or a slice as it stands, and each incident's remedy and size."""

from dataclasses import replace

from audit.core.models import provider_of
from audit.detection.calls.arrays import Calls, Condition, Slice, commonest
from audit.detection.calls.fetch import impacts
from audit.detection.calls.metrics import TRUNCATED, Metric
from audit.detection.caps.sizing import DEFAULT_TARGET, Sizing, size_cap
from audit.detection.incidents.analysis import Analysis
from audit.detection.incidents.causes import Remedy
from audit.detection.incidents.measures import Incident, row_ids_of
from audit.stats.at_cap import is_past

_SIZED_ACTIONS = ("size", "size_own_cap", "size_fallback", "less_reasoning")  # a cap is part of their cure
_LATELY = 200  # calls


def with_remedies(analysis: Analysis) -> Analysis:
    sets = [row_ids_of([incident]) for incident in analysis.incidents]
    sizes = impacts(analysis.logs, sets, [incident.impact.answers for incident in analysis.incidents])
    full = {
        item: _with_remedy(analysis, replace(item, impact=size))
        for item, size in zip(analysis.incidents, sizes, strict=True)
    }
    steps = [replace(step, incident=step.incident and full[step.incident]) for step in analysis.steps]
    return replace(analysis, incidents=[*full.values()], steps=steps)


def sizing_of(
    analysis: Analysis, route: str, slice: Slice = (), target: float = DEFAULT_TARGET, *, may_undo: bool = True
) -> Sizing:
    """Without ``may_undo``, a lowered cap is left to its own incident."""
    calls = analysis.routes[route].counted(TRUNCATED)
    calls = calls.take(calls.members(slice)) if slice else calls
    ongoing = [item for item in analysis.incidents if item.route_id == route and item.ongoing and item.episode.cap]
    own = [item.episode for item in ongoing if may_undo and (not slice or {*item.episode.slice} <= {*slice})]
    lowered = min(own, key=lambda episode: episode.slice != slice, default=None)
    # A cap may have moved again without moving the rate much.
    since = max([analysis.present_since(route, slice), *(item.episode.edges[-1] for item in ongoing)])
    sizing = size_cap(calls, since, lowered, target, model_limit(analysis, calls))
    if route in analysis.logs.dataset.capped_by_design and sizing.remedy.action != "go_back":
        return replace(sizing, remedy=Remedy("by_design"), misses_target=False)
    clamped = [it for it in ongoing if it.cause.action == "find_clamp" and it.episode.slice and not slice]
    if clamped and not sizing.remedy.other_limit:
        remedy = replace(sizing.remedy, other_limit=clamped[0].cause, other_slice=clamped[0].episode.slice)
        sizing = replace(sizing, remedy=remedy)
    confined = lowered.remains or lowered.slice if lowered and sizing.remedy.action == "go_back" else ()
    return replace(sizing, remedy=_in_providers_words(analysis, calls, replace(sizing.remedy, slice=slice or confined)))


def _in_providers_words(analysis: Analysis, calls: Calls, remedy: Remedy) -> Remedy:
    """Those of the provider and the model with the most truncations lately."""
    provider, model = (_usual(calls, name) for name in ("provider_family", "model_alias"))
    names = analysis.names_of(calls.route_id)
    kinds = [it for it in analysis.logs.kinds if it.route_id in names and it.logged.model_alias == model]
    entry = provider_of(provider, model, [(kind.logged.native_reason or "").lower() for kind in kinds])
    is_streamed = all(kind.logged.stream_started for kind in kinds if kind.has_reason)
    is_too_large = entry.streams_above and (remedy.cap or 0) > entry.streams_above >= (remedy.present_cap or 0)
    must_stream = is_too_large and not is_streamed and remedy.action != "go_back"
    then = remedy.then and _in_providers_words(analysis, calls, remedy.then)
    return replace(
        remedy, parameter=entry.parameter, must_stream_above=entry.streams_above if must_stream else None, then=then
    )


def _usual(calls: Calls, dimension: str) -> str | None:
    if dimension not in calls.dimensions:
        return None
    codes = calls.codes(dimension)
    code = commonest((codes[calls.events] if calls.events.any() else codes)[-_LATELY:])
    return calls.condition(dimension, code).value if code else None


def model_limit(analysis: Analysis, calls: Calls) -> int | None:
    """That of the model with the most truncations lately, or else the most calls."""
    if not (model := _usual(calls, "model_alias")) or not (limit := analysis.logs.config.model_limit(model)):
        return None
    # A limit that the model's own responses have passed is out of date.
    return None if is_past(calls.lengths[calls.members((Condition("model_alias", model),))].max(), limit) else limit


def _with_remedy(analysis: Analysis, incident: Incident) -> Incident:
    action, episode = incident.cause.action, incident.episode
    remedy = Remedy(action, episode.slice)
    if incident.ongoing and action in _SIZED_ACTIONS and Metric(incident.metric).is_about_limits:
        remedy = sizing_of(
            analysis, incident.route_id, episode.remains or episode.slice, may_undo=bool(episode.cap)
        ).remedy
    elif action in _SIZED_ACTIONS:
        remedy = Remedy("move_back", episode.slice)
    moved = incident.cause.evidence.get("condition") if incident.cause.is_deliberate else None
    old = incident.cause.evidence.get("replaced")
    remedy = replace(remedy, roll_back=next(iter(incident.versions), moved), go_back_to=old)
    parameter = _in_providers_words(analysis, incident.calls.take(incident.affected), remedy).parameter
    cause = replace(incident.cause, evidence=incident.cause.evidence | {"parameter": parameter})
    return replace(incident, cause=cause, remedy=replace(remedy, parameter=parameter), suggested_cap=remedy.cap)
