"""A report for programs: JSON, and its main section as JSONL, CSV or Parquet."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO
from zoneinfo import ZoneInfo

from audit.core.errors import AuditError, not_one_of
from audit.core.findings import Finding
from audit.core.rows import Row
from audit.render.content import Content, Section

if TYPE_CHECKING:
    import polars as pl

JSON_SCHEMA = 1
_RAW_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def write_json(report: Content, out: TextIO) -> None:
    zone = report.zone
    coverage = {"files": report.coverage.files, "read": report.coverage.read, **vars(report.coverage)}
    head = {
        "schema": JSON_SCHEMA,
        "command": report.command,
        "verdict": report.verdict,
        "judged": report.judged,
        "next_command": report.next_command,
        "coverage": coverage,
        **report.details,
    }
    out.write("{" + ",\n ".join(f"{json.dumps(key)}: {_json(value, zone)}" for key, value in head.items()))
    for section in (_findings(report), *report.sections):
        if section.key:
            out.write(f",\n {json.dumps(section.key)}: [")
            for i, lines in enumerate(_json_lines(section, zone)):
                out.write(("," if i else "") + "\n  " + lines.replace("\n", ",\n  "))
            out.write("]")
    out.write("}\n")


def as_dict(report: Content) -> dict[str, Any]:
    text = io.StringIO()
    write_json(report, text)
    return dict(json.loads(text.getvalue()))


def as_frame(report: Content, key: str | None) -> pl.DataFrame:
    import polars as pl

    sections = {section.key: section for section in (*report.sections, _findings(report)) if section.key}
    if key is not None and key not in sections:
        raise AuditError(not_one_of("table", key, sections))
    return pl.concat(map(pl.DataFrame, _tables(sections[key] if key else _main(report), report.zone)))


def write_jsonl(report: Content, out: TextIO) -> None:
    out.writelines(f"{lines}\n" for lines in _json_lines(_main(report), report.zone))


def write_csv(report: Content, out: TextIO) -> None:
    from audit.render.tables import spreadsheet_text

    section = _main(report)
    for i, table in enumerate(_tables(section, report.zone, nested_as_text=True)):
        out.write(spreadsheet_text(table, section.header).write_csv(include_header=not i, datetime_format="%+"))


def write_parquet(report: Content, out: BinaryIO) -> None:
    import pyarrow.parquet as pq

    tables = _tables(_main(report), report.zone)
    first = next(tables)
    with pq.ParquetWriter(out, first.schema, compression="zstd", write_page_checksum=True) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _findings(report: Content) -> Section:
    return Section.of("findings", "", Finding, report.findings)


def _tables(section: Section, zone: ZoneInfo, *, nested_as_text: bool = False) -> Iterator[Any]:
    """Any section as one Arrow table or more, for every format that is a table."""
    import polars as pl

    if section.streamed:
        yield from section.streamed.batches()
        return

    def column(key: str) -> pl.Series:
        values = [row.get(key) for row in section.rows]
        kinds = {float if type(value) is int else type(value) for value in values if value is not None}
        if len(kinds) > 1 or (nested_as_text and kinds & {dict, list}):
            values = [value if value is None or isinstance(value, str) else _json(value, zone) for value in values]
        # Built from rows, so that a struct has the keys of all its values and not only the first's.
        series = pl.from_dicts([{key: value} for value in values], [key], infer_schema_length=None).to_series()
        return series.dt.convert_time_zone(zone.key) if kinds == {datetime} else series

    keys = [key for row in section.rows for key in row] or section.header or [item.key for item in section.columns]
    yield pl.DataFrame([column(key) for key in dict.fromkeys(keys) if not key.startswith("_")]).to_arrow()


def _main(report: Content) -> Section:
    return next(section for section in report.sections if section.key)


def _public(row: Row) -> Row:
    return {key: value for key, value in row.items() if not key.startswith("_")}


def _json(value: object, zone: ZoneInfo) -> str:
    return json.dumps(value, default=lambda moment: moment.astimezone(zone).isoformat(), allow_nan=False)


def _json_lines(section: Section, zone: ZoneInfo) -> Iterator[str]:
    """Blocks of one or more rows, a row a line."""
    if section.streamed is None:
        yield from (_json(_public(row), zone) for row in section.rows)
    elif section.size:
        from audit.render.tables import json_lines

        for table in section.streamed.batches():
            if lines := len(table) and json_lines(table):
                yield (lines if lines.isascii() else _RAW_CONTROLS.sub(lambda found: json.dumps(found[0])[1:-1], lines))
