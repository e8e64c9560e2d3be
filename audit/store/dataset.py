"""All loaded records, classified under one configuration. What is worked out from them is worked out once."""

from collections.abc import Sequence
from functools import cached_property

from audit.config import ANY_TOOL, Config, Contract
from audit.core.accounts import Source
from audit.core.rows import Row
from audit.endings.classify import is_allowed
from audit.endings.losses import LOSSES
from audit.store.cap_counts import kinds_whose_cap_omits_reasoning
from audit.store.ceilings import Ceilings, infer_ceilings
from audit.store.database import Database
from audit.store.derived import KEPT_IN_A_STORE, settle
from audit.store.kinds import Kind, Logged, classify_kinds
from audit.store.library import Library
from audit.store.scope import Condition, Dimension, Scope
from audit.store.sql import identifier

_TINY_CAP = 16  # tokens: room for a label or a word, and not for a sentence


class Dataset:
    def __init__(
        self,
        database: Database,
        sources: Sequence[Source],
        config: Config,
        *,
        is_derived: bool,
        counts_actions: bool = True,
    ) -> None:
        """``is_derived`` says that the database already holds its copies, kinds and tallies."""
        self.database, self.sources, self.config = database, sources, config
        self.counts_actions = counts_actions
        if not is_derived:
            settle(database, sources)
        self.library = Library(database, KEPT_IN_A_STORE if is_derived else ())
        self.library.suppliers = {
            "endings": self._endings,
            "ceilings": self._ceiling_periods,
            "action_names": lambda: [{"selected_action": name, "action": config.action(name)} for name in self.actions],
            "route_settings": lambda: [self._settings(route) for route in self.routes],
        }
        self._condition_keys: dict[tuple[Condition, ...], int] = {}

    @cached_property
    def kinds(self) -> list[Kind]:
        return classify_kinds([Logged(**row) for row in self._fetch("from kinds_to_classify")], self.config.mapping)

    @cached_property
    def routes(self) -> list[str]:
        """In the order of `route_index`."""
        return list(dict.fromkeys(kind.route_id for kind in self.kinds))

    @cached_property
    def labels(self) -> list[str]:
        return sorted({*self.config.reading.labels, *(row["name"] for row in self._fetch("from label_names"))})

    @cached_property
    def actions(self) -> list[str]:
        """The names that the logs give to the gateway's decisions."""
        return [row["selected_action"] for row in self._fetch("from logged_actions")]

    @cached_property
    def capped_by_design(self) -> set[str]:
        """The routes whose truncations are intended: as configured, or else because the cap has always been tiny."""
        truncating = {kind.route_id for kind in self.kinds if kind.state == "incomplete_limit"}
        statement = self.library.ready("from routes_capped_at($tokens)")
        tiny = {row["route_id"] for row in self.database.fetch(statement, tokens=_TINY_CAP)} & truncating
        wanted = {route: self.config.route(route).capped_by_design for route in self.routes}
        return {route for route, is_wanted in wanted.items() if is_wanted or (is_wanted is None and route in tiny)}

    @cached_property
    def context_windows(self) -> dict[str | None, int]:
        """Each model's, as declared, or else as the logs show it on any route."""
        shown = {row["model_alias"]: row["size"] for row in self._fetch("from model_windows")}
        models = {kind.logged.model_alias for kind in self.kinds}
        return shown | {model: size for model in models if (size := self.config.context_window(model))}

    @cached_property
    def ceilings(self) -> Ceilings:
        return infer_ceilings(self.library)

    def bound(self, scope: Scope) -> dict[str, object]:
        """A scope as the macros take it."""
        if scope.conditions and scope.conditions not in self._condition_keys:
            self._store_matches(scope.conditions)
        return scope.bound(self._condition_keys.get(scope.conditions))

    def _store_matches(self, conditions: tuple[Condition, ...]) -> None:
        columns, values = columns_of([condition.dimension for condition in conditions])
        tests = []
        for i, (condition, column) in enumerate(zip(conditions, columns, strict=True)):
            values[f"wanted_{i}"] = list(condition.values)
            tests.append(f"{'not ' if condition.is_negated else ''}is_one_of({column}, $wanted_{i})")
        key = len(self._condition_keys)
        matches = self.library.ready(f"select $key, row_id from nameable($scope) where {' and '.join(tests)}")
        self.database.execute(f"insert into matching_rows {matches}", key=key, scope=Scope().bound(), **values)
        self._condition_keys[conditions] = key

    def _fetch(self, statement: str) -> list[Row]:
        return self.database.fetch(self.library.ready(statement))

    def _endings(self) -> list[Row]:
        omitting = kinds_whose_cap_omits_reasoning(self.library, self.kinds)
        return [
            self._meaning(kind) | {"kind_index": i, "cap_omits_reasoning": kind.logged.kind in omitting}
            for i, kind in enumerate(self.kinds)
        ]

    def _meaning(self, kind: Kind) -> Row:
        price, is_by_design = self.config.price(kind.logged.model_alias), kind.route_id in self.capped_by_design
        return {
            "kind": kind.logged.kind,
            "state": kind.state,
            "cause": kind.cause,
            "word": kind.entry.word,
            "has_reason": kind.has_reason,
            "hides_truncations": kind.logged.logged_by in LOSSES and LOSSES[kind.logged.logged_by].hides_truncations,
            "is_allowed": is_allowed(self.config.route(kind.route_id).accept, kind.cause, kind.entry)
            or (is_by_design and kind.cause == "output_cap"),
            "is_by_design": is_by_design,
            "input_price": price and price.input,
            "output_price": price and price.output,
        }

    def _ceiling_periods(self) -> list[Row]:
        return [
            {**vars(ceiling.spike), "route_model": ceiling.route_model, "since_us": since, "until_us": until}
            for ceiling in self.ceilings.found
            for since, until in ceiling.periods
        ]

    def _settings(self, route: str) -> Row:
        settings = self.config.route(route)
        contract = settings.contract or Contract()
        own = {"route_id": route, "contract": settings.contract is not None, "has_any_tool": ANY_TOOL in contract.tools}
        return vars(settings) | vars(contract) | own


def columns_of(dimensions: Sequence[Dimension]) -> tuple[list[str], dict[str, object]]:
    """Each dimension as an expression on `nameable`, and the values to bind: a label's name comes from a log."""
    columns = [f"labels[$label_{i}]" if item.is_label else identifier(item.name) for i, item in enumerate(dimensions)]
    return columns, {f"label_{i}": item.name for i, item in enumerate(dimensions) if item.is_label}
