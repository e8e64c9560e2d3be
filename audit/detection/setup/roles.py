"""Which of a log's own fields hold the route, the tenant, the release, the user and the action?"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from audit.core.phrases import squashed
from audit.core.privacy import is_private, is_private_key, may_be_private
from audit.core.times import HOUR
from audit.detection.calls.arrays import Calls, Numbers
from audit.detection.calls.slices import is_version

ROLES = ("request_id", "release", "user_key", "action_scope", "route_id", "tenant")  # in the order of choosing
_NAMES = {
    "route_id": (
        "route|feature|endpoint|usecase|operation|logger|handler|workflow|agent|task|benchmark|dataset|purpose|caller|function|module"
    ),
    "release": "release|version|sha|commit|build|revision|deploy|tag$|^rev$|^ver$",
    "tenant": "tenant|org|customer|account|acct|workspace|company|team|merchant|shop|client",
    "user_key": "user(?!agent)|^uid$|member|email|actor|person|^sub$",
    "action_scope": "trace|correlation|request|^req|conversation|session|job|run|thread|turn",
    "request_id": "(message|response|completion|generation)id",
    "label": "region|zone|^az$|pod|host|node|cluster|env$|environment|variant|experiment|prompt(id|name|version)",
}
_VALUES = {
    "release": r"v?\d+(\.\d+){1,3}([-+].*)?|[0-9a-f]{7,12}|[0-9a-f]{40}",
    "tenant": r"(org|acct|cus|tenant|ws|team|co)[-_]\w+",
    "request_id": r"(chatcmpl|cmpl|msg|resp|gen)[-_][\w-]{8,}",
    "user_key": r"(u|usr|user)[-_]?\d\w*|(usr|user)[-_]\w+|\S+@\S+",
}
_OF_THE_LOGGER = "level|severity|status|outcome|^(date|day|hour|dt|time|ts)$|(prompt|schema|api|sdk|python|spec)version"
_TASK = "(task|benchmark|dataset)(name)?"
_BRIEF = 0.2  # of the log, for which an action may last
_MOST_ROUTES, _MOST_LABEL_VALUES = 300, 200


@dataclass(frozen=True)
class Field:
    """What one path's values show."""

    path: str
    values: list[str]  # the commonest come first
    filled: float
    calls_each: float
    explains_caps: float  # the share of the variance, beyond what chance gives so many groups
    explains_lengths: float
    is_version: bool
    seen_for: float  # seconds from the first call with a value to the last
    lasts: float  # seconds from a typical repeated value's first call to its last

    def is_named(self, role: str) -> bool:
        return _is_named(self.path, role)

    def looks_like(self, role: str) -> bool:
        return role in _VALUES and all(re.fullmatch(_VALUES[role], value) for value in self.values[:20])


@dataclass(frozen=True)
class Role:
    name: str
    field: Field
    is_sure: bool


def has_a_role_name(path: str) -> bool:
    return any(_is_named(path, role) for role in _NAMES)


def _is_named(path: str, role: str) -> bool:
    last, *outer = map(squashed, reversed(path.split(".")))
    return bool(re.search(_NAMES[role], outer[0] if outer and last in ("id", "name", "slug") else last))


def roles_of(calls: Calls, wanted: list[str], *, is_eval: bool) -> Iterator[Role]:
    """``calls`` have a dimension for each path. A path takes one role; those left over may serve as labels."""
    fields = [field for path in calls.dimensions if (field := _field(calls, path)).filled >= 0.3]
    # An eval runs its tasks one after another, and their lengths may be alike.
    tasks = [
        it
        for it in fields
        if is_eval and re.fullmatch(_TASK, squashed(it.path.rpartition(".")[2])) and it.calls_each >= 5
    ]
    if "route_id" in wanted and (task := next((it for it in tasks if _most_merit("route_id", it) >= 1), None)):
        yield Role("route_id", task, True)
        fields, wanted = [it for it in fields if it is not task], [role for role in wanted if role != "route_id"]
    for role in ROLES:
        scored = sorted(
            ((min(_merit(role, field), _most_merit(role, field)), field.path, field) for field in fields),
            key=lambda item: -item[0],
        )
        if role in wanted and scored and scored[0][0] > 0:
            yield Role(role, scored[0][2], scored[0][0] >= 1)
            fields = [field for field in fields if field is not scored[0][2] or scored[0][0] < 1]
    yield from (
        Role("label", field, True)
        for field in fields
        if field.is_named("label") and len(field.values) <= _MOST_LABEL_VALUES and _most_merit("label", field) >= 1
    )


def _most_merit(role: str, field: Field) -> float:
    """What may be private is never sure, so its values are neither shown nor mapped. A user is kept only as a hash."""
    if len(field.values) < 2 or is_private_key(field.path.rpartition(".")[2]):
        return 0
    if role == "user_key":
        return math.inf
    if any(map(is_private, field.values)):
        return 0
    is_id = role in ("request_id", "action_scope") or field.looks_like(role)
    is_doubtful = any(" " in value if is_id else may_be_private(value) for value in field.values)
    return 0.5 if is_doubtful else math.inf


def _merit(role: str, field: Field) -> float:
    """1 or more if it is sure, and 0 if it is ruled out."""
    count, is_named = len(field.values), field.is_named(role)
    if re.search(_OF_THE_LOGGER, squashed(field.path.rpartition(".")[2])):
        return 0
    if role == "request_id":  # calls that share one are copies, so only a provider's own id is sure
        return (field.looks_like(role) or 0.5 * is_named) * (field.calls_each < 1.5)
    if role == "release":
        signs = is_named + field.looks_like(role) + 1.2 * field.is_version
        return signs / 2 if field.is_version else 0
    if role == "action_scope":
        is_brief = field.calls_each < 30 and 0 <= field.lasts < HOUR and field.lasts <= _BRIEF * field.seen_for
        return (0.5 + 0.5 * is_named + 0.1 / field.calls_each) * is_brief
    if field.is_version or (role != "user_key" and field.calls_each < (2 if is_named else 5)):
        return 0
    if role == "route_id":
        separation = max(1.5 * field.explains_caps, 2.5 * field.explains_lengths) * (count <= _MOST_ROUTES)
        is_prose = any(" " in value for value in field.values) and not is_named  # it may be a prompt
        has_another_role = any(
            field.is_named(other) or field.looks_like(other) for other in ("tenant", "user_key", "label")
        )
        return (
            0
            if is_prose or separation + is_named < 0.25
            else min(separation, 0.99)
            if has_another_role
            else separation + 0.8 * is_named
        )
    signs = is_named + field.looks_like(role)
    if role == "tenant" and not signs:
        is_plausible = count >= 4 and not field.is_named("label") and not any(" " in value for value in field.values)
        return 0.5 * (is_plausible and not field.values[0].isdigit())
    return signs + 0.01 * math.log(count) if signs else 0


def _field(calls: Calls, path: str) -> Field:
    codes = calls.codes(path)
    counts, is_filled = np.bincount(codes, minlength=2)[1:], codes > 0
    first, last = np.full(len(counts) + 1, np.inf), np.zeros(len(counts) + 1)
    np.minimum.at(first, codes, calls.seconds)
    np.maximum.at(last, codes, calls.seconds)
    spans = (last - first)[1:][counts > 1]
    return Field(
        path,
        [calls.dimensions[path].values[i] for i in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]],
        float(is_filled.mean()),
        float(is_filled.sum() / max(np.count_nonzero(counts), 1)),
        _explained(codes, calls.caps),
        _explained(codes, calls.lengths),
        is_version=bool(is_filled.any() and counts.max() >= 20 and is_version(calls.take(is_filled), path)),
        seen_for=float(np.ptp(calls.seconds[is_filled])) if is_filled.any() else 0,
        lasts=float(np.quantile(spans, 0.9)) if len(spans) else -1,
    )


def _explained(codes: Numbers, sizes: Numbers) -> float:
    is_known = (codes > 0) & (sizes > 0)
    codes, sizes = codes[is_known], np.log(sizes[is_known])
    _, groups, counts = np.unique(codes, return_inverse=True, return_counts=True)
    if len(sizes) <= len(counts) or sizes.var() < 1e-9:
        return 0
    within = np.square(sizes - (np.bincount(groups, sizes) / counts)[groups]).sum() / (len(sizes) - len(counts))
    return max(float(1 - within / sizes.var(ddof=1)), 0)
