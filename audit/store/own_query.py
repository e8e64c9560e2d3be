"""The user's own SELECT on the `decisions` view."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from audit.core.errors import AuditError, QueryError
from audit.core.fields import FIELDS
from audit.core.rows import Row, StreamedRows
from audit.store.database import Database
from audit.store.scoped import ScopedLogs
from audit.store.sql import identifier

_REACH_ALL = ("STAR", "POSITIONAL_REFERENCE", "TABLE_FUNCTION", "SHOW_REF", "PIVOT", "JOIN")
# Types that Polars or JSON cannot carry as they are.
_AS_TEXT = re.compile(r"\b(INTERVAL|BLOB|BIT|UNION|VARIANT|BIGNUM|GEOMETRY|TIME WITH|TIME_NS|ENUM|TYPE|NULL)\b")


def run_own_query(logs: ScopedLogs, query: str) -> tuple[list[str], StreamedRows]:
    """The names of the result's columns, and its rows."""
    with _as_the_users_mistake():
        if logs.dataset.database.statement_types(query) != ["SELECT"]:
            raise AuditError("the query must be one SELECT, such as: select state, count(*) from decisions group by 1")
    statement = logs.dataset.library.ready(f"select {_columns_used(logs, query)} from decisions($scope)")
    scope = logs.dataset.bound(logs.scope)
    database = logs.dataset.database.locked_copy(statement, logs.zone.key, scope=scope)
    with _as_the_users_mistake():
        # Run once, so that a mistake shows before any output is written.
        database.execute("create table answer as from query($query)", query=query)
    described = database.fetch("describe answer")
    total = database.fetch("select count(*) as count from answer")[0]["count"]
    answer = f"select {', '.join(_carried(database, column) for column in described)} from answer"
    return [column["column_name"] for column in described], database.streamed(answer, total)


def _columns_used(logs: ScopedLogs, query: str) -> str:
    """Copying every column would take most of the time, so only those that the query can reach are copied."""
    database = logs.dataset.database
    tree = json.loads(database.row("store/session:parse", query=query)["tree"])
    nodes, named = [tree], {"state"}
    for node in nodes:
        nodes += node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        if isinstance(node, dict):
            if node.get("error") or str(node.get("class", node.get("type"))) in _REACH_ALL:
                return "*"
            named.update(name.lower() for name in node.get("column_names", ()))
    # Any other name may be an alias of the whole row, or a slip that DuckDB should offer corrections for.
    return ", ".join(map(identifier, sorted(named))) if named <= {*FIELDS, "state", "cause", "suspected"} else "*"


def _carried(database: Database, column: Row) -> str:
    name, kind = identifier(column["column_name"]), column["column_type"]
    if kind in ("HUGEINT", "UHUGEINT"):  # what sum() gives
        fits = database.fetch(f"select count({name}) = count(try_cast({name} as bigint)) as fits from answer")
        return f"{name}::{'bigint' if fits[0]['fits'] else 'varchar'} as {name}"
    if kind.startswith("DECIMAL") and not kind.endswith("]"):
        return f"{name}::double as {name}"
    return f"{name}::varchar as {name}" if _AS_TEXT.search(kind) else name


@contextmanager
def _as_the_users_mistake() -> Iterator[None]:
    """DuckDB's words are safe to show here: the tables hold no log text."""
    try:
        yield
    except QueryError as error:
        detail = " ".join(error.detail.split("\nLINE ")[0].split())
        if error.kind == "Permission":
            raise AuditError("the query cannot read files; it can only ask the decisions view") from None
        if error.kind == "Catalog":
            missing = error.detail.partition(": ")[2].partition("\n")[0].rstrip("!.")
            raise AuditError(f"{missing}; the view to ask is named decisions, and no extension is loaded") from None
        raise AuditError(f"the query failed: {detail[:400]}") from None
