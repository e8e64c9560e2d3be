"""Maps, such as labels, in exports. Polars 1 has no map type, and holds one as a list of keys and values."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from audit.arrow import with_maps_as

if TYPE_CHECKING:
    import polars as pl
    from polars.datatypes import DataTypeClass


def json_lines(frame: pl.DataFrame) -> str:
    import polars as pl

    frame = with_text_keys(frame)
    if not any(map(_holds_a_stand_in, frame.dtypes)):
        return frame.write_ndjson().removesuffix("\n")
    members = [(name, as_json(pl.nth(place), kind)) for place, (name, kind) in enumerate(frame.schema.items())]
    return "\n".join(frame.select(_object(members)).to_series())


def as_json(column: pl.Expr, kind: pl.DataType | DataTypeClass) -> pl.Expr:
    import polars as pl

    if not _holds_a_stand_in(kind):
        return _encoded(column)
    parts = _parts(kind)
    if isinstance(kind, pl.Struct):
        text = _object([(name, as_json(column.struct[i], part)) for i, (name, part) in enumerate(parts.items())])
    elif _stands_for_a_map(kind):
        pair = pl.element().struct
        value = as_json(pair.field("value"), _parts(parts["item"])["value"])
        text = "{" + column.list.eval(_encoded(pair.field("key").cast(pl.String)) + ":" + value).list.join(",") + "}"
    else:
        text = "[" + column.list.eval(as_json(pl.element(), parts["item"])).list.join(",") + "]"
    return pl.when(column.is_null()).then(pl.lit("null")).otherwise(text)


def with_text_keys(frame: pl.DataFrame) -> pl.DataFrame:
    """JSON has no other keys, but a query's map can, such as that of `histogram`."""
    import polars as pl
    import pyarrow as pa

    for column in (column for column in frame if column.dtype.is_nested()):
        values = column.to_arrow()
        keyed = with_maps_as(values.type, lambda _, value: pa.map_(pa.large_string(), value))
        if keyed != values.type:
            frame = frame.with_columns(pl.Series(column.name, values.cast(keyed)))
    return frame


def entry(column: str, key: str) -> pl.Expr:
    import polars as pl

    pairs = pl.col(column).cast(pl.List(pl.Struct({"key": pl.String, "value": pl.String})))
    pair = pl.element().struct
    return pairs.list.eval(pair.field("value").filter(pair.field("key") == key)).list.first()


def arrow_table(frame: pl.DataFrame) -> Any:
    import pyarrow as pa

    table = frame.to_arrow()
    for place, (name, kind) in enumerate(frame.schema.items()):
        if _stands_for_a_map(kind):
            key, value = table.field(place).type.value_type
            table = table.set_column(
                place, name, pa.array(frame.to_series(place).to_list(), pa.map_(key.type, value.type))
            )
    return table


def _encoded(column: pl.Expr) -> pl.Expr:
    import polars as pl

    return pl.struct(v=column).struct.json_encode().str.slice(len('{"v":')).str.strip_suffix("}")


def _object(members: list[tuple[str, pl.Expr]]) -> pl.Expr:
    import polars as pl

    named = [pl.lit(f"{json.dumps(name, ensure_ascii=False)}:") + value for name, value in members]
    return "{" + pl.concat_str(named, separator=",") + "}"


def _parts(kind: pl.DataType | DataTypeClass) -> dict[str, pl.DataType | DataTypeClass]:
    import polars as pl

    if isinstance(kind, pl.Struct):
        return {field.name: field.dtype for field in kind.fields}
    return {"item": kind.inner} if isinstance(kind, pl.List) else {}


def _holds_a_stand_in(kind: pl.DataType | DataTypeClass) -> bool:
    return _stands_for_a_map(kind) or any(map(_holds_a_stand_in, _parts(kind).values()))


def _stands_for_a_map(kind: pl.DataType | DataTypeClass) -> bool:
    import polars as pl

    if hasattr(pl, "Map") or not isinstance(kind, pl.List) or not isinstance(kind.inner, pl.Struct):
        return False
    return [field.name for field in kind.inner.fields] == ["key", "value"]
