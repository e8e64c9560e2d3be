"""Maps, such as labels, in exports. Polars 1 has no map type, and holds one as a list of keys and values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl


def json_lines(frame: pl.DataFrame) -> str:
    import polars as pl

    frame = with_text_keys(frame)
    if not any(map(_stands_for_a_map, frame.dtypes)):
        return frame.write_ndjson().removesuffix("\n")
    names = pl.DataFrame({"name": frame.columns}).select(_encoded(pl.col("name"))).to_series()
    members = [
        pl.lit(f"{name}:") + as_json(pl.nth(place), kind)
        for place, (name, kind) in enumerate(zip(names, frame.dtypes, strict=True))
    ]
    return "\n".join(frame.select("{" + pl.concat_str(members, separator=",") + "}").to_series())


def as_json(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    import polars as pl

    if not _stands_for_a_map(kind):
        return _encoded(column)
    key, value = pl.element().struct.field("key").cast(pl.String), pl.element().struct.field("value")
    members = column.list.eval(_encoded(key) + ":" + _encoded(value)).list.join(",")
    return pl.when(column.is_null()).then(pl.lit("null")).otherwise("{" + members + "}")


def with_text_keys(frame: pl.DataFrame) -> pl.DataFrame:
    """JSON has no other keys, but a query's map can, such as that of `histogram`."""
    import polars as pl
    import pyarrow as pa

    def keyed(kind: Any) -> Any:
        if pa.types.is_map(kind):
            return pa.map_(pa.large_string(), keyed(kind.item_type))
        if pa.types.is_struct(kind):
            return pa.struct([part.with_type(keyed(part.type)) for part in kind])
        return pa.large_list(keyed(kind.value_type)) if pa.types.is_large_list(kind) else kind

    for column in (column for column in frame if column.dtype.is_nested()):
        values = column.to_arrow()
        if keyed(values.type) != values.type:
            frame = frame.with_columns(pl.Series(column.name, values.cast(keyed(values.type))))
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


def _stands_for_a_map(kind: pl.DataType) -> bool:
    import polars as pl

    if hasattr(pl, "Map") or not isinstance(kind, pl.List) or not isinstance(kind.inner, pl.Struct):
        return False
    return [field.name for field in kind.inner.fields] == ["key", "value"]
