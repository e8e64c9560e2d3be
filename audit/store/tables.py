"""The tables that hold what was read, in memory and in a store file alike.

A store's format is this file. Each version only adds columns, in which older rows hold null.
"""

from audit.core.fields import FIELDS
from audit.store.database import Database
from audit.store.sql import identifier

VERSION = 4  # raise it with each new column, so that an earlier release refuses the store

# One row per response as logged: raw reasons, never states.
RECORD_COLUMNS = {
    "source_id": "integer",
    "position": "bigint",  # the row's number in its file, from 1; null until a report needs it
    "kind": "ubigint",  # equal for records that classify alike: see queries/library/kinds.sql
    "is_copy": "boolean",
    **{name: field.type for name, field in FIELDS.items()},
    "labels": "map(varchar, varchar)",
    "reason_rewritten": "boolean",  # the reason is a gateway's translation, and the native one is lost
    "span": "struct(trace varchar, id varchar, parent varchar, name varchar)",  # null unless from a trace
    "response_id": "varchar",  # the provider's own id
    "output_began": "boolean",  # a first token or chunk was seen
    "logged_by": "varchar",  # a program that is known to lose or rewrite reasons
    "route_rank": "tinyint",  # 0 if the user mapped the route, 2 or 3 for a stand-in such as a service, else null
    "is_call": "boolean",  # false for a span that is kept only for what its calls inherit. It is marked as a copy
    # The values that were logged, if the record has taken others: a source can then leave, and its fields with it.
    # They are JSON, since each null in a struct would take as long to store as a value.
    "own": "varchar",
}
# What a record can take from another that is linked to it: see queries/store/context.sql.
INHERITED = ("user_key", "action_scope", "policy_class")
COPIED = (
    *("request_id", "response_id", "custom_id", "provider_family", "latency_ms", "cost_usd"),
    *("selected_action", "schema_valid", "normalized_state", "score"),
)
_BY_OWN_RULES = ("timestamp", "route_id", "route_rank", "labels", "sample_weight", "model_alias", "max_output_units")
FILLED = (*INHERITED, *COPIED, *_BY_OWN_RULES, "input_units", "output_units", "reasoning_units")


def create_tables(database: Database) -> None:
    database.run("store/file:create_sources")
    columns = ", ".join(f"{identifier(name)} {kind}" for name, kind in RECORD_COLUMNS.items())
    database.execute(f"create table records ({columns})")


def add_missing_columns(database: Database) -> None:
    """Bring an earlier version's `records` up to date. What follows from them must then be worked out again."""
    present = {row["column_name"] for row in database.fetch("describe records")}
    for name, kind in RECORD_COLUMNS.items():
        if name not in present:
            database.execute(f"alter table records add column {identifier(name)} {kind}")
