"""A section with too many rows to hold: people see the first few, and exports stream the rest."""

from collections.abc import Sequence

from audit.model import Column, Section
from audit.store.logs import Logs


def streamed(
    logs: Logs, key: str, title: str, statement: str, columns: Sequence[Column] = (), *, total: int, **values: object
) -> Section:
    database = logs.database
    return Section(
        key,
        title,
        (),
        columns,
        total=total,
        first=lambda count: database.first_rows(statement, count, **values),
        batches=lambda: database.batches(statement, **values),
    )
