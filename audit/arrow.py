"""Arrow's nested types, which Polars takes from the engine."""

from collections.abc import Callable
from typing import Any


def with_maps_as(kind: Any, remake: Callable[[Any, Any], Any]) -> Any:
    """The type, with each map in it, however deep, remade from the types of its keys and values."""
    import pyarrow as pa

    if pa.types.is_map(kind):
        return remake(kind.key_type, with_maps_as(kind.item_type, remake))
    if pa.types.is_struct(kind):
        return pa.struct([part.with_type(with_maps_as(part.type, remake)) for part in kind])
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        items = with_maps_as(kind.value_type, remake)
        return kind if items == kind.value_type else pa.large_list(items)
    return kind


def with_maps_as_lists(table: Any) -> Any:
    """Polars 1 makes these lists itself, but turns a null map into an empty one."""
    import pyarrow as pa

    def pairs(key: Any, value: Any) -> Any:
        return pa.list_(pa.struct({"key": key, "value": value}))

    return table.cast(pa.schema(column.with_type(with_maps_as(column.type, pairs)) for column in table.schema))
