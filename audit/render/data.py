"""A Report for programs: JSON, and its main section as JSONL, CSV or Parquet."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, BinaryIO, TextIO
from zoneinfo import ZoneInfo

from audit.model import Report, Row, Section
from audit.render.cells import UNPRINTABLE, printable

if TYPE_CHECKING:
    import polars as pl

JSON_SCHEMA = 1
_FORMULA = r"^(\s*[=+\-@])"
_RAW_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def write_json(report: Report, zone: ZoneInfo, out: TextIO) -> None:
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
    findings = [{key: value for key, value in vars(item).items() if key != "affected"} for item in report.findings]
    out.write("{" + ",\n ".join(f"{json.dumps(key)}: {_json(value, zone)}" for key, value in head.items()))
    for section in (Section("findings", "", findings), *report.sections):
        if section.key:
            out.write(f",\n {json.dumps(section.key)}: [")
            for i, lines in enumerate(_json_lines(section, zone)):
                out.write(("," if i else "") + "\n  " + lines.replace("\n", ",\n  "))
            out.write("]")
    out.write("}\n")


def write_jsonl(report: Report, zone: ZoneInfo, out: TextIO) -> None:
    out.writelines(f"{lines}\n" for lines in _json_lines(_main(report), zone))


def write_csv(report: Report, zone: ZoneInfo, out: TextIO) -> None:
    section = _main(report)
    if section.batches:
        for i, frame in enumerate(section.batches()):
            out.write(_as_spreadsheet_text(frame).write_csv(include_header=not i, datetime_format="%+"))
        return
    rows = [_public(row) for row in section.rows]
    keys = list(dict.fromkeys(key for row in rows for key in row)) or section.header
    keys = keys or [column.key for column in section.columns if not column.key.startswith("_")]
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(_csv_cell(key, zone) for key in keys)
    writer.writerows([_csv_cell(row.get(key), zone) for key in keys] for row in rows)


def write_parquet(report: Report, out: BinaryIO) -> None:
    import pyarrow.parquet as pq

    batches = _main(report).batches
    assert batches, "only streamed sections are offered as Parquet"
    tables = (frame.to_arrow() for frame in batches())
    with pq.ParquetWriter(out, next(tables).schema, compression="zstd", write_page_checksum=True) as writer:
        for table in tables:
            writer.write_table(table)


def _main(report: Report) -> Section:
    return next(section for section in report.sections if section.key)


def _public(row: Row) -> Row:
    return {key: value for key, value in row.items() if not key.startswith("_")}


def _json(value: object, zone: ZoneInfo) -> str:
    return json.dumps(value, default=lambda moment: moment.astimezone(zone).isoformat(), allow_nan=False)


def _json_lines(section: Section, zone: ZoneInfo) -> Iterator[str]:
    """Blocks of one or more rows, a row a line."""
    if section.batches is None:
        yield from (_json(_public(row), zone) for row in section.rows)
    elif section.size:
        for frame in section.batches():
            if lines := frame.write_ndjson().removesuffix("\n"):
                yield (lines if lines.isascii() else _RAW_CONTROLS.sub(lambda found: json.dumps(found[0])[1:-1], lines))


def _csv_cell(value: object, zone: ZoneInfo) -> object:
    if isinstance(value, datetime):
        return value.astimezone(zone).isoformat()
    if isinstance(value, bool | dict | list):
        return _json(value, zone)
    return re.sub(_FORMULA, r"'\1", printable(value)) if isinstance(value, str) else value


def _as_spreadsheet_text(frame: pl.DataFrame) -> pl.DataFrame:
    import polars as pl

    def flat(name: str, kind: pl.DataType) -> pl.Expr:
        column = pl.nth(frame.get_column_index(name))
        if kind.is_nested():
            return pl.struct(v=column).struct.json_encode().str.slice(len('{"v":')).str.strip_suffix("}").alias(name)
        return (
            column.str.replace_all(UNPRINTABLE, "\ufffd").str.replace(_FORMULA, "'$1") if kind == pl.String else column
        )

    flattened = frame.select(flat(name, kind) for name, kind in frame.schema.items())
    return flattened.rename(lambda name: re.sub(_FORMULA, r"'\1", printable(name)))
