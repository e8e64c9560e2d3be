"""Which records a question is about."""

from dataclasses import dataclass
from datetime import datetime

from audit.store.kinds import Kind


@dataclass(frozen=True)
class Dimension:
    """Something that records can be grouped or filtered by: a column of `nameable`, or a label."""

    name: str
    is_label: bool = False


@dataclass(frozen=True)
class Condition:
    dimension: Dimension
    values: tuple[str, ...]  # any of them; the empty text stands for no value
    is_negated: bool = False


@dataclass(frozen=True)
class Scope:
    since: datetime | None = None
    until: datetime | None = None
    routes: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    exclude_probes: bool = False
    conditions: tuple[Condition, ...] = ()

    @property
    def is_timed(self) -> bool:
        return self.since is not None or self.until is not None

    @property
    def by_name_only(self) -> bool:
        """Whether a record's kind alone decides if it is in scope, so that tallies can answer."""
        return not (self.is_timed or self.exclude_probes or self.conditions)

    def selects(self, kind: Kind) -> bool:
        route_fits = not self.routes or kind.route_id in self.routes
        return route_fits and (not self.models or kind.logged.model_alias in self.models)

    def bound(self, conditions: int | None = None) -> dict[str, object]:
        """As the macros take it: see queries/library/scope.sql."""
        return {
            "since": self.since,
            "until": self.until,
            "routes": list(self.routes) or None,
            "models": list(self.models) or None,
            "exclude_probes": self.exclude_probes,
            "conditions": conditions,
        }
