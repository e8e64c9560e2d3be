"""All that `init` proposes for a log."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from audit.core.accounts import Survey
from audit.core.fields import ROOT_NAME, SHORT_NAMES
from audit.detection.calls.arrays import Calls, Numbers, commonest, joined
from audit.detection.calls.fetch import fetch_calls
from audit.detection.calls.metrics import TRUNCATED
from audit.detection.setup.counts import counts_in
from audit.detection.setup.roles import ROLES, Role, has_a_role_name, roles_of
from audit.stats.at_cap import is_at
from audit.store.scoped import ScopedLogs

_MOST_NAMES, _MOST_NUMBERS = 60, 25
_SHORT_CAP, _FEWEST_CALLS = 128, 30  # for a route that may be capped by design: a title, but no answer


@dataclass(frozen=True)
class Candidates:
    known: dict[str, str]  # the path of each field that needs no mapping
    found: dict[str, str]  # that of each field that a file's first rows already show
    names: list[str]
    numbers: list[str]
    has_stand_in: bool  # the known route is only a service, a model group or the like

    @property
    def labels(self) -> dict[str, str]:
        return {f"path_{i}": path for i, path in enumerate(dict.fromkeys((*self.names, *self.numbers)))}


@dataclass(frozen=True)
class Proposal:
    calls: int
    known: dict[str, str]
    found: dict[str, str]
    roles: list[Role]
    by_design: dict[str, int]  # each route that may be capped on purpose, with its cap


def candidates_in(logs: ScopedLogs, surveys: Sequence[Survey]) -> Candidates:
    """``logs`` were read with no mapping."""
    known = {
        SHORT_NAMES.get(name, name): path for source in logs.dataset.sources for name, path in source.paths.items()
    }
    filled = logs.rows("fields_filled")[0]
    known = {name: path for name, path in known.items() if filled.get(name, True)}
    task = known.pop("eval_task", "")  # where it did not become the route, it is a candidate like any other
    known |= {"route_id": known.get("endpoint", task)} if filled["route_id"] and "route_id" not in known else {}
    found = {name: path for survey in surveys for name, path in survey.proposed_fields.items()}
    # A route is judged by its values. Where the calls were found unaided, only a missing time or cap is added.
    wanted = {"timestamp", "max_output_units"} if "native_reason" in known else found.keys() - {"route_id"}
    times = next(({"timestamp": survey.time_paths[0]} for survey in surveys if survey.time_paths), {})
    found = {name: path for name, path in (times | found).items() if name in {*wanted, "timestamp"} - known.keys()}
    found |= _unread_response_id(logs, surveys)
    taken = {path for name, path in (known | found).items() if name != "request_id"}
    counts = {path: count for survey in surveys for path, count in survey.name_paths.items() if path not in taken}
    # A first sample may not yet show a second release, so one value rules out only a path with no telling name.
    names = sorted(counts, key=lambda path: (not has_a_role_name(path), counts[path] < 2))[:_MOST_NAMES]
    numbers = [path for survey in surveys for path in survey.number_paths if path not in taken]
    is_complete = all(name in known | found for name in ("input_units", "output_units", "max_output_units"))
    numbers = [] if is_complete else list(dict.fromkeys(numbers))[:_MOST_NUMBERS]
    return Candidates(known, found, [*names, *[ROOT_NAME] * filled["span"]], numbers, not filled["named_route"])


def _unread_response_id(logs: ScopedLogs, surveys: Sequence[Survey]) -> dict[str, str]:
    """A log that has an id of its own may hold the provider's too, under any name."""
    flat = {
        it.name: it.paths for it in logs.dataset.sources if it.format == "decision_record" and "request_id" in it.paths
    }
    for it in surveys:
        if it.name in flat and len(it.response_id_paths) == 1 and it.response_id_paths[0] not in flat[it.name].values():
            return {"response_id": it.response_id_paths[0]}
    return {}


def propose(logs: ScopedLogs, candidates: Candidates) -> Proposal:
    """``logs`` were read with the fields that were found, and with each candidate as a label."""
    paths = candidates.labels
    routes = fetch_calls(logs, ["model_alias", *paths])
    calls = joined(list(routes.values()))
    calls = replace(calls, events=calls.has_cause(TRUNCATED.events))
    own = replace(calls, dimensions={paths[name]: item for name, item in calls.dimensions.items() if name in paths})
    numbers = {path: _numbers(own, path) for path in candidates.numbers if path in own.dimensions}
    found = candidates.found | {name: path for name, path in counts_in(own, numbers) if name not in candidates.known}
    lengths, caps = (numbers.get(found.get(name, "")) for name in ("output_units", "max_output_units"))
    models = {*calls.dimensions["model_alias"].values} if "model_alias" in calls.dimensions else set()
    own = replace(
        own,
        lengths=own.lengths if lengths is None else lengths,
        caps=own.caps if caps is None else caps,
        dimensions={
            path: item
            for path, item in own.dimensions.items()
            if path in candidates.names and path not in found.values() and models.isdisjoint(item.values)
        },
    )
    settled = candidates.known.keys() - ({"route_id"} if candidates.has_stand_in else set())
    roles = list(roles_of(own, [role for role in ROLES if role not in settled], is_eval="score" in candidates.known))
    if path := next((role.field.path for role in roles if role.name == "route_id" and role.is_sure), None):
        routes = {name: own.take(own.codes(path) == code) for name, code in own.dimensions[path].code_of.items()}
    else:
        routes = {name: own.take(np.isin(own.row_ids, route.row_ids)) for name, route in routes.items()}
    by_design = {name: cap for name, route in routes.items() if (cap := _intended_cap(route))}
    by_design = {name: cap for name, cap in by_design.items() if name not in logs.dataset.capped_by_design}
    return Proposal(len(calls), candidates.known, found, roles, by_design)


def _numbers(calls: Calls, path: str) -> Numbers:
    texts = (text.removesuffix(".0") for text in calls.dimensions[path].values)
    values = np.array([0, *(int(text) if text.isdecimal() and len(text) < 10 else 0 for text in texts)])
    numbers: Numbers = values[calls.codes(path)]
    return numbers


def _intended_cap(calls: Calls) -> int | None:
    """A short cap that most responses have always reached."""
    cap = commonest(calls.lengths[calls.events]) or commonest(calls.caps)
    if len(calls) < _FEWEST_CALLS or cap > _SHORT_CAP or calls.events.mean() <= 0.5:
        return None
    has_it = is_at(calls.caps, cap) if calls.caps.any() else calls.lengths <= cap + 2
    return cap if np.mean(has_it) > 0.99 else None
