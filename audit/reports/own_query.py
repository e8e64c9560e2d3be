"""The result of the user's own SELECT."""

from collections.abc import Sequence

from audit.core.phrases import counted
from audit.core.rows import StreamedRows
from audit.render.content import Column, Section
from audit.render.report import Report
from audit.store.scoped import ScopedLogs


def own_query(logs: ScopedLogs, names: Sequence[str], rows: StreamedRows) -> Report:
    section = Section("rows", "", (), [Column(name, name, "value") for name in names], streamed=rows)
    return Report("sql", f"{counted(rows.total, 'row')}.", [section], [], logs.coverage(), judged=logs.size > 0)
