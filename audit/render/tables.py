"""Arrow tables as JSON lines and CSV. Polars 1 has no map type, so a map passes through it as a list of entries."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import polars as pl
import pyarrow as pa

from audit.render.cells import UNPRINTABLE, printable

_FORMULA = r"^(\s*[=+\-@])"


def json_lines(table: Any) -> str:
    members = _members(table.schema, [pl.nth(i) for i in range(table.num_columns)])
    return str(_frame(table).select(members.str.join("\n")).item())


def spreadsheet_text(table: Any, header: Sequence[str]) -> pl.DataFrame:
    """A name in the header such as `labels.tenant` gives that entry of a map a column of its own."""
    columns = [(field.name, field.type, pl.nth(i)) for i, field in enumerate(table.schema)]
    for name in (name for name in header if "." in name and name not in table.column_names):
        column, key = name.split(".", 1)
        entries = pl.col(column).list.eval(pl.element().filter(pl.element().struct.field("key") == key))
        columns.append((name, pa.string(), entries.list.first().struct.field("value")))
    frame = _frame(table).select(
        (pl.when(value.is_not_null()).then(_as_json(value, kind)) if pa.types.is_nested(kind) else value).alias(str(i))
        for i, (_, kind, value) in enumerate(columns)
    )
    inert = pl.col(pl.String).str.replace_all(UNPRINTABLE, "\ufffd").str.replace(_FORMULA, "'$1")
    nested = [str(i) for i, (_, kind, _) in enumerate(columns) if pa.types.is_nested(kind)]
    frame = frame.with_columns(inert).with_columns(frame.select(nested))
    return frame.rename(lambda place: re.sub(_FORMULA, r"'\1", printable(columns[int(place)][0])))


def _frame(table: Any) -> pl.DataFrame:
    return pl.DataFrame(table.cast(pa.schema(field.with_type(_without_maps(field.type)) for field in table.schema)))


def _without_maps(kind: Any) -> Any:
    """JSON has only text for keys, but a query's map, such as that of `histogram`, can have any."""
    if pa.types.is_map(kind):
        return pa.list_(pa.struct({"key": pa.string(), "value": _without_maps(kind.item_type)}))
    if pa.types.is_struct(kind):
        return pa.struct([part.with_type(_without_maps(part.type)) for part in kind])
    items = _without_maps(kind.value_type) if hasattr(kind, "value_field") else None
    return kind if items is None or items == kind.value_type else pa.large_list(items)


def _as_json(value: pl.Expr, kind: Any) -> pl.Expr:
    if _without_maps(kind) == kind:
        return pl.struct(v=value).struct.json_encode().str.slice(len('{"v":')).str.strip_suffix("}")
    if pa.types.is_struct(kind):
        text = _members(kind, [value.struct[i] for i in range(kind.num_fields)])
    elif pa.types.is_map(kind):
        key, item = (pl.element().struct.field(name) for name in ("key", "value"))
        entry = pl.concat_str(_as_json(key, pa.string()), _as_json(item, kind.item_type), separator=":")
        text = "{" + value.list.eval(entry).list.join(",") + "}"
    else:
        text = "[" + value.list.eval(_as_json(pl.element(), kind.value_type)).list.join(",") + "]"
    return pl.when(value.is_not_null()).then(text).otherwise(pl.lit("null"))


def _members(fields: Any, values: Sequence[pl.Expr]) -> pl.Expr:
    """An object. Polars encodes each run of members that holds no map in one step."""
    parts = []
    for is_plain, run in groupby(zip(fields, values, strict=True), lambda it: _without_maps(it[0].type) == it[0].type):
        if is_plain:
            whole = pl.struct(value.alias(field.name) for field, value in run).struct.json_encode()
            parts.append(whole.str.slice(1).str.strip_suffix("}"))
        else:
            parts += [_as_json(pl.lit(field.name), pa.string()) + ":" + _as_json(it, field.type) for field, it in run]
    return "{" + pl.concat_str(parts, separator=",") + "}"
