"""A dataset seen through one scope. It never changes: a narrower view is a new value."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from audit.config import Config
from audit.core.accounts import Coverage
from audit.core.errors import AuditError, not_one_of
from audit.core.fields import DERIVED_NAMES, FIELDS, SHORT_NAMES
from audit.core.rows import Row, StreamedRows
from audit.stats.arrays import Arrays
from audit.store.dataset import Dataset
from audit.store.kinds import Kind
from audit.store.scope import Dimension, Scope
from audit.store.sql import relations

T = TypeVar("T")
_FARTHEST_ZONE_HOURS = 15


@dataclass(frozen=True)
class End:
    """When the logs end, and how many records from a wrong clock lie after that."""

    newest: datetime | None
    strays: int


@dataclass(frozen=True)
class ScopedLogs:
    dataset: Dataset
    zone: ZoneInfo
    now: datetime
    input_words: tuple[str, ...] = ()  # the arguments that name the same logs in another command
    scope: Scope = Scope()
    filter_words: tuple[tuple[str, ...], ...] = ()  # each option that the user filtered with

    @property
    def config(self) -> Config:
        return self.dataset.config

    def within(self, **changes: Any) -> ScopedLogs:
        """The same logs, with these parts of the scope replaced."""
        return replace(self, scope=replace(self.scope, **changes))

    def rows(self, relation: str, **arguments: object) -> list[Row]:
        statement, values = self._call(relation, arguments)
        return self.dataset.database.fetch(statement, **values)

    def typed(self, kind: Callable[..., T], relation: str, **arguments: object) -> list[T]:
        return [kind(**row) for row in self.rows(relation, **arguments)]

    def arrays(self, relation: str, **arguments: object) -> Arrays:
        statement, values = self._call(relation, arguments)
        return self.dataset.database.arrays(statement, **values)

    def kept(self, relation: str, **arguments: object) -> str:
        """The name of a table that holds a costly relation's rows for this scope."""
        statement, values = self._call(relation, arguments)
        return self.dataset.library.keep(statement, **values)

    def streamed(self, relation: str, total: int, **arguments: object) -> StreamedRows:
        statement, values = self._call(relation, arguments)
        return self.dataset.database.streamed(statement, total, **values)

    def _call(self, relation: str, arguments: dict[str, object]) -> tuple[str, dict[str, object]]:
        if not relations()[relation].is_called:
            return self.dataset.library.ready(f"from {relation}"), {}
        if f"{relation}(scope" in relations()[relation].statement:
            arguments = {"scope": self.dataset.bound(self.scope), **arguments}
        statement = f"from {relation}({', '.join(f'{name} := ${name}' for name in arguments)})"
        return self.dataset.library.ready(statement), arguments

    def dimension(self, option: str, typed: str) -> Dimension:
        """What a name in --by or --where stands for. A label wins over a short name."""
        name = typed.strip().removeprefix("labels.")
        known = {*FIELDS, *SHORT_NAMES, *DERIVED_NAMES}
        is_explicit = name not in known or typed.strip().startswith("labels.")
        if name not in FIELDS and name in (self.dataset.labels if is_explicit else self.config.reading.labels):
            return Dimension(name, is_label=True)
        if name not in known:
            choices = (*SHORT_NAMES, *DERIVED_NAMES, *self.dataset.labels, "or any field of the record")
            raise AuditError(f"{option}: {not_one_of('field', name, choices)}")
        return Dimension(SHORT_NAMES.get(name, name))

    def command(self, name: str, *arguments: str) -> str:
        """A command on the same logs and filters. Its own route and times take the place of the user's."""
        options = () if name == "inspect" else self.filter_words
        ordered = sorted(options, key=lambda words: words[0] == "--route")
        own = {"--route", "--since", "--until"}.intersection(arguments)
        kept = [word for words in ordered if words[0] not in own for word in words]
        return shlex.join(["audit", *name.split(), *self.input_words, *kept, *arguments])

    @cached_property
    def kinds(self) -> list[Kind]:
        """The kinds that the filters keep, at any time."""
        named = [kind for kind in self.dataset.kinds if self.scope.selects(kind)]
        if not self.scope.conditions:
            return named
        present = {row["kind"] for row in self.within(since=None, until=None).rows("kinds_in_scope")}
        return [kind for kind in named if kind.logged.kind in present]

    @cached_property
    def end(self) -> End:
        """When the logs end. Stray times are ignored, since one wrong clock would otherwise move every period."""
        hours = self.rows("active_hours")
        kept = _without_strays(hours, self.now)
        return End(kept[-1]["last_seen"] if kept else None, sum(row["records"] for row in hours[len(kept) :]))

    @cached_property
    def _counts(self) -> Row:
        if self.scope.by_name_only:
            return {"records": sum(kind.records for kind in self.kinds), "untimed": 0}
        return self.rows("scope_counts")[0]

    @property
    def size(self) -> int:
        return int(self._counts["records"])

    @property
    def untimed(self) -> int:
        """The records that a time filter loses for having no time."""
        return int(self._counts["untimed"]) if self.scope.is_timed else 0

    def coverage(self, records: int | None = None) -> Coverage:
        """The account of every row read. A report with filters of its own passes what they kept."""
        sources, distinct = self.dataset.sources, sum(kind.records for kind in self.dataset.kinds)
        kept = self.size if records is None else records
        return Coverage(
            files=len(sources),
            records=kept,
            duplicates=sum(source.calls for source in sources) - distinct,
            unreadable=sum(source.unreadable for source in sources),
            skipped=sum(source.skipped for source in sources),
            filtered=distinct - kept,
        )


def _without_strays(hours: list[Row], now: datetime) -> list[Row]:
    """Leave out future times, and up to the last 1% of records if they follow a silence far longer than any before."""
    past = [row for row in hours if row["last_seen"] <= now + timedelta(minutes=15)]
    future = hours[len(past) :]
    # Where most calls lie in the future, it is this machine's clock that is wrong.
    if future and sum(row["records"] for row in future) < sum(row["records"] for row in past):
        # Local times that were read as UTC run ahead too, but they go on without a break and at the usual volume.
        day = [row for row in future if row["hour"] <= past[-1]["hour"] + _FARTHEST_ZONE_HOURS]
        usual = min(row["records"] for row in past[-24:]) * (day[-1]["hour"] - past[-1]["hour"]) if day else 0
        hours = past + (day if sum(row["records"] for row in day) >= usual / 2 else [])
    remaining = total = sum(row["records"] for row in hours)
    longest_wait = 8
    for i, (row, following) in enumerate(pairwise(hours)):
        remaining -= row["records"]
        wait = following["hour"] - row["hour"]
        if wait > 3 * longest_wait and remaining <= 0.01 * total:
            return hours[: i + 1]
        # Strays from long ago say nothing of how quiet the logs can be.
        longest_wait = max(longest_wait, wait) if remaining < 0.99 * total else longest_wait
    return hours
