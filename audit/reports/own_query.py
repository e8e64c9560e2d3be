"""The user's own SELECT on the `decisions` view."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from audit.errors import AuditError, QueryError
from audit.model import Column, Report, Row
from audit.phrases import counted
from audit.reports.hidden_cuts import infer_caps
from audit.reports.streamed import streamed
from audit.store.logs import Logs
from audit.store.sql import identifier

# Types that Polars or JSON cannot carry as they are.
_AS_TEXT = re.compile(r"\b(INTERVAL|BLOB|BIT|UNION|VARIANT|BIGNUM|GEOMETRY|TIME WITH|TIME_NS|ENUM|TYPE|NULL)\b")


def own_query(logs: Logs, query: str) -> Report:
    infer_caps(logs)
    database, coverage = logs.database, logs.coverage()
    database.define("store/whole_records")
    with _as_the_users_mistake():
        if database.statement_types(query) != ["SELECT"]:
            raise AuditError("the query must be one SELECT, such as: select state, count(*) from decisions group by 1")
        database.run("reports/lock_down")
        database.run("reports/keep_answer", query=query)
    described = database.fetch("describe answer")
    total = database.fetch("select count(*) as count from answer")[0]["count"]
    statement = f"select {', '.join(_carried(logs, column) for column in described)} from answer"
    columns = [Column(column["column_name"], column["column_name"], "value") for column in described]
    section = streamed(logs, "rows", "", statement, columns, total=total)
    return Report("sql", f"{counted(total, 'row')}.", [section], [], coverage, judged=coverage.records > 0)


def _carried(logs: Logs, column: Row) -> str:
    name, kind = identifier(column["column_name"]), column["column_type"]
    if kind in ("HUGEINT", "UHUGEINT"):  # what sum() gives
        fits = logs.database.fetch(f"select count({name}) = count(try_cast({name} as bigint)) as fits from answer")
        return f"{name}::{'bigint' if fits[0]['fits'] else 'varchar'} as {name}"
    if kind.startswith("DECIMAL") and not kind.endswith("]"):
        return f"{name}::double as {name}"
    return f"{name}::varchar as {name}" if _AS_TEXT.search(kind) else name


@contextmanager
def _as_the_users_mistake() -> Iterator[None]:
    """The engine's words are safe to show here: the tables hold no log text."""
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
