"""Loaded logs, classified under one configuration and narrowed by one set of filters."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from audit.config import Config
from audit.endings.classify import is_allowed
from audit.model import Coverage, Finding, Row, Source
from audit.store.database import Database, as_json
from audit.store.derived import TALLIES, list_kinds, mark_copies
from audit.store.kinds import Kind, classify_kinds


@dataclass(frozen=True)
class Scope:
    since: datetime | None = None
    until: datetime | None = None
    routes: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    exclude_probes: bool = False

    @property
    def is_timed(self) -> bool:
        return self.since is not None or self.until is not None

    @property
    def by_name_only(self) -> bool:
        """Whether a record's kind alone decides if it is in scope, so that tallies can answer."""
        return not self.is_timed and not self.exclude_probes

    def selects(self, kind: Kind) -> bool:
        route_fits = not self.routes or kind.route_id in self.routes
        return route_fits and (not self.models or kind.logged["model_alias"] in self.models)


@dataclass(frozen=True)
class Context:
    """What a report needs to know of the run besides the data."""

    config: Config
    zone: ZoneInfo
    now: datetime
    inputs: tuple[str, ...] = ()  # the arguments that name the same logs in another command
    filters: tuple[str, ...] = ()
    routes: tuple[str, ...] = ()

    def command(self, name: str, *arguments: str) -> str:
        if name == "inspect":  # it takes no filters
            return shlex.join(["audit", name, *self.inputs, *arguments])
        routes = [word for route in self.routes for word in ("--route", route) if "--route" not in arguments]
        return shlex.join(["audit", *name.split(), *self.inputs, *self.filters, *routes, *arguments])


class Logs:
    def __init__(
        self,
        database: Database,
        sources: Sequence[Source],
        context: Context,
        *,
        settled: bool,
        findings: Sequence[Finding] = (),
    ) -> None:
        """``settled`` says that the database already holds its copies, kinds and tallies."""
        self.database = database
        self.sources = sources
        self.context = context
        self.config = context.config
        self.load_findings = findings
        self.stray_records = 0  # that `newest` passed over
        self.ceilings: list[Row] | None = None
        self._results: dict[tuple[str, Scope], list[Row]] = {}
        self._tallies = set(TALLIES) if settled else set()
        if settled:
            database.run("store/logged_routes")
        else:
            mark_copies(database, sources)
            list_kinds(database, temporary=True)
        self.kinds = classify_kinds(database.rows("store/kinds_to_classify"), self.config.mapping)
        database.run("store/endings", endings=as_json([self._meaning(kind) for kind in self.kinds]))
        self.narrow(Scope())
        database.run("store/views")
        database.set_zone(context.zone.key)

    def _meaning(self, kind: Kind) -> Row:
        return {
            "kind": kind.logged["kind"],
            "state": kind.state,
            "cause": kind.cause,
            "word": kind.entry.word,
            "has_reason": kind.entry.cause != "not_logged",
            "is_allowed": is_allowed(self.config.route(kind.route_id).accept, kind.cause, kind.entry),
        }

    def narrow(self, scope: Scope) -> None:
        self.scope = scope
        self.database.run(
            "store/set_scope",
            since=scope.since,
            until=scope.until,
            routes=list(scope.routes) or None,
            models=list(scope.models) or None,
            exclude_probes=scope.exclude_probes,
        )

    @contextmanager
    def narrowed(self, scope: Scope) -> Iterator[None]:
        before = self.scope
        self.narrow(scope)
        yield
        self.narrow(before)

    def need(self, *tallies: str) -> None:
        for tally in tallies:
            if tally not in self._tallies:
                self.database.keep(tally, f"store/{tally}")
                self._tallies.add(tally)

    @property
    def selected_kinds(self) -> list[Kind]:
        """The kinds that the route and model filters keep, at any time."""
        return [kind for kind in self.kinds if self.scope.selects(kind)]

    def newest(self) -> datetime | None:
        """When the logs end. One record from a wrong clock must not move that, and with it every window."""
        self.need("tally_hours")
        hours = self.database.rows("store/active_hours")
        kept = _without_strays(hours, self.context.now)
        self.stray_records = sum(row["records"] for row in hours[len(kept) :])
        return kept[-1]["last_seen"] if kept else None

    def once_per_scope(self, name: str, query: Callable[[], list[Row]]) -> list[Row]:
        """A result that several parts of a report need."""
        if (name, self.scope) not in self._results:
            self._results[name, self.scope] = query()
        return self._results[name, self.scope]

    @property
    def scope_counts(self) -> Row:
        if self.scope.by_name_only:
            return {"records": sum(kind.records for kind in self.selected_kinds), "untimed": 0}
        return self.once_per_scope("counts", lambda: self.database.rows("store/scope_counts"))[0]

    def coverage(self, records: int | None = None) -> Coverage:
        """The account of every row read. A report with filters of its own passes what they kept."""
        distinct = sum(kind.records for kind in self.kinds)
        kept = self.scope_counts["records"] if records is None else records
        return Coverage(
            files=len(self.sources),
            records=kept,
            duplicates=sum(source.calls for source in self.sources) - distinct,
            unreadable=sum(source.unreadable for source in self.sources),
            skipped=sum(source.skipped for source in self.sources),
            filtered=distinct - kept,
        )


def _without_strays(hours: list[Row], now: datetime) -> list[Row]:
    """Less the future, and a last hundredth of the records that follows a silence far longer than any before it."""
    hours = [row for row in hours if row["last_seen"] <= now + timedelta(days=1)] or hours
    remaining = total = sum(row["records"] for row in hours)
    longest_wait = 24
    for i, (row, following) in enumerate(pairwise(hours)):
        remaining -= row["records"]
        wait = following["hour"] - row["hour"]
        if wait > 3 * longest_wait and remaining <= 0.01 * total:
            return hours[: i + 1]
        # Strays from long ago say nothing of how quiet the logs can be.
        longest_wait = max(longest_wait, wait) if remaining < 0.99 * total else longest_wait
    return hours
